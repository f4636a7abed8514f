/* Entry points for allocating and registering memory. Collectives work on any buffer, so
 * registering one that is no window has nothing to do, and gives the NULL that NCCL's contract
 * allows. */
#include "src/api/group.h"
#include "src/comm/windows/windows.h"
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
    if (!ptr)
        return ncclSuccess;
    CHECK(device_free(ptr));
    windows_forget(ptr);
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommRegister, ncclComm_t comm, void *buff, size_t size, void **handle)
{
    CHECK(check_handle(__func__, comm));
    CHECK(size ? not_null(buff) : STATUS_OK);
    CHECK(not_null(handle));
    *handle = NULL;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommDeregister, ncclComm_t comm, void *handle)
{
    CHECK(check_handle(__func__, comm));
    if (handle)
        CHECK(fail(STATUS_ARGUMENT, "%s: %p was not registered with this communicator.", __func__,
                   handle));
    return ncclSuccess;
}
