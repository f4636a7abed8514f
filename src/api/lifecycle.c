/* Entry points that make and end communicators. */
#include "src/api/config.h"
#include "src/api/group.h"

#include <string.h>

_Static_assert(sizeof(struct ticket) <= sizeof(ncclUniqueId), "a ticket fits a unique id");

static enum status make_id(ncclUniqueId *id)
{
    struct ticket ticket;
    settings_apply_debug();
    TRY(ticket_make(&ticket));
    *id = (ncclUniqueId){0};
    memcpy(id, &ticket, sizeof ticket);
    return STATUS_OK;
}

ENTRY(ncclResult_t, ncclGetUniqueId, ncclUniqueId *uniqueId)
{
    CHECK(not_null(uniqueId));
    return (ncclResult_t)make_id(uniqueId);
}

static enum status check_rank_count(const char *function, int ranks)
{
    if (ranks < 1)
        return fail(STATUS_ARGUMENT, "%s: the number of ranks is %d, but must be at least 1.",
                    function, ranks);
    if (ranks > WIRE_MAX_RANKS)
        return fail(STATUS_USAGE, "%s: Tutti cannot run %d ranks yet. The limit is %d.", function,
                    ranks, WIRE_MAX_RANKS);
    return STATUS_OK;
}

static enum status init_rank(const char *function, ncclComm_t *comm, int ranks,
                             const ncclUniqueId *id, int rank, int device,
                             const ncclConfig_t *config)
{
    settings_apply_debug();
    TRY(check_not_null(function, comm, "comm"));
    *comm = NULL;
    TRY(check_rank_count(function, ranks));
    if (rank < 0 || rank >= ranks)
        return fail(STATUS_ARGUMENT, "%s: rank is %d, but with %d ranks it must be 0 to %d.",
                    function, rank, ranks, ranks - 1);

    struct comm_options options = {.rank = rank, .ranks = ranks, .device = device};
    memcpy(&options.ticket, id, sizeof options.ticket);
    TRY(ticket_check(&options.ticket));
    TRY(config_read(function, config, &options));
    TRY(handle_create(&options, comm));
    return group_submit(&(struct task){
        .kind = TASK_CONNECT, .comm = (*comm)->comm, .handle = *comm, .holder = comm});
}

ENTRY(ncclResult_t, ncclCommInitRank, ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    return group_result(
        init_rank(__func__, comm, nranks, &commId, rank, COMM_CURRENT_DEVICE, NULL));
}

ENTRY(ncclResult_t, ncclCommInitRankConfig, ncclComm_t *comm, int nranks, ncclUniqueId commId,
      int rank, ncclConfig_t *config)
{
    return group_result(
        init_rank(__func__, comm, nranks, &commId, rank, COMM_CURRENT_DEVICE, config));
}

ncclResult_t tuttiCommInitHost(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
                               const ncclConfig_t *config)
{
    return group_result(init_rank(__func__, comm, nranks, &id, rank, COMM_HOST, config));
}

static enum status init_all(const char *function, ncclComm_t *comms, int count, const int *devices)
{
    TRY(check_not_null(function, comms, "comm"));
    TRY(check_rank_count(function, count));
    memset((void *)comms, 0, count * sizeof(ncclComm_t));
    for (int rank = 0; devices && rank < count; rank++)
        if (devices[rank] < 0)
            return fail(STATUS_ARGUMENT, "%s: devlist[%d] is %d, which is no GPU.", function, rank,
                        devices[rank]);

    ncclUniqueId id;
    TRY(make_id(&id));
    group_begin();
    for (int rank = 0; rank < count; rank++)
        group_result(init_rank(function, &comms[rank], count, &id, rank,
                               devices ? devices[rank] : rank, NULL));
    return group_end();
}

ENTRY(ncclResult_t, ncclCommInitAll, ncclComm_t *comm, int ndev, const int *devlist)
{
    return group_result(init_all(__func__, comm, ndev, devlist));
}

static enum status finalize(const char *function, ncclComm_t handle)
{
    TRY(check_ready(function, handle));
    handle->state = HANDLE_FINALIZED;
    return group_submit(&(struct task){.kind = TASK_DRAIN, .comm = handle->comm});
}

ENTRY(ncclResult_t, ncclCommFinalize, ncclComm_t comm)
{
    return comm ? group_result(finalize(__func__, comm)) : ncclSuccess;
}

/* An abort takes effect at the call, even in a group: the group may hold several communicators
 * whose kernels stand in each other's way. */
static enum status end(const char *function, ncclComm_t handle, bool abort)
{
    TRY(check_handle(function, handle));
    if (handle->state != HANDLE_FINALIZED)
        TRY(check_ready(function, handle));
    handle->state = HANDLE_ENDED;
    if (abort)
        comm_abort(handle->comm);
    return group_submit(
        &(struct task){.kind = TASK_DESTROY, .comm = handle->comm, .handle = handle});
}

ENTRY(ncclResult_t, ncclCommDestroy, ncclComm_t comm)
{
    return comm ? group_result(end(__func__, comm, false)) : ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommAbort, ncclComm_t comm)
{
    return comm ? group_result(end(__func__, comm, true)) : ncclSuccess;
}
