/* Entry points for allocating and registering memory. Collectives work on any buffer, so
 * registration has nothing to do, and gives the NULL that NCCL's contract allows. */
#include "src/api/group.h"
#include "src/cuda/allocator.h"

ENTRY(ncclResult_t, ncclMemAlloc, void **ptr, size_t size)
{
    RANGE();
    CHECK(not_null(ptr));
    *ptr = NULL; /* some callers ignore the result */
    return size ? (ncclResult_t)device_allocate(size, ptr) : ncclSuccess;
}

ENTRY(ncclResult_t, ncclMemFree, void *ptr)
{
    RANGE();
    return ptr ? (ncclResult_t)device_free(ptr) : ncclSuccess;
}

static enum status check_buffer(const char *function, ncclComm_t comm, const void *buffer,
                                size_t bytes)
{
    TRY(check_handle(function, comm));
    return bytes ? check_not_null(function, buffer, "buff") : STATUS_OK;
}

static enum status deregister(const char *function, ncclComm_t comm, const void *registration)
{
    TRY(check_handle(function, comm));
    if (registration)
        return fail(STATUS_ARGUMENT, "%s: %p was not registered with this communicator.", function,
                    registration);
    return STATUS_OK;
}

ENTRY(ncclResult_t, ncclCommRegister, ncclComm_t comm, void *buff, size_t size, void **handle)
{
    CHECK(check_buffer(__func__, comm, buff, size));
    CHECK(not_null(handle));
    *handle = NULL;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommDeregister, ncclComm_t comm, void *handle)
{
    return (ncclResult_t)deregister(__func__, comm, handle);
}

ENTRY(ncclResult_t, ncclCommWindowRegister, ncclComm_t comm, void *buff, size_t size,
      ncclWindow_t *win, int winFlags)
{
    (void)winFlags;
    enum status status = not_null(win);
    if (status == STATUS_OK) {
        *win = NULL;
        status = check_buffer(__func__, comm, buff, size);
    }
    return group_result(status);
}

ENTRY(ncclResult_t, ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t win)
{
    return (ncclResult_t)deregister(__func__, comm, win);
}
