#include "src/api/handle.h"

#include <stdlib.h>

enum status check_handle(const char *function, ncclComm_t handle)
{
    TRY(check_not_null(function, handle, "comm"));
    enum handle_state state = handle->state;
    if (state >= HANDLE_JOINING && state <= HANDLE_FINALIZED)
        return STATUS_OK;
    return fail(STATUS_ARGUMENT,
                "%s: comm is not a Tutti communicator, or has been destroyed or aborted.",
                function);
}

enum status check_joined(const char *function, ncclComm_t handle)
{
    TRY(check_handle(function, handle));
    if (handle->chores > 0)
        return fail(STATUS_ARGUMENT,
                    "%s: an earlier call on comm is still in progress. Poll ncclCommGetAsyncError "
                    "until it is done.",
                    function);
    if (handle->state == HANDLE_JOINING)
        return fail(STATUS_USAGE, "%s: comm is not initialised yet. End the group that makes it.",
                    function);
    return handle->state == HANDLE_FAILED ? handle_progress(handle) : STATUS_OK;
}

enum status check_ready(const char *function, ncclComm_t handle)
{
    TRY(check_joined(function, handle));
    if (handle->state == HANDLE_REVOKED)
        return fail(STATUS_USAGE,
                    "%s: comm has been revoked, and can only be split, shrunk or destroyed.",
                    function);
    if (handle->state == HANDLE_FINALIZED)
        return fail(STATUS_USAGE, "%s: comm has been finalized, and can only be destroyed.",
                    function);
    return STATUS_OK;
}

enum status handle_create(const struct comm_options *options, ncclComm_t *created)
{
    ncclComm_t handle = calloc(1, sizeof *handle);
    if (!handle)
        return fail_out_of_memory();
    enum status status = comm_create(options, &handle->comm);
    if (status != STATUS_OK) {
        free(handle);
        return status;
    }
    handle->state = HANDLE_JOINING;
    handle->references = 1;
    pthread_mutex_init(&handle->late_lock, NULL);
    *created = handle;
    return STATUS_OK;
}

enum status handle_destroy(ncclComm_t handle)
{
    handle->state = HANDLE_ENDED;
    enum status status = comm_close(handle->comm);
    handle_release(handle);
    return status;
}

void handle_retain(ncclComm_t handle)
{
    if (handle)
        handle->references++;
}

void handle_release(ncclComm_t handle)
{
    if (!handle || --handle->references > 0)
        return;
    comm_free(handle->comm);
    for (struct made_op *op = LIST_FIRST(&handle->made_ops), *next; op; op = next) {
        next = LIST_NEXT(op, link);
        free(op);
    }
    pthread_mutex_destroy(&handle->late_lock);
    free(handle);
}

void handle_begin_chore(ncclComm_t handle)
{
    if (handle->chores++ == 0)
        handle->has_late_failure = false;
}

void handle_end_chore(ncclComm_t handle, const struct failure *outcome)
{
    pthread_mutex_lock(&handle->late_lock);
    if (outcome->status != STATUS_OK && !handle->has_late_failure) {
        handle->late_failure = *outcome;
        handle->has_late_failure = true;
    }
    pthread_mutex_unlock(&handle->late_lock);
    handle->chores--;
}

enum status handle_progress(ncclComm_t handle)
{
    if (handle->state == HANDLE_JOINING || handle->chores > 0)
        return STATUS_IN_PROGRESS;
    if (!handle->has_late_failure)
        return STATUS_OK;
    pthread_mutex_lock(&handle->late_lock);
    enum status status = failure_restore(&handle->late_failure);
    pthread_mutex_unlock(&handle->late_lock);
    return status;
}
