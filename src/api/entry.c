#include "src/api/entry.h"

#include <stdlib.h>

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours " is " #theirs)

SAME(STATUS_OK, ncclSuccess);
SAME(STATUS_CUDA, ncclUnhandledCudaError);
SAME(STATUS_SYSTEM, ncclSystemError);
SAME(STATUS_INTERNAL, ncclInternalError);
SAME(STATUS_ARGUMENT, ncclInvalidArgument);
SAME(STATUS_USAGE, ncclInvalidUsage);
SAME(STATUS_REMOTE, ncclRemoteError);
SAME(STATUS_TIMEOUT, ncclTimeout);
SAME(TYPE_COUNT, ncclNumTypes);
SAME(OP_COUNT, ncclNumOps);

enum status check_type(const char *function, ncclDataType_t type)
{
    if ((unsigned)type < ncclNumTypes)
        return STATUS_OK;
    return fail(STATUS_ARGUMENT, "%s: datatype %d does not exist. The types are 0 to %d.", function,
                (int)type, ncclNumTypes - 1);
}

enum status check_handle(const char *function, ncclComm_t handle)
{
    TRY(check_not_null(function, handle, "comm"));
    enum handle_state state = handle->state;
    if (state == HANDLE_JOINING || state == HANDLE_READY || state == HANDLE_FINALIZED)
        return STATUS_OK;
    return fail(STATUS_ARGUMENT,
                "%s: comm is not a Tutti communicator, or has been destroyed or aborted.",
                function);
}

enum status check_ready(const char *function, ncclComm_t handle)
{
    TRY(check_handle(function, handle));
    if (handle->state == HANDLE_JOINING)
        return fail(STATUS_USAGE, "%s: comm is not initialised yet. End the group that makes it.",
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
    *created = handle;
    return STATUS_OK;
}

enum status handle_destroy(ncclComm_t handle)
{
    handle->state = HANDLE_ENDED;
    enum status status = comm_close(handle->comm);
    comm_release(handle->comm);
    for (struct made_op *op = LIST_FIRST(&handle->made_ops), *next; op; op = next) {
        next = LIST_NEXT(op, link);
        free(op);
    }
    free(handle);
    return status;
}
