/* Entry points that answer questions and explain errors. None calls CUDA or waits for a lock
 * that a collective holds. */
#include "src/api/handle.h"

#include "src/api/device_api.h"
#include "src/comm/alarm.h"
#include "src/comm/budget.h"
#include "src/topo/nvml.h"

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

/* Chores can fail late, and so can the network and counts on the device. */
ENTRY(ncclResult_t, ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *asyncError)
{
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(asyncError));
    enum status status = handle_progress(comm);
    if (status == STATUS_OK)
        alarm_poll(comm->comm);
    *asyncError = (ncclResult_t)(status == STATUS_OK ? comm_check_unbroken(comm->comm) : status);
    return ncclSuccess;
}

/* A rank of a split has no number until it has joined. Other chores do not matter here. */
static enum status check_numbered(const char *function, ncclComm_t handle)
{
    TRY(check_handle(function, handle));
    return handle->state < HANDLE_READY ? check_joined(function, handle) : STATUS_OK;
}

ENTRY(ncclResult_t, ncclCommCount, ncclComm_t comm, int *count)
{
    CHECK(check_numbered(__func__, comm));
    CHECK(not_null(count));
    *count = (int)comm->comm->options.ranks;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommUserRank, ncclComm_t comm, int *rank)
{
    CHECK(check_numbered(__func__, comm));
    CHECK(not_null(rank));
    *rank = (int)comm->comm->options.rank;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclCommCuDevice, ncclComm_t comm, int *device)
{
    CHECK(check_numbered(__func__, comm));
    CHECK(not_null(device));
    if (!comm->comm->profile.on_gpu)
        return (ncclResult_t)fail(STATUS_USAGE, "%s: comm has no GPU.", __func__);
    *device = comm->comm->options.device;
    return ncclSuccess;
}

/* Tutti has no device API and no one-sided calls. It tells of no teams either, since a window may
 * come back NULL, and XLA would take them as a promise that none does. */
ENTRY(ncclResult_t, ncclCommQueryProperties, ncclComm_t comm, ncclCommProperties_t *props)
{
    CHECK(check_numbered(__func__, comm));
    CHECK(not_null(props));
    if (props->magic != NCCL_API_MAGIC || props->size < offsetof(ncclCommProperties_t, ginType))
        CHECK(fail(STATUS_USAGE, "%s: props did not start as NCCL_COMM_PROPERTIES_INITIALIZER.",
                   __func__));
    const struct comm *own = comm->comm;
    props->rank = (int)own->options.rank;
    props->nRanks = (int)own->options.ranks;
    props->cudaDev = own->profile.on_gpu ? own->options.device : -1;
    props->nvmlDev = own->profile.on_gpu ? nvml_index_of(own->profile.uuid) : -1;
    props->deviceApiSupport = props->multimemSupport = false;
    if (props->version > NCCL_VERSION(2, 29, 3) && props->size >= sizeof *props) {
        props->ginType = props->railedGinType = NCCL_GIN_TYPE_NONE;
        props->nLsaTeams = 0;
        props->hostRmaSupport = false;
    }
    return ncclSuccess;
}

/* The arena and the pool are all that there is, and none of it can be suspended. */
ENTRY(ncclResult_t, ncclCommMemStats, ncclComm_t comm, ncclCommMemStat_t stat, uint64_t *value)
{
    CHECK(check_numbered(__func__, comm));
    CHECK(not_null(value));
    if ((unsigned)stat > ncclStatGpuMemTotal)
        CHECK(fail(STATUS_ARGUMENT, "%s: stat is %d, but the statistics are 0 to %d.", __func__,
                   (int)stat, ncclStatGpuMemTotal));
    bool counts_arena = stat == ncclStatGpuMemPersist || stat == ncclStatGpuMemTotal;
    *value = counts_arena ? budget_bytes(comm->comm) : 0;
    return ncclSuccess;
}
