#include "src/comm/alarm.h"

#include <inttypes.h>

static enum status describe(const struct verdict *verdict)
{
    if (verdict->fault == COUNTS_OVERFILL)
        return fail(STATUS_ARGUMENT,
                    "tuttiAlltoAllvDevice: rank %u sends %" PRId64 " rows to rank %u, which has "
                    "room for %" PRIu64 " and gets %" PRIu64 " from lower ranks. Raise its "
                    "recvRows.",
                    verdict->peer, verdict->rows, verdict->rank, verdict->capacity,
                    verdict->rows_before);
    return fail(STATUS_ARGUMENT,
                "tuttiAlltoAllvDevice: rank %u's count for rank %u is %" PRId64 ", after %" PRIu64
                " rows for lower ranks. Counts must not be negative, or add up to more than its "
                "sendRows of %" PRIu64 ".",
                verdict->rank, verdict->peer, verdict->rows, verdict->rows_before,
                verdict->capacity);
}

void alarm_heed(struct comm *comm)
{
    const struct verdict *verdict = &((struct alarm *)comm->abort_word)->verdict;
    if (!comm->broken && __atomic_load_n(&verdict->fault, __ATOMIC_ACQUIRE) != COUNTS_FIT)
        comm_break(comm, describe(verdict));
}

/* Closing frees the alarm, and holds the lock. */
void alarm_poll(struct comm *comm)
{
    if (pthread_mutex_trylock(&comm->in_use) != 0)
        return;
    alarm_heed(comm);
    pthread_mutex_unlock(&comm->in_use);
}
