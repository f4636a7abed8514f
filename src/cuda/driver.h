/* The CUDA driver, loaded when it is first needed. */
#ifndef TUTTI_CUDA_DRIVER_H
#define TUTTI_CUDA_DRIVER_H

#include "src/base/status.h"

#include <cuda.h>
#include <stdbool.h>

/* cuda.h renames many of these to their current versions, and the lookup follows it. */
#define FOR_EACH_DRIVER_FUNCTION(X)           \
    X(cuCtxEnablePeerAccess)                  \
    X(cuCtxGetCurrent)                        \
    X(cuCtxGetId)                             \
    X(cuCtxGetDevice)                         \
    X(cuCtxPopCurrent)                        \
    X(cuCtxPushCurrent)                       \
    X(cuCtxSynchronize)                       \
    X(cuDeviceCanAccessPeer)                  \
    X(cuDeviceGet)                            \
    X(cuDeviceGetAttribute)                   \
    X(cuDeviceGetByPCIBusId)                  \
    X(cuDeviceGetCount)                       \
    X(cuDeviceGetName)                        \
    X(cuDeviceGetPCIBusId)                    \
    X(cuDeviceGetUuid)                        \
    X(cuDevicePrimaryCtxGetState)             \
    X(cuDevicePrimaryCtxRelease)              \
    X(cuDevicePrimaryCtxRetain)               \
    X(cuDeviceTotalMem)                       \
    X(cuEventCreate)                          \
    X(cuEventDestroy)                         \
    X(cuEventRecordWithFlags)                 \
    X(cuEventSynchronize)                     \
    X(cuFuncLoad)                             \
    X(cuGetErrorName)                         \
    X(cuGetErrorString)                       \
    X(cuGraphRetainUserObject)                \
    X(cuInit)                                 \
    X(cuIpcCloseMemHandle)                    \
    X(cuIpcGetMemHandle)                      \
    X(cuIpcOpenMemHandle)                     \
    X(cuKernelGetFunction)                    \
    X(cuLaunchKernelEx)                       \
    X(cuLibraryGetKernel)                     \
    X(cuLibraryLoadData)                      \
    X(cuLibraryUnload)                        \
    X(cuMemAddressFree)                       \
    X(cuMemAddressReserve)                    \
    X(cuMemAlloc)                             \
    X(cuMemCreate)                            \
    X(cuMemExportToShareableHandle)           \
    X(cuMemFree)                              \
    X(cuMemFreeHost)                          \
    X(cuMemGetAddressRange)                   \
    X(cuMemGetAllocationGranularity)          \
    X(cuMemGetAllocationPropertiesFromHandle) \
    X(cuMemGetHandleForAddressRange)          \
    X(cuMemHostAlloc)                         \
    X(cuMemHostGetDevicePointer)              \
    X(cuMemHostRegister)                      \
    X(cuMemHostUnregister)                    \
    X(cuMemImportFromShareableHandle)         \
    X(cuMemMap)                               \
    X(cuMemRelease)                           \
    X(cuMemRetainAllocationHandle)            \
    X(cuMemSetAccess)                         \
    X(cuMemUnmap)                             \
    X(cuMemsetD8Async)                        \
    X(cuMulticastAddDevice)                   \
    X(cuMulticastBindAddr)                    \
    X(cuMulticastCreate)                      \
    X(cuMulticastGetGranularity)              \
    X(cuMulticastUnbind)                      \
    X(cuPointerGetAttribute)                  \
    X(cuStreamCreate)                         \
    X(cuStreamDestroy)                        \
    X(cuStreamGetCaptureInfo_v3)              \
    X(cuStreamGetId)                          \
    X(cuStreamSynchronize)                    \
    X(cuStreamWaitEvent)                      \
    X(cuThreadExchangeStreamCaptureMode)      \
    X(cuUserObjectCreate)                     \
    X(cuUserObjectRelease)

struct driver {
#define DECLARE(function) __typeof__(function) *function; /* NOLINT(bugprone-macro-parentheses) */
    FOR_EACH_DRIVER_FUNCTION(DECLARE)
#undef DECLARE
};

/* Valid once driver_load has succeeded. Call through it directly only to clean up, where a failure
 * has no remedy and must not hide the one that came first. */
extern struct driver driver;

enum status driver_load(void);

/* Calls a driver function and gives a status. */
#define CUDA(function, ...) driver_check(driver.function(__VA_ARGS__), #function)

void driver_record_failure(CUresult result, const char *function);

static inline enum status driver_check(CUresult result, const char *function)
{
    if (result == CUDA_SUCCESS)
        return STATUS_OK;
    driver_record_failure(result, function);
    return STATUS_CUDA;
}

enum status driver_fail_out_of_memory(CUdevice device, size_t bytes);

/* Waits for the zeros, but not for the program's work. */
enum status driver_zero(char *address, size_t bytes);

/* No two allocations of a process ever have the same. 0 if nothing is there. */
uint64_t driver_buffer_id(const char *address);

/* 0 for an attribute that the driver does not know. */
int driver_attribute(CUdevice device, CUdevice_attribute attribute);

/* Whether the GPU's link to its CPU is NVLink, as with Grace. */
bool driver_has_c2c(CUdevice device);

/* Whether kernels can miss a NIC's writes to this GPU's memory even after their completion, until
 * the NIC has read from it. False says nothing of the kernels of other GPUs. */
bool driver_needs_flush(CUdevice device);

#endif
