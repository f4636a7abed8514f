#include "tests/gpusim/runtime/runtime.h"

#include <stdbool.h>
#include <string.h>

static CUresult give_null(void **pointer)
{
    *pointer = NULL;
    return CUDA_SUCCESS;
}

static CUresult copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice: return cuMemcpyHtoD_v2((CUdeviceptr)to, from, size);
    case cudaMemcpyDeviceToHost: return cuMemcpyDtoH_v2(to, (CUdeviceptr)from, size);
    case cudaMemcpyDeviceToDevice: return cuMemcpyDtoD_v2((CUdeviceptr)to, (CUdeviceptr)from, size);
    default: return cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, size);
    }
}

static CUresult copy_async(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                           cudaStream_t stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice: return cuMemcpyHtoDAsync_v2((CUdeviceptr)to, from, size, stream);
    case cudaMemcpyDeviceToHost: return cuMemcpyDtoHAsync_v2(to, (CUdeviceptr)from, size, stream);
    case cudaMemcpyDeviceToDevice:
        return cuMemcpyDtoDAsync_v2((CUdeviceptr)to, (CUdeviceptr)from, size, stream);
    default: return cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, size, stream);
    }
}

static CUresult get_attributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    /* The runtime's memory types have the driver's numbers, with 0 for an unknown pointer. */
    unsigned managed;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *values[] = {&managed, &attributes->type, &attributes->device, &attributes->devicePointer,
                      &attributes->hostPointer};
    CUresult status =
        cuPointerGetAttributes(sizeof names / sizeof *names, names, values, (CUdeviceptr)pointer);
    if (status == CUDA_SUCCESS && managed)
        attributes->type = cudaMemoryTypeManaged;
    return status;
}

static CUresult open_ipc(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    return cuIpcOpenMemHandle_v2((CUdeviceptr *)pointer, same, flags);
}

/* clang-format off */
ENTRY(cudaMemGetInfo, NEEDS_CONTEXT, (size_t *free, size_t *total), cuMemGetInfo_v2(free, total))
ENTRY(cudaMalloc, NEEDS_CONTEXT, (void **pointer, size_t size),
      size ? cuMemAlloc_v2((CUdeviceptr *)pointer, size) : give_null(pointer))
ENTRY(cudaFree, NEEDS_CONTEXT, (void *pointer), cuMemFree_v2((CUdeviceptr)pointer))
ENTRY(cudaHostAlloc, NEEDS_CONTEXT, (void **pointer, size_t size, unsigned flags),
      size ? cuMemHostAlloc(pointer, size, flags) : give_null(pointer))
ENTRY(cudaMallocHost, NEEDS_CONTEXT, (void **pointer, size_t size),
      size ? cuMemAllocHost_v2(pointer, size) : give_null(pointer))
ENTRY(cudaFreeHost, NEEDS_CONTEXT, (void *pointer), cuMemFreeHost(pointer))
ENTRY(cudaHostRegister, NEEDS_CONTEXT, (void *pointer, size_t size, unsigned flags),
      cuMemHostRegister_v2(pointer, size, flags))
ENTRY(cudaHostUnregister, NEEDS_CONTEXT, (void *pointer), cuMemHostUnregister(pointer))
ENTRY(cudaHostGetDevicePointer, NEEDS_CONTEXT, (void **device, void *host, unsigned flags),
      cuMemHostGetDevicePointer_v2((CUdeviceptr *)device, host, flags))
ENTRY(cudaPointerGetAttributes, NEEDS_DRIVER,
      (struct cudaPointerAttributes *attributes, const void *pointer),
      get_attributes(attributes, pointer))

ENTRY(cudaMemPoolCreate, NEEDS_DRIVER,
      (cudaMemPool_t *pool, const struct cudaMemPoolProps *properties),
      cuMemPoolCreate(pool, (const CUmemPoolProps *)properties))
ENTRY(cudaMemPoolDestroy, NEEDS_DRIVER, (cudaMemPool_t pool), cuMemPoolDestroy(pool))
ENTRY(cudaMemPoolSetAttribute, NEEDS_DRIVER,
      (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
      cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value))
ENTRY(cudaMallocAsync, NEEDS_CONTEXT, (void **pointer, size_t size, cudaStream_t stream),
      size ? cuMemAllocAsync((CUdeviceptr *)pointer, size, stream) : give_null(pointer))
ENTRY(cudaMallocFromPoolAsync, NEEDS_CONTEXT,
      (void **pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream),
      size ? cuMemAllocFromPoolAsync((CUdeviceptr *)pointer, size, pool, stream)
           : give_null(pointer))
ENTRY(cudaFreeAsync, NEEDS_CONTEXT, (void *pointer, cudaStream_t stream),
      pointer ? cuMemFreeAsync((CUdeviceptr)pointer, stream) : CUDA_SUCCESS)

ENTRY(cudaMemcpy, NEEDS_CONTEXT,
      (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
      copy(to, from, size, kind))
ENTRY(cudaMemcpyAsync, NEEDS_CONTEXT,
      (void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream),
      copy_async(to, from, size, kind, stream))
ENTRY(cudaMemset, NEEDS_CONTEXT, (void *pointer, int value, size_t size),
      cuMemsetD8_v2((CUdeviceptr)pointer, (unsigned char)value, size))
ENTRY(cudaMemsetAsync, NEEDS_CONTEXT, (void *pointer, int value, size_t size, cudaStream_t stream),
      cuMemsetD8Async((CUdeviceptr)pointer, (unsigned char)value, size, stream))

ENTRY(cudaIpcGetMemHandle, NEEDS_CONTEXT, (cudaIpcMemHandle_t *handle, void *pointer),
      cuIpcGetMemHandle((CUipcMemHandle *)handle, (CUdeviceptr)pointer))
ENTRY(cudaIpcOpenMemHandle, NEEDS_CONTEXT,
      (void **pointer, cudaIpcMemHandle_t handle, unsigned flags), open_ipc(pointer, handle, flags))
ENTRY(cudaIpcCloseMemHandle, NEEDS_CONTEXT, (void *pointer),
      cuIpcCloseMemHandle((CUdeviceptr)pointer))
/* clang-format on */

#if CUDART_VERSION >= 13000
/* The attributes only loosen the order in which sources may be read. */
static CUresult copy_batch(void *const *to, const void *const *from, const size_t *sizes,
                           size_t count, bool has_attributes, cudaStream_t stream)
{
    if (!has_attributes)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        TRY(copy_async(to[i], from[i], sizes[i], cudaMemcpyDefault, stream));
    return CUDA_SUCCESS;
}

/* clang-format off */
ENTRY(cudaMemcpyBatchAsync, NEEDS_CONTEXT,
      (void *const *to, const void *const *from, const size_t *sizes, size_t count,
       struct cudaMemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
       cudaStream_t stream),
      copy_batch(to, from, sizes, count, attributes && firsts && attribute_count, stream))
/* clang-format on */
#endif
