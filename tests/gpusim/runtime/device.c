/* The calling thread's device and last error, and questions about devices. */
#include "tests/gpusim/driver/runtime_hooks.h"
#include "tests/gpusim/gpusim.h"
#include "tests/gpusim/runtime/runtime.h"

#include <pthread.h>

static const struct {
    const char *name, *meaning;
} errors[] = {
#define ERROR(driver, runtime, meaning) [runtime] = {#runtime, meaning},
#include "tests/gpusim/driver/errors.def"
#undef ERROR
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[GPUSIM_MAX_GPUS];
static _Thread_local cudaError_t last_error;

static CUresult find_primary(int ordinal, CUcontext *context)
{
    CUdevice device;
    TRY(cuDeviceGet(&device, ordinal));
    pthread_mutex_lock(&lock);
    gpusim_runtime_owns(true);
    CUresult status =
        primaries[device] ? CUDA_SUCCESS : cuDevicePrimaryCtxRetain(&primaries[device], device);
    gpusim_runtime_owns(false);
    *context = primaries[device];
    pthread_mutex_unlock(&lock);
    return status;
}

static CUresult set_device(int ordinal)
{
    CUcontext context;
    TRY(find_primary(ordinal, &context));
    return cuCtxSetCurrent(context);
}

CUresult runtime_begin(const char *function, enum need need)
{
    gpusim_runtime_enter(function);
    if (need == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    CUcontext context;
    TRY(cuInit(0));
    TRY(cuCtxGetCurrent(&context));
    return need == NEEDS_CONTEXT && !context ? set_device(0) : CUDA_SUCCESS;
}

cudaError_t runtime_end(CUresult status)
{
    gpusim_runtime_leave();
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY)
        last_error = (cudaError_t)status;
    return (cudaError_t)status;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

static bool is_known(cudaError_t error)
{
    return (size_t)error < sizeof errors / sizeof *errors && errors[error].name;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return is_known(error) ? errors[error].name : "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error)
{
    return is_known(error) ? errors[error].meaning : "unrecognized error code";
}

static CUresult get_device(int *device)
{
    CUcontext context;
    TRY(cuCtxGetCurrent(&context));
    *device = 0;
    return context ? cuCtxGetDevice(device) : CUDA_SUCCESS;
}

static CUresult reset_device(void)
{
    int device;
    TRY(get_device(&device));
    return cuDevicePrimaryCtxReset_v2(device);
}

static CUresult enable_peer(int peer, unsigned flags)
{
    CUcontext context;
    TRY(find_primary(peer, &context));
    return cuCtxEnablePeerAccess(context, flags);
}

static CUresult disable_peer(int peer)
{
    CUcontext context;
    TRY(find_primary(peer, &context));
    return cuCtxDisablePeerAccess(context);
}

#define FIELD(member, attribute)                                               \
    {CU_DEVICE_ATTRIBUTE_##attribute, offsetof(struct cudaDeviceProp, member), \
     sizeof(((struct cudaDeviceProp *)0)->member) == sizeof(size_t)}

static const struct {
    CUdevice_attribute attribute;
    size_t offset;
    bool wide;
} fields[] = {
    FIELD(major, COMPUTE_CAPABILITY_MAJOR),
    FIELD(minor, COMPUTE_CAPABILITY_MINOR),
    FIELD(multiProcessorCount, MULTIPROCESSOR_COUNT),
    FIELD(warpSize, WARP_SIZE),
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    FIELD(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    FIELD(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    FIELD(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    FIELD(maxGridSize[0], MAX_GRID_DIM_X),
    FIELD(maxGridSize[1], MAX_GRID_DIM_Y),
    FIELD(maxGridSize[2], MAX_GRID_DIM_Z),
    FIELD(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    FIELD(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    FIELD(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    FIELD(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    FIELD(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    FIELD(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    FIELD(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    FIELD(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    FIELD(totalConstMem, TOTAL_CONSTANT_MEMORY),
    FIELD(memPitch, MAX_PITCH),
    FIELD(l2CacheSize, L2_CACHE_SIZE),
    FIELD(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    FIELD(asyncEngineCount, ASYNC_ENGINE_COUNT),
    FIELD(pciBusID, PCI_BUS_ID),
    FIELD(ECCEnabled, ECC_ENABLED),
    FIELD(unifiedAddressing, UNIFIED_ADDRESSING),
    FIELD(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    FIELD(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    FIELD(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    FIELD(concurrentKernels, CONCURRENT_KERNELS),
    FIELD(cooperativeLaunch, COOPERATIVE_LAUNCH),
    FIELD(clusterLaunch, CLUSTER_LAUNCH),
    FIELD(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    FIELD(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
};

static CUresult get_properties(struct cudaDeviceProp *properties, int device)
{
    *properties = (struct cudaDeviceProp){0};
    TRY(cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(cuDeviceGetUuid_v2(&properties->uuid, device));
    TRY(cuDeviceTotalMem_v2(&properties->totalGlobalMem, device));
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        int value;
        void *field = (char *)properties + fields[i].offset;
        TRY(cuDeviceGetAttribute(&value, fields[i].attribute, device));
        if (fields[i].wide)
            *(size_t *)field = value;
        else
            *(int *)field = value;
    }
    return CUDA_SUCCESS;
}

static CUresult get_entry_point(const char *name, void **address, unsigned version,
                                unsigned long long flags,
                                enum cudaDriverEntryPointQueryResult *outcome)
{
    return cuGetProcAddress_v2(name, address, (int)version, flags,
                               (CUdriverProcAddressQueryResult *)outcome);
}

/* clang-format off */
ENTRY(cudaDriverGetVersion, NEEDS_NOTHING, (int *version), cuDriverGetVersion(version))
ENTRY(cudaRuntimeGetVersion, NEEDS_NOTHING, (int *version), cuDriverGetVersion(version))
ENTRY(cudaGetDriverEntryPoint, NEEDS_DRIVER,
      (const char *name, void **address, unsigned long long flags,
       enum cudaDriverEntryPointQueryResult *outcome),
      get_entry_point(name, address, CUDART_VERSION, flags, outcome))
ENTRY(cudaGetDriverEntryPointByVersion, NEEDS_DRIVER,
      (const char *name, void **address, unsigned version, unsigned long long flags,
       enum cudaDriverEntryPointQueryResult *outcome),
      get_entry_point(name, address, version, flags, outcome))
ENTRY(cudaGetDeviceCount, NEEDS_DRIVER, (int *count), cuDeviceGetCount(count))
ENTRY(cudaGetDevice, NEEDS_DRIVER, (int *device), get_device(device))
ENTRY(cudaSetDevice, NEEDS_DRIVER, (int device), set_device(device))
ENTRY(cudaDeviceReset, NEEDS_DRIVER, (void), reset_device())
ENTRY(cudaDeviceSynchronize, NEEDS_CONTEXT, (void), cuCtxSynchronize())
ENTRY(cudaGetDeviceProperties, NEEDS_DRIVER, (struct cudaDeviceProp *properties, int device),
      get_properties(properties, device))
ENTRY(cudaDeviceGetAttribute, NEEDS_DRIVER, (int *value, enum cudaDeviceAttr attribute, int device),
      cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device))
ENTRY(cudaDeviceGetPCIBusId, NEEDS_DRIVER, (char *bus_id, int size, int device),
      cuDeviceGetPCIBusId(bus_id, size, device))
ENTRY(cudaDeviceGetByPCIBusId, NEEDS_DRIVER, (int *device, const char *bus_id),
      cuDeviceGetByPCIBusId(device, bus_id))
ENTRY(cudaDeviceCanAccessPeer, NEEDS_DRIVER, (int *can, int device, int peer),
      cuDeviceCanAccessPeer(can, device, peer))
ENTRY(cudaDeviceGetP2PAttribute, NEEDS_DRIVER,
      (int *value, enum cudaDeviceP2PAttr attribute, int source, int destination),
      cuDeviceGetP2PAttribute(value, (CUdevice_P2PAttribute)attribute, source, destination))
ENTRY(cudaDeviceEnablePeerAccess, NEEDS_CONTEXT, (int peer, unsigned flags),
      enable_peer(peer, flags))
ENTRY(cudaDeviceDisablePeerAccess, NEEDS_CONTEXT, (int peer), disable_peer(peer))
ENTRY(cudaDeviceSetLimit, NEEDS_CONTEXT, (enum cudaLimit limit, size_t value),
      cuCtxSetLimit((CUlimit)limit, value))
ENTRY(cudaDeviceGetLimit, NEEDS_CONTEXT, (size_t *value, enum cudaLimit limit),
      cuCtxGetLimit(value, (CUlimit)limit))
ENTRY(cudaDeviceGetStreamPriorityRange, NEEDS_CONTEXT, (int *least, int *greatest),
      cuCtxGetStreamPriorityRange(least, greatest))
/* clang-format on */
