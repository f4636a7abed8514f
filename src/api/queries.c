/* Entry points that answer questions and explain errors. None calls CUDA or takes a lock that a
 * collective holds. */
#include "src/api/entry.h"

#include "src/api/device_api.h"

ENTRY(ncclResult_t, ncclGetVersion, int *version)
{
    CHECK(not_null(version));
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

ncclResult_t tuttiGetVersion(int *version)
{
    CHECK(not_null(version));
    *version = TUTTI_VERSION_CODE;
    return ncclSuccess;
}

ENTRY(const char *, ncclGetErrorString, ncclResult_t result)
{
    static const char *const phrases[ncclNumResults] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error (ncclGetLastError has the cause)",
        [ncclSystemError] = "unhandled system error (ncclGetLastError has the cause)",
        [ncclInternalError] = "internal error (ncclGetLastError has the cause)",
        [ncclInvalidArgument] = "invalid argument (ncclGetLastError has the cause)",
        [ncclInvalidUsage] = "invalid usage (ncclGetLastError has the cause)",
        [ncclRemoteError] = "another rank failed (ncclGetLastError has the cause)",
        [ncclInProgress] = "operation in progress",
        [ncclTimeout] = "timeout",
    };
    return (unsigned)result < ncclNumResults ? phrases[result] : "unknown result code";
}

ENTRY(const char *, ncclGetLastError, ncclComm_t comm)
{
    (void)comm;
    return failure_text();
}

ENTRY(void, ncclResetDebugInit, void)
{
    settings_apply_debug();
}

void ncclResetDebugInitInternal(void) __attribute__((alias("ncclResetDebugInit")));

/* Work that has been accepted has no way to fail yet: it completes, or waits until it is aborted.
 */
ENTRY(ncclResult_t, ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *asyncError)
{
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(asyncError));
    *asyncError = comm->state == HANDLE_JOINING ? ncclInProgress : ncclSuccess;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommCount, ncclComm_t comm, int *count)
{
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(count));
    *count = (int)comm->comm->options.ranks;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommUserRank, ncclComm_t comm, int *rank)
{
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(rank));
    *rank = (int)comm->comm->options.rank;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommCuDevice, ncclComm_t comm, int *device)
{
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(device));
    if (!comm->comm->profile.on_gpu)
        return (ncclResult_t)fail(STATUS_USAGE, "%s: comm has no GPU.", __func__);
    *device = comm->comm->options.device;
    return ncclSuccess;
}
