#include "src/api/group.h"

#include "src/comm/run.h"

#include <stdlib.h>
#include <string.h>

struct member {
    struct task task;
    pthread_t thread;
    bool has_thread;
    struct failure outcome;
};

struct group {
    unsigned depth;
    struct member *members;
    size_t count, capacity;
    struct failure failure;
};

static _Thread_local struct group open_group;

static void abandon_connect(const struct task *task)
{
    *task->holder = NULL;
    handle_destroy(task->handle);
}

static enum status connect_handle(const struct task *task)
{
    struct failure failure = {0};
    failure_keep_first(&failure, comm_connect(task->comm));
    if (failure.status == STATUS_OK)
        task->handle->state = HANDLE_READY;
    else
        abandon_connect(task);
    return failure_restore(&failure);
}

static enum status perform(const struct task *task)
{
    switch (task->kind) {
    case TASK_CONNECT: return connect_handle(task);
    case TASK_RUN: return comm_run(task->comm, &task->call, 1);
    case TASK_DRAIN: return comm_drain(task->comm);
    default: return handle_destroy(task->handle);
    }
}

/* For a task that will not run. A handle that the caller has given up must still be freed. */
static void cancel(const struct task *task)
{
    if (task->kind == TASK_CONNECT)
        abandon_connect(task);
    else if (task->kind == TASK_DESTROY)
        handle_destroy(task->handle);
}

/* Two ranks of one communicator wait for each other, so they must be able to run side by side. */
static enum status check_can_progress(const struct group *group, const struct task *task)
{
    const struct comm *comm = task->comm;
    bool on_host = comm->options.device == COMM_HOST;
    if (task->kind != TASK_RUN ||
        !(on_host || comm->profile.settings.values[SETTING_MULTI_RANK_GPU_ENABLE]))
        return STATUS_OK;
    for (size_t i = 0; i < group->count; i++) {
        const struct task *other = &group->members[i].task;
        if (other->kind == TASK_RUN && other->comm != comm &&
            tokens_equal(other->comm->options.ticket.token, comm->options.ticket.token) &&
            other->comm->options.device == comm->options.device &&
            (on_host || other->call.stream == task->call.stream))
            return fail(STATUS_USAGE,
                        "Ranks %u and %u would wait for each other for ever. Give each its own %s.",
                        other->comm->options.rank, comm->options.rank,
                        on_host ? "thread" : "stream");
    }
    return STATUS_OK;
}

static enum status make_room(struct group *group)
{
    if (group->count < group->capacity)
        return STATUS_OK;
    size_t capacity = larger(2 * group->capacity, 8);
    struct member *members = reallocarray(group->members, capacity, sizeof *members);
    if (!members)
        return fail_out_of_memory();
    group->members = members;
    group->capacity = capacity;
    return STATUS_OK;
}

enum status group_submit(const struct task *task)
{
    struct group *group = &open_group;
    if (group->depth == 0) {
        struct comm *comm = comm_retain(task->comm);
        enum status status = perform(task);
        comm_release(comm);
        return status;
    }

    enum status status = check_can_progress(group, task);
    if (status == STATUS_OK)
        status = make_room(group);
    if (status != STATUS_OK) {
        cancel(task);
        return status;
    }
    comm_retain(task->comm);
    group->members[group->count++] = (struct member){.task = *task};
    return STATUS_OK;
}

ncclResult_t group_result(enum status status)
{
    if (status != STATUS_OK && open_group.depth > 0)
        failure_keep_first(&open_group.failure, status);
    return (ncclResult_t)status;
}

static void *perform_member(void *argument)
{
    struct member *member = argument;
    failure_keep_first(&member->outcome, perform(&member->task));
    return NULL;
}

/* Inits block until all their ranks have arrived, so each gets a thread. */
static void start_connecting(struct member *member)
{
    int error = pthread_create(&member->thread, NULL, perform_member, member);
    member->has_thread = error == 0;
    if (error) {
        /* Connecting with a failure in hand tells the other ranks of it, and does not block. */
        failure_keep_first(&member->task.comm->early_failure,
                           fail(STATUS_SYSTEM, "Cannot start a thread for rank %u: %s.",
                                member->task.comm->options.rank, strerror(error)));
        perform_member(member);
    }
}

static void perform_all(struct group *group)
{
    struct member *end = group->members + group->count;
    for (struct member *member = group->members; member < end; member++) {
        if (member->task.kind == TASK_CONNECT)
            start_connecting(member);
        else if (member->task.kind == TASK_RUN)
            perform_member(member);
    }
    /* Draining comes last, since a rank's work may need a launch that was issued after it. */
    for (struct member *member = group->members; member < end; member++) {
        if (member->has_thread)
            pthread_join(member->thread, NULL);
        else if (member->task.kind == TASK_DRAIN || member->task.kind == TASK_DESTROY)
            perform_member(member);
    }
    /* A rank's own failure says more than its echo at the others. */
    for (struct member *member = group->members; member < end; member++)
        if (member->outcome.status != STATUS_OK &&
            (group->failure.status == STATUS_OK || group->failure.status == STATUS_REMOTE))
            group->failure = member->outcome;
}

void group_begin(void)
{
    open_group.depth++;
}

enum status group_end(void)
{
    struct group *group = &open_group;
    if (group->depth == 0)
        return fail(STATUS_USAGE, "ncclGroupEnd: no group is open on this thread.");
    if (--group->depth > 0)
        return STATUS_OK;

    if (group->failure.status == STATUS_OK)
        perform_all(group);
    else
        for (size_t i = 0; i < group->count; i++)
            cancel(&group->members[i].task);
    for (size_t i = 0; i < group->count; i++)
        comm_release(group->members[i].task.comm);
    free(group->members);

    enum status status = failure_restore(&group->failure);
    *group = (struct group){0};
    return status;
}

ENTRY(ncclResult_t, ncclGroupStart, void)
{
    group_begin();
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclGroupEnd, void)
{
    return (ncclResult_t)group_end();
}
