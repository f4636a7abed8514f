#include "tests/gpusim/driver/vmm.h"

#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/physical.h"

#include <inttypes.h>

/* A released handle comes back when an address that is mapped through it is retained, so it lasts
 * until those mappings are gone too. */
struct handle {
    struct object object;
    int slot;
    struct list references;
    int mappings;
};

static const struct object_type handle_type = {"memory handle", sizeof(struct handle), NULL};
static const struct object_type reference_type = {"reference", sizeof(struct object), NULL};

static CUmemGenericAllocationHandle add_reference(struct handle *handle)
{
    list_append(&handle->references,
                object_create(&reference_type, NULL, physical(handle->slot)->size));
    return (CUmemGenericAllocationHandle)handle->object.handle;
}

CUmemGenericAllocationHandle vmm_adopt(int slot)
{
    struct handle *handle = object_create_part(&handle_type, NULL);
    handle->slot = slot;
    return add_reference(handle);
}

static void destroy_if_unused(struct handle *handle)
{
    if (handle->references.count > 0 || handle->mappings > 0)
        return;
    list_clear(&handle->references);
    physical_release(handle->slot);
    object_destroy(handle);
}

static CUresult find(CUmemGenericAllocationHandle value, struct handle **handle)
{
    FIND(*handle, &handle_type, value);
    if ((*handle)->references.count == 0)
        return REFUSE(CUDA_ERROR_INVALID_HANDLE, "the memory handle was released");
    return CUDA_SUCCESS;
}

CUresult vmm_find(CUmemGenericAllocationHandle value, int *slot)
{
    struct handle *handle;
    TRY(find(value, &handle));
    *slot = handle->slot;
    return CUDA_SUCCESS;
}

CUresult vmm_create(const struct allocation *wanted, CUmemGenericAllocationHandle *handle)
{
    REQUIRE(handle);
    if (wanted->size == 0 || wanted->size % PHYSICAL_GRANULARITY != 0)
        return REFUSE(CUDA_ERROR_INVALID_VALUE,
                      "%" PRIu64 " bytes is no multiple of the granularity", wanted->size);
    unsigned supported = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR |
                         (world()->model.cliques ? CU_MEM_HANDLE_TYPE_FABRIC : 0);
    if (wanted->handle_types & ~(world()->model.no_vmm_export ? 0 : supported))
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(capture_check_thread());
    int slot = physical_create(wanted);
    if (slot < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = vmm_adopt(slot);
    return CUDA_SUCCESS;
}

static CUresult find_location(CUmemLocation location, int *gpu)
{
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return device_find(location.id, gpu);
    REQUIRE(location.type == CU_MEM_LOCATION_TYPE_HOST ||
            (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id == 0));
    *gpu = GPUSIM_HOST;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER();
    REQUIRE(granularity && properties && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    int gpu;
    TRY(find_location(properties->location, &gpu));
    *granularity = PHYSICAL_GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER();
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED && flags == 0);
    struct allocation wanted = {
        .size = size,
        .handle_types = properties->requestedHandleTypes,
        .host_location = properties->location.type,
        .rdma_capable = properties->allocFlags.gpuDirectRDMACapable,
    };
    TRY(find_location(properties->location, &wanted.gpu));
    if (wanted.rdma_capable && !world()->model.gpudirect)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (wanted.gpu == GPUSIM_HOST && world()->model.confidential)
        return CUDA_ERROR_NOT_SUPPORTED;
    return vmm_create(&wanted, handle);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle value)
{
    ENTER();
    struct handle *handle;
    TRY(find(value, &handle));
    object_destroy(handle->references.items[--handle->references.count]);
    destroy_if_unused(handle);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *value, void *address)
{
    ENTER();
    REQUIRE(value);
    const struct mapping *mapping = mapping_at((uint64_t)address);
    if (!mapping || mapping->kind != MAPPING_VIRTUAL)
        return CUDA_ERROR_INVALID_VALUE;
    *value = add_reference(mapping->virtual_handle);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER();
    REQUIRE(properties);
    int slot;
    TRY(vmm_find(handle, &slot));
    const struct allocation *memory = physical(slot);
    REQUIRE(!memory->multicast);
    bool on_host = memory->gpu == GPUSIM_HOST;
    *properties = (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = memory->handle_types,
        .location.type = on_host ? memory->host_location : CU_MEM_LOCATION_TYPE_DEVICE,
        .location.id = on_host ? 0 : device_of(memory->gpu),
        .allocFlags.gpuDirectRDMACapable = memory->rdma_capable,
    };
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    ENTER();
    REQUIRE(address && size > 0 && flags == 0);
    REQUIRE(size % PHYSICAL_PAGE == 0 && hint % PHYSICAL_PAGE == 0);
    REQUIRE((alignment & (alignment - 1)) == 0);
    const struct reservation *reservation = reservation_create(
        size, alignment > PHYSICAL_GRANULARITY ? alignment : PHYSICAL_GRANULARITY);
    if (!reservation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = reservation->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    ENTER();
    struct reservation *reservation = reservation_at(address);
    if (!reservation || reservation->base != address || reservation->size != size)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the range is not exactly one that was reserved");
    if (mapping_overlapping(address, size))
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "memory is still mapped in the range");
    object_destroy(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle value, unsigned long long flags)
{
    ENTER();
    REQUIRE(size > 0 && offset == 0 && flags == 0);
    REQUIRE(address % PHYSICAL_GRANULARITY == 0 && size % PHYSICAL_GRANULARITY == 0);
    struct handle *handle;
    TRY(capture_check_thread());
    TRY(find(value, &handle));
    if (size > physical(handle->slot)->size)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the range is larger than the handle's memory");
    if (physical(handle->slot)->multicast)
        wait_for_team(physical(handle->slot));

    TRY(find(value, &handle));
    const struct reservation *reservation = reservation_at(address);
    if (!reservation || address + size > reservation->base + reservation->size)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the range is not within one reservation");
    if (mapping_overlapping(address, size))
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "memory is already mapped in the range");
    physical_hold(handle->slot);
    mapping_create(MAPPING_VIRTUAL, NULL, handle->slot, address, size)->virtual_handle = handle;
    handle->mappings++;
    return CUDA_SUCCESS;
}

static CUresult check_whole_mappings(uint64_t address, size_t size)
{
    REQUIRE(size > 0);
    struct mapping *mapping;
    for (uint64_t at = address; at < address + size; at += mapping->size) {
        TRY(mapping_find(at, MAPPING_VIRTUAL, &mapping));
        if (at + mapping->size > address + size)
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "the range ends within a mapping");
    }
    return CUDA_SUCCESS;
}

static CUresult prepare_to_change(uint64_t address, size_t size)
{
    TRY(capture_check_thread());
    TRY(check_whole_mappings(address, size));
    may_wait_for_gpu(context_current_gpu());
    return check_whole_mappings(address, size);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    ENTER();
    TRY(prepare_to_change(address, size));
    for (struct mapping *mapping; (mapping = mapping_overlapping(address, size));) {
        struct handle *handle = mapping->virtual_handle;
        object_destroy(mapping);
        handle->mappings--;
        destroy_if_unused(handle);
    }
    return CUDA_SUCCESS;
}

static CUresult grant(struct mapping *mapping, CUmemAccessDesc right)
{
    int gpu;
    TRY(find_location(right.location, &gpu));
    REQUIRE(right.flags <= CU_MEM_ACCESS_FLAGS_PROT_READ ||
            right.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    const struct allocation *memory = physical(mapping->slot);
    if (gpu == GPUSIM_HOST && (memory->multicast || memory->gpu != GPUSIM_HOST))
        return REFUSE(CUDA_ERROR_NOT_SUPPORTED, "the host cannot be granted device memory");
    if (memory->multicast && !memory->members[gpu])
        return REFUSE(CUDA_ERROR_INVALID_DEVICE, "GPU %d is not in the multicast team", gpu);
    if (right.flags && !model_reaches(&world()->model, gpu, memory->gpu))
        return CUDA_ERROR_INVALID_DEVICE;
    mapping_grant(mapping, gpu, right.flags);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *rights,
                        size_t count)
{
    ENTER();
    REQUIRE(rights && count > 0);
    TRY(prepare_to_change(address, size));
    for (uint64_t at = address; at < address + size; at += mapping_at(at)->size)
        for (size_t i = 0; i < count; i++)
            TRY(grant(mapping_at(at), rights[i]));
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    ENTER();
    REQUIRE(flags && location);
    int gpu;
    TRY(find_location(*location, &gpu));
    const struct mapping *mapping = mapping_at(address);
    if (!mapping || mapping->kind != MAPPING_VIRTUAL)
        return CUDA_ERROR_INVALID_VALUE;
    *flags = gpu == GPUSIM_HOST ? mapping->host_access : mapping->access[gpu];
    return CUDA_SUCCESS;
}
