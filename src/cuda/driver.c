#include "src/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#define SYMBOL(function) #function

struct driver driver;

static enum status look_up(void *library, const char *symbol, void **function)
{
    *function = dlsym(library, symbol);
    if (!*function)
        return fail(STATUS_CUDA, "The CUDA driver lacks %s. Install one for CUDA 12.8 or later.",
                    symbol);
    return STATUS_OK;
}

static enum status open_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return fail(STATUS_CUDA,
                    "The CUDA driver could not be loaded (%s). Install NVIDIA's driver, or use "
                    "tuttiCommInitHost for host memory.",
                    dlerror());
#define LOOK_UP(function) TRY(look_up(library, SYMBOL(function), (void **)&driver.function));
    FOR_EACH_DRIVER_FUNCTION(LOOK_UP)
#undef LOOK_UP
    return CUDA(cuInit, 0);
}

enum status driver_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    enum status status = loaded ? STATUS_OK : open_driver();
    loaded = status == STATUS_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

static const char *remedy_for(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "Free some memory, or lower NCCL_MAX_CTAS or NCCL_TUTTI_CHUNK_SIZE.";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_LAUNCH_FAILED:
        return "An earlier kernel has faulted, which compute-sanitizer can find.";
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
        return "Check that the stream exists, and is on the communicator's GPU.";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED: return "End the graph capture first.";
    case CUDA_ERROR_NO_DEVICE: return "Check CUDA_VISIBLE_DEVICES and `nvidia-smi`.";
    case CUDA_ERROR_SYSTEM_NOT_READY: return "Check the Fabric Manager.";
    default: return "Check `nvidia-smi`, and `dmesg` for Xid errors.";
    }
}

void driver_record_failure(CUresult result, const char *function)
{
    const char *name = NULL, *meaning = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &meaning);
    failure_record("%s failed with %s (%d): %s. %s", function, name ? name : "an unknown error",
                   result, meaning ? meaning : "the driver has no text for it", remedy_for(result));
}

enum status driver_fail_out_of_memory(CUdevice device, size_t bytes)
{
    return fail(STATUS_CUDA, "GPU %d is out of memory: %zu more bytes were needed. %s", device,
                bytes, remedy_for(CUDA_ERROR_OUT_OF_MEMORY));
}

enum status driver_zero(char *address, size_t bytes)
{
    CUstream stream;
    TRY(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    enum status status = CUDA(cuMemsetD8Async, (CUdeviceptr)address, 0, bytes, stream);
    if (status == STATUS_OK)
        status = CUDA(cuStreamSynchronize, stream);
    driver.cuStreamDestroy(stream);
    return status;
}

uint64_t driver_buffer_id(const char *address)
{
    unsigned long long id;
    return address && driver.cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                                   (CUdeviceptr)address) == CUDA_SUCCESS
               ? id
               : 0;
}

int driver_attribute(CUdevice device, CUdevice_attribute attribute)
{
    int value;
    return driver.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

/* Only such a link has native atomics. */
bool driver_has_c2c(CUdevice device)
{
    return driver_attribute(device, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED);
}

bool driver_needs_flush(CUdevice device)
{
    enum { HOPPER = 9 };
    /* With Grace, data may come over PCIe while the word that announces it comes over C2C. The
     * ordering attribute hides that. */
    return driver_has_c2c(device) ||
           driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < HOPPER ||
           driver_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) <
               CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
}
