#include "tests/support/memory.h"

#include "tests/support/job.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void use_no_device(int device)
{
    (void)device;
}

static void leave_no_devices(void)
{
}

static void *allocate_host(size_t bytes)
{
    void *address = malloc(bytes);
    require(address, "out of memory");
    return address;
}

static void copy_host(void *to, const void *from, size_t bytes, void *stream)
{
    (void)stream;
    memcpy(to, from, bytes);
}

static void *create_no_stream(void)
{
    return NULL;
}

const struct memory host_memory = {use_no_device, leave_no_devices, allocate_host,    free,
                                   copy_host,     copy_host,        create_no_stream, free};

#ifdef TUTTI_HAVE_CUDA

void *driver_symbol(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = library ? dlsym(library, name) : NULL;
    require(symbol, "%s. Run the GPU tests under tests/gpusim/run.", dlerror());
    return symbol;
}

void driver_require(CUresult result, const char *function)
{
    require(result == CUDA_SUCCESS, "%s gave %d", function, result);
}

static _Thread_local CUcontext contexts[MAX_TEST_RANKS];

static void leave_gpus(void)
{
    for (int ordinal = 0; ordinal < MAX_TEST_RANKS; ordinal++)
        if (contexts[ordinal])
            DRIVER(cuDevicePrimaryCtxRelease, ordinal);
}

static void use_gpu(int ordinal)
{
    if (!contexts[ordinal]) {
        CUdevice device;
        DRIVER(cuInit, 0);
        DRIVER(cuDeviceGet, &device, ordinal);
        DRIVER(cuDevicePrimaryCtxRetain, &contexts[ordinal], device);
    }
    DRIVER(cuCtxSetCurrent, contexts[ordinal]);
}

static void *allocate_gpu(size_t bytes)
{
    CUdeviceptr address;
    DRIVER(cuMemAlloc, &address, bytes);
    return (void *)address;
}

static void release_gpu(void *address)
{
    DRIVER(cuMemFree, (CUdeviceptr)address);
}

static void write_gpu(void *to, const void *from, size_t bytes, void *stream)
{
    DRIVER(cuMemcpyHtoDAsync, (CUdeviceptr)to, from, bytes, stream);
    DRIVER(cuStreamSynchronize, stream);
}

static void read_gpu(void *to, const void *from, size_t bytes, void *stream)
{
    DRIVER(cuStreamSynchronize, stream);
    DRIVER(cuMemcpyDtoHAsync, to, (CUdeviceptr)from, bytes, stream);
    DRIVER(cuStreamSynchronize, stream);
}

static void *create_gpu_stream(void)
{
    CUstream stream;
    DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static void destroy_gpu_stream(void *stream)
{
    DRIVER(cuStreamDestroy, stream);
}

size_t gpu_free_bytes(void)
{
    size_t available, total;
    DRIVER(cuMemGetInfo, &available, &total);
    return available;
}

bool is_allocated(const char *address)
{
    __typeof__(cuPointerGetAttribute) *ask = driver_symbol("cuPointerGetAttribute");
    int device;
    return ask(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)address) == CUDA_SUCCESS;
}

void join_streams(CUstream waiter, CUstream other)
{
    CUevent event;
    DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    DRIVER(cuEventRecord, event, other);
    DRIVER(cuStreamWaitEvent, waiter, event, 0);
    DRIVER(cuEventDestroy, event);
}

CUgraphExec end_capture(CUstream stream, size_t *nodes)
{
    CUgraph graph;
    CUgraphExec replay;
    DRIVER(cuStreamEndCapture, stream, &graph);
    DRIVER(cuGraphGetNodes, graph, NULL, nodes);
    DRIVER(cuGraphInstantiateWithFlags, &replay, graph, 0);
    DRIVER(cuGraphDestroy, graph);
    return replay;
}

const struct memory gpu_memory = {use_gpu,   leave_gpus, allocate_gpu,      release_gpu,
                                  write_gpu, read_gpu,   create_gpu_stream, destroy_gpu_stream};

#endif
