/* Allocating, pinning and freeing. */
#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/physical.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct pool {
    struct object object;
    int gpu;
};

struct free_work {
    struct work work;
    uint64_t base;
};

static const struct object_type pool_type = {"memory pool", sizeof(struct pool), NULL};

static CUresult prepare_to_allocate(struct context **context)
{
    TRY(context_current(context));
    TRY(capture_check_thread());
    may_wait_for_gpu((*context)->gpu);
    return context_current(context);
}

static CUresult allocate_now(enum mapping_kind kind, size_t size, CUdeviceptr *address)
{
    struct context *context;
    TRY(prepare_to_allocate(&context));
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    const struct mapping *mapping = mapping_allocate(kind, context, size);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = mapping->base;
    return CUDA_SUCCESS;
}

static CUresult free_now(enum mapping_kind kind, uint64_t address)
{
    struct mapping *mapping;
    TRY(context_require());
    TRY(capture_check_thread());
    TRY(mapping_find(address, kind, &mapping));
    wait_for_context(mapping->object.context);
    TRY(mapping_find(address, kind, &mapping));
    if (kind == MAPPING_DEVICE && physical_is_shared(mapping->slot))
        call_refuse(CUDA_ERROR_ILLEGAL_STATE, "another process has the memory open through IPC");
    object_destroy(mapping);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER();
    struct context *context;
    TRY(context_current(&context));
    if (free_bytes)
        *free_bytes = world()->model.memory_bytes - physical_bytes_used(context->gpu);
    if (total_bytes)
        *total_bytes = world()->model.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    ENTER();
    REQUIRE(address);
    return allocate_now(MAPPING_DEVICE, size, address);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER();
    const struct mapping *mapping = mapping_at(address);
    bool pooled = mapping && mapping->kind == MAPPING_POOL;
    return address ? free_now(pooled ? MAPPING_POOL : MAPPING_DEVICE, address) : CUDA_SUCCESS;
}

static CUresult allocate_pinned(void **pointer, size_t size)
{
    REQUIRE(pointer);
    CUdeviceptr address;
    TRY(allocate_now(MAPPING_PINNED, size, &address));
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    ENTER();
    REQUIRE(flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
    return allocate_pinned(pointer, size);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
    ENTER();
    return allocate_pinned(pointer, size);
}

CUresult cuMemFreeHost(void *pointer)
{
    ENTER();
    return pointer ? free_now(MAPPING_PINNED, (uint64_t)pointer) : CUDA_SUCCESS;
}

/* Reads "START-END rw-s OFFSET MAJOR:MINOR INODE". Returns whether that mapping holds the range. */
static bool parse_mapping(char *at, uint64_t base, uint64_t size, uint64_t *start,
                          struct allocation *memory)
{
    uint64_t first = strtoull(at, &at, 16), end = strtoull(at + 1, &at, 16);
    if (base < first || base >= end || at[strlen(" rw-")] != 's')
        return false;
    if (size > end - base)
        call_stop("a range that goes beyond one shared mapping is not simulated");
    *start = first;
    memory->size = end - first;
    memory->file.offset = strtoull(at + strlen(" rw-s"), &at, 16);
    memory->file.device = strtoull(at, &at, 16) << 32;
    memory->file.device |= strtoull(at + 1, &at, 16);
    memory->file.inode = strtoull(at, &at, 10);
    return true;
}

/* Describes the pages around a range, from `start` on. Shared ones are known by their file, so that
 * the race checker sees one memory in all the processes that register them. */
static struct allocation describe_pages(uint64_t base, uint64_t size, uint64_t *start)
{
    *start = base & -PHYSICAL_PAGE;
    struct allocation memory = {.gpu = GPUSIM_HOST, .size = base + size - *start};
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        call_stop("cannot read /proc/self/maps");
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, maps) > 0;)
        if (parse_mapping(line, base, size, start, &memory))
            break;
    free(line);
    fclose(maps);
    return memory;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    ENTER();
    REQUIRE(pointer && size > 0);
    if (world()->model.confidential ||
        flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP))
        return CUDA_ERROR_NOT_SUPPORTED;
    struct context *context;
    TRY(prepare_to_allocate(&context));
    uint64_t base = (uint64_t)pointer, lead = base % PHYSICAL_PAGE;
    if (mapping_overlapping(base, size))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    if (address_is_known(base) || msync((void *)(base - lead), lead + size, MS_ASYNC) != 0)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "%p is not %zu bytes of host memory", pointer,
                      size);
    uint64_t start;
    struct allocation pages = describe_pages(base, size, &start);
    int slot = physical_create(&pages);
    if (slot < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mapping_create(MAPPING_REGISTERED, context, slot, base, size)->offset =
        base - start + pages.file.offset - physical(slot)->file.offset;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    ENTER();
    if (world()->model.confidential)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!mapping_at((uint64_t)pointer))
        return REFUSE(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "%p is not registered", pointer);
    return free_now(MAPPING_REGISTERED, (uint64_t)pointer);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    ENTER();
    REQUIRE(address && flags == 0);
    TRY(context_require());
    const struct mapping *mapping = mapping_at((uint64_t)pointer);
    if (!mapping || physical(mapping->slot)->gpu != GPUSIM_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    ENTER();
    REQUIRE(handle && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    if (properties->handleTypes || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_NOT_SUPPORTED;
    int gpu;
    TRY(device_find(properties->location.id, &gpu));
    struct pool *pool = object_create(&pool_type, NULL, 0);
    pool->gpu = gpu;
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    ENTER();
    struct pool *pool;
    FIND(pool, &pool_type, handle);
    object_destroy(pool);
    return CUDA_SUCCESS;
}

/* The attributes that can be set only tune reuse, and these pools keep nothing for reuse. */
CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    struct pool *pool;
    FIND(pool, &pool_type, handle);
    REQUIRE(value && attribute >= 1 && attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    return CUDA_SUCCESS;
}

static CUresult find_pool_stream(CUstream handle, struct stream **stream)
{
    TRY(stream_find_usable(handle, stream));
    if ((*stream)->capture)
        call_stop("memory nodes in graphs are not simulated");
    return CUDA_SUCCESS;
}

static CUresult allocate_in_order(CUdeviceptr *address, size_t size, const struct pool *pool,
                                  CUstream handle)
{
    REQUIRE(address && size > 0);
    struct stream *stream;
    TRY(find_pool_stream(handle, &stream));
    if (pool && pool->gpu != stream->object.context->gpu)
        call_stop("a pool of another device than the stream's is not simulated");
    const struct mapping *mapping = mapping_allocate(MAPPING_POOL, stream->object.context, size);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = mapping->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    ENTER();
    return allocate_in_order(address, size, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool handle,
                                 CUstream stream)
{
    ENTER();
    struct pool *pool;
    FIND(pool, &pool_type, handle);
    return allocate_in_order(address, size, pool, stream);
}

static void run_free(const struct work *work, struct operation *operation)
{
    (void)operation;
    driver_lock();
    struct mapping *mapping = mapping_at(((const struct free_work *)work)->base);
    if (!mapping)
        gpusim_fatal("cuMemFreeAsync: the memory was freed twice");
    object_destroy(mapping);
    driver_unlock();
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
    ENTER();
    struct stream *stream;
    struct mapping *mapping = mapping_at(address);
    TRY(find_pool_stream(handle, &stream));
    bool plain = mapping && mapping->kind == MAPPING_DEVICE;
    TRY(mapping_find(address, plain ? MAPPING_DEVICE : MAPPING_POOL, &mapping));
    struct free_work *work =
        work_create(sizeof *work, call_name(), CU_GRAPH_NODE_TYPE_MEM_FREE, run_free);
    work->base = address;
    stream_add(stream, &work->work);
    return CUDA_SUCCESS;
}
