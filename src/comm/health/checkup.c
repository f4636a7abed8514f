#include "src/comm/health/checkup.h"

#include "src/base/peek.h"
#include "src/comm/health/accounts.h"
#include "src/comm/health/diagnosis.h"

#include <errno.h>
#include <string.h>

enum { QUERIES_AT_ONCE = 64, DEAF_MS = 200 };

/* The start of the reports. Those of a host rank cannot be taken away. */
static bool copy_reports(struct stall *to, const struct comm *comm, size_t bytes,
                         const int probe[2])
{
    const struct alarm *alarm = (const struct alarm *)comm->abort_word;
    if (alarm != &comm->host_alarm)
        return peek(to, &alarm->stall, bytes, probe);
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)to)[i] =
            __atomic_load_n((const uint64_t *)&alarm->stall + i, __ATOMIC_RELAXED);
    return true;
}

/* A copy may tear a word that is being written, so a word that differs in two stays as it was. */
static void keep_steady_words(struct stall *first, const struct stall *second,
                              const struct stall *earlier)
{
    for (size_t i = 0; i < sizeof *first / sizeof(uint64_t); i++)
        if (((uint64_t *)first)[i] != ((const uint64_t *)second)[i])
            ((uint64_t *)first)[i] = ((const uint64_t *)earlier)[i];
}

void checkup_read_reports(struct patient *patient, const int probe[2])
{
    struct comm *comm = patient->comm;
    if (patient->retired || comm->revoked)
        return;
    struct stall first, second;
    size_t head_bytes = offsetof(struct stall, reports);
    if (!copy_reports(&first, comm, head_bytes, probe)) {
        if (errno == EFAULT) /* then a break must not write there either */
            comm->abort_word = &comm->host_alarm.abort;
        return;
    }
    if (patient->cause.status != STATUS_OK || memcmp(&first, &patient->stall, head_bytes) == 0 ||
        !copy_reports(&first, comm, sizeof first, probe) ||
        !copy_reports(&second, comm, sizeof second, probe))
        return;
    keep_steady_words(&first, &second, &patient->stall);
    diagnose_stall(patient, &first);
}

enum standing patient_standing(const struct patient *patient)
{
    const struct comm *comm = patient->comm;
    return patient->retired || comm->aborted ? STANDING_LEFT
           : comm->revoked                   ? STANDING_REVOKED
           : comm->drained                   ? STANDING_FINALIZED
                                             : STANDING_PRESENT;
}

static void compare_stamps(struct patient *patient, const struct query *query, struct reply *reply)
{
    for (size_t i = 0; i < COMPARED_STAMPS && !reply->odd_stamp; i++) {
        uint64_t theirs = query->stamps[i], own = patient_stamp(patient, stamp_number(theirs));
        if (theirs && own != theirs)
            reply->odd_stamp = own;
    }
    if (reply->odd_stamp)
        journal_list(&patient->journal, patient->stall.entry, stamp_digest(reply->odd_stamp),
                     &reply->odd_calls);
}

static void answer(const struct patients *all, struct patient *patient, const struct query *query,
                   struct stream stream)
{
    struct reply reply;
    memset(&reply, 0, sizeof reply);
    if (query->cause == STATUS_OK) {
        compare_stamps(patient, query, &reply);
        reply.account = own_account(all, patient);
        reply.empties = journal_empties(&patient->journal);
        reply.position = journal_locate(&patient->journal, patient->stall.entry, query->from);
        if (query->legacy.count > 0)
            patient->legacy = (struct legacy){query->from, query->legacy};
    } else if (!patient->retired) {
        struct failure cause = {.status = query->cause};
        memcpy(cause.text, query->text, FAILURE_BYTES);
        patient_fail(patient, &cause, query->from);
    }
    reply.standing = patient_standing(patient);
    reply.doubted = patient->doubt.rank;
    reply.cause = patient->cause;
    reply.stamp = patient->stall.stamp;
    query_answer(stream, &reply);
}

static void answer_queries(const struct patients *all, struct patient *patient)
{
    for (unsigned i = 0; i < QUERIES_AT_ONCE && now_ms() >= patient->deaf_until_ms; i++) {
        struct query query;
        struct stream stream;
        if (query_take(&patient->comm->mailbox, &query, &stream) != STATUS_OK)
            patient->deaf_until_ms = now_ms() + DEAF_MS;
        if (stream.socket < 0)
            return;
        answer(all, patient, &query, stream);
    }
}

/* The program learns last. It may exit at once, and the others would then blame this rank. */
static void tell_and_break(struct patient *patient)
{
    if (patient->herald && !herald_advance(patient->herald)) {
        herald_close(patient->herald);
        patient->herald = NULL;
    }
    if (!patient->retired && (!patient->herald || now_ms() >= patient->break_ms))
        comm_break(patient->comm, failure_restore(&patient->cause));
}

void checkup(const struct patients *all, struct patient *patient)
{
    if (patient->comm->broken)
        patient_fail(patient, &patient->comm->breakage, NO_RANK);
    answer_queries(all, patient);
    if (patient->cause.status == STATUS_OK && !patient->retired && !patient->comm->revoked)
        diagnose_suspects(patient);
    else
        patient_drop_suspects(patient);
    if (patient->cause.status != STATUS_OK)
        tell_and_break(patient);
}

size_t checkup_watch(struct patient *patient, struct pollfd *sockets, size_t room)
{
    if (room < LOBBY_SOCKETS + HERALD_CALLS)
        return 0;
    size_t count =
        now_ms() < patient->deaf_until_ms ? 0 : mailbox_watch(&patient->comm->mailbox, sockets);
    if (patient->herald)
        count += herald_watch(patient->herald, sockets + count);
    const struct suspect *suspect;
    LIST_FOREACH (suspect, &patient->suspects, link)
        if (suspect->inquiry.open && count < room)
            sockets[count++] = inquiry_watch(&suspect->inquiry);
    return count;
}

bool checkup_is_urgent(const struct patient *patient)
{
    return patient->herald || patient->comm->mailbox.readers ||
           (patient->doubt.rank != NO_RANK && !LIST_EMPTY(&patient->suspects));
}
