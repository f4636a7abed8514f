#include "src/api/group.h"

#include "src/base/thread.h"
#include "src/comm/run.h"

#include <math.h>
#include <stdlib.h>

/* The calls on one communicator. */
struct run {
    STAILQ_ENTRY(run) link;
    ncclComm_t handle;
    struct call *calls;
    size_t count, capacity;
};

struct errand {
    STAILQ_ENTRY(errand) link;
    struct chore chore;
    pthread_t thread;
    bool has_thread, is_done;
    struct failure outcome;
};

struct group {
    unsigned depth;
    uint32_t inner_groups; /* that have ended */
    STAILQ_HEAD(, run) runs;
    STAILQ_HEAD(, errand) errands;
    bool has_blocking, has_nonblocking;
    struct failure failure;
};

static _Thread_local struct group open_group;

/* ---- Gathering ---- */

/* The caller of ncclGroupEnd either polls afterwards or does not. */
static enum status note_mode(struct group *group, bool blocking)
{
    *(blocking ? &group->has_blocking : &group->has_nonblocking) = true;
    if (group->has_blocking && group->has_nonblocking)
        return fail(STATUS_ARGUMENT, "A group holds both blocking and non-blocking communicators. "
                                     "Give each kind a group of its own.");
    return STATUS_OK;
}

/* By the token that they met with. Their ids would not do: NCCL_COMM_ID makes all ids equal. */
static bool are_peers(const struct comm *a, const struct comm *b)
{
    return a != b && a->options.ranks > 1 && tokens_equal(a->mailbox.token, b->mailbox.token);
}

/* Two ranks of one communicator wait for each other, so they must be able to run side by side. */
static enum status check_can_progress(const struct group *group, const struct comm *comm,
                                      const struct call *call)
{
    bool on_host = comm->options.device == COMM_HOST;
    const struct run *run;
    STAILQ_FOREACH (run, &group->runs, link) {
        const struct comm *other = run->handle->comm;
        if (are_peers(comm, other) && other->options.device == comm->options.device &&
            (on_host || (run->count > 0 && run->calls[0].stream == call->stream)))
            return fail(STATUS_USAGE,
                        "Ranks %u and %u would wait for each other for ever. Give each its own %s.",
                        other->options.rank, comm->options.rank, on_host ? "thread" : "stream");
    }
    return STATUS_OK;
}

static enum status run_of(struct group *group, ncclComm_t handle, struct run **run)
{
    STAILQ_FOREACH (*run, &group->runs, link)
        if ((*run)->handle == handle)
            return STATUS_OK;
    *run = calloc(1, sizeof **run);
    if (!*run)
        return fail_out_of_memory();
    handle_retain(handle);
    (*run)->handle = handle;
    STAILQ_INSERT_TAIL(&group->runs, *run, link);
    return STATUS_OK;
}

static enum status append_call(struct run *run, const struct call *call)
{
    if (run->count == run->capacity) {
        size_t capacity = larger(2 * run->capacity, 8);
        struct call *calls = reallocarray(run->calls, capacity, sizeof *calls);
        if (!calls)
            return fail_out_of_memory();
        run->calls = calls;
        run->capacity = capacity;
    }
    run->calls[run->count++] = *call;
    return STATUS_OK;
}

enum status group_add_call(ncclComm_t handle, const struct call *call)
{
    struct group *group = &open_group;
    if (group->depth == 0) {
        handle_retain(handle);
        enum status status = comm_run(handle->comm, call, 1);
        handle_release(handle);
        return status;
    }
    struct run *run;
    TRY(note_mode(group, handle->comm->options.blocking));
    TRY(check_can_progress(group, handle->comm, call));
    TRY(run_of(group, handle, &run));
    struct call placed = *call;
    placed.inner_groups = group->inner_groups;
    return append_call(run, &placed);
}

static enum status append_chore(struct group *group, const struct chore *chore)
{
    if (!chore_always_blocks(chore))
        TRY(note_mode(group, chore_blocks(chore)));
    struct errand *errand = calloc(1, sizeof *errand);
    if (!errand)
        return fail_out_of_memory();
    errand->chore = *chore;
    STAILQ_INSERT_TAIL(&group->errands, errand, link);
    return STATUS_OK;
}

enum status group_add_chore(const struct chore *chore)
{
    chore_hold(chore);
    if (open_group.depth == 0)
        return chore_blocks(chore) ? chore_perform(chore) : chore_start(chore);
    enum status status = append_chore(&open_group, chore);
    if (status != STATUS_OK)
        chore_cancel(chore);
    return status;
}

ncclResult_t group_result(enum status status)
{
    if (status != STATUS_OK && open_group.depth > 0)
        failure_keep_first(&open_group.failure, status);
    return (ncclResult_t)status;
}

bool group_is_open(void)
{
    return open_group.depth > 0;
}

void group_begin(void)
{
    if (open_group.depth++ > 0)
        return;
    STAILQ_INIT(&open_group.runs);
    STAILQ_INIT(&open_group.errands);
}

/* ---- Ending ---- */

static void *perform_errand(void *argument)
{
    struct errand *errand = argument;
    failure_keep_first(&errand->outcome, chore_perform(&errand->chore));
    return NULL;
}

/* Inits block until all their ranks have arrived, so each gets a thread. */
static void start_connecting(struct errand *errand)
{
    enum status status = thread_start(perform_errand, errand, &errand->thread);
    errand->has_thread = status == STATUS_OK;
    errand->is_done = true;
    if (status != STATUS_OK) {
        /* Connecting with a failure in hand tells the other ranks of it, and does not block. */
        failure_keep_first(&errand->chore.handle->comm->early_failure, status);
        perform_errand(errand);
    }
}

/* The next that registers a window with the same communicator, or NULL. */
static struct errand *next_registration(struct errand *errand)
{
    ncclComm_t handle = errand->chore.handle;
    do
        errand = STAILQ_NEXT(errand, link);
    while (errand && (errand->chore.kind != CHORE_REGISTER || errand->chore.handle != handle));
    return errand;
}

static void *perform_registrations(void *first)
{
    for (struct errand *errand = first; errand; errand = next_registration(errand))
        perform_errand(errand);
    return NULL;
}

/* These wait for all ranks too. A communicator's windows share a thread, which keeps their order.
 */
static void start_registering(struct errand *first)
{
    enum status status = thread_start(perform_registrations, first, &first->thread);
    first->has_thread = status == STATUS_OK;
    for (struct errand *errand = first; errand; errand = next_registration(errand)) {
        errand->is_done = true;
        if (status != STATUS_OK) {
            failure_keep_first(&errand->outcome, status);
            chore_cancel(&errand->chore);
        }
    }
}

/* Returns whether any goes on in the background. */
static bool perform_errands(struct group *group)
{
    struct errand *errand;
    bool in_progress = false;
    STAILQ_FOREACH (errand, &group->errands, link) {
        if (!chore_blocks(&errand->chore)) {
            enum status status = chore_start(&errand->chore);
            errand->is_done = true;
            in_progress |= status == STATUS_IN_PROGRESS;
            failure_keep_first(&errand->outcome, status == STATUS_IN_PROGRESS ? STATUS_OK : status);
        } else if (errand->chore.kind == CHORE_CONNECT) {
            start_connecting(errand);
        } else if (errand->chore.kind == CHORE_REGISTER && !errand->is_done) {
            start_registering(errand);
        }
    }
    STAILQ_FOREACH (errand, &group->errands, link) {
        if (errand->has_thread)
            pthread_join(errand->thread, NULL);
        else if (!errand->is_done)
            perform_errand(errand);
        /* A rank's own failure says more than its echo at the others. */
        if (errand->outcome.status != STATUS_OK &&
            (group->failure.status == STATUS_OK || group->failure.status == STATUS_REMOTE))
            group->failure = errand->outcome;
    }
    return in_progress;
}

/* With `estimate`, nothing is launched. Communicators run side by side, so the slowest counts. */
static void perform_runs(struct group *group, double *estimate)
{
    const struct run *run;
    STAILQ_FOREACH (run, &group->runs, link) {
        struct comm *comm = run->handle->comm;
        double microseconds = 0;
        failure_keep_first(&group->failure,
                           estimate ? comm_estimate(comm, run->calls, run->count, &microseconds)
                                    : comm_run(comm, run->calls, run->count));
        if (estimate)
            *estimate = fmax(*estimate, microseconds);
    }
}

static void clear(struct group *group)
{
    for (struct run *run = STAILQ_FIRST(&group->runs), *next; run; run = next) {
        next = STAILQ_NEXT(run, link);
        handle_release(run->handle);
        free(run->calls);
        free(run);
    }
    for (struct errand *errand = STAILQ_FIRST(&group->errands), *next; errand; errand = next) {
        next = STAILQ_NEXT(errand, link);
        free(errand);
    }
    *group = (struct group){0};
}

static enum status end(const char *function, double *estimate)
{
    struct group *group = &open_group;
    if (group->depth == 0)
        return fail(STATUS_USAGE, "%s: no group is open on this thread.", function);
    group->inner_groups++;
    if (--group->depth > 0)
        return STATUS_OK;

    bool in_progress = false;
    if (group->failure.status == STATUS_OK) {
        /* In this order, since draining a rank may need a launch that was issued after it. */
        perform_runs(group, estimate);
        in_progress = perform_errands(group);
    } else {
        const struct errand *errand;
        STAILQ_FOREACH (errand, &group->errands, link)
            chore_cancel(&errand->chore);
    }
    enum status status = failure_restore(&group->failure);
    clear(group);
    return status == STATUS_OK && in_progress ? STATUS_IN_PROGRESS : status;
}

enum status group_end(void)
{
    return end("ncclGroupEnd", NULL);
}

ENTRY(ncclResult_t, ncclGroupStart, void)
{
    RANGE();
    group_begin();
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclGroupEnd, void)
{
    RANGE();
    return (ncclResult_t)group_end();
}

static enum status check_sim_info(const char *function, const ncclSimInfo_t *info)
{
    const ncclSimInfo_t blank = NCCL_SIM_INFO_INITIALIZER;
    TRY(check_not_null(function, info, "simInfo"));
    if (info->size < sizeof blank || info->magic != blank.magic)
        return fail(STATUS_ARGUMENT, "%s: simInfo did not start as NCCL_SIM_INFO_INITIALIZER.",
                    function);
    return STATUS_OK;
}

/* Even with a bad argument it closes its group, or the thread's later calls would never run. */
ENTRY(ncclResult_t, ncclGroupSimulateEnd, ncclSimInfo_t *simInfo)
{
    double estimate = 0;
    ncclResult_t checked = group_result(check_sim_info(__func__, simInfo));
    enum status status = end(__func__, &estimate);
    if (checked == ncclSuccess && status == STATUS_OK && open_group.depth == 0)
        simInfo->estimatedTime = (float)estimate;
    return status == STATUS_OK ? checked : (ncclResult_t)status;
}
