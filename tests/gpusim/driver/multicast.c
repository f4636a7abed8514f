#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/vmm.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

static CUresult check_properties(const CUmulticastObjectProp *properties)
{
    if (world()->model.multicast_groups == 0)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(properties && properties->flags == 0);
    return CUDA_SUCCESS;
}

static CUresult find_group(CUmemGenericAllocationHandle handle, int *group)
{
    TRY(vmm_find(handle, group));
    if (!physical(*group)->multicast)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the handle is no multicast object");
    return CUDA_SUCCESS;
}

CUresult cuMulticastGetGranularity(size_t *granularity, const CUmulticastObjectProp *properties,
                                   CUmulticastGranularity_flags option)
{
    ENTER();
    REQUIRE(granularity && option <= CU_MULTICAST_GRANULARITY_RECOMMENDED);
    TRY(check_properties(properties));
    *granularity = PHYSICAL_GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties)
{
    ENTER();
    TRY(check_properties(properties));
    unsigned gpus_in_domain = model_domain_gpus(&world()->model, process_host());
    REQUIRE(properties->numDevices >= 1 && properties->numDevices <= gpus_in_domain);
    struct allocation wanted = {
        .size = properties->size,
        .gpu = GPUSIM_HOST,
        .handle_types = (unsigned)properties->handleTypes,
        .multicast = true,
        .team_size = (int)properties->numDevices,
    };
    return vmm_create(&wanted, handle);
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device)
{
    ENTER();
    int group, gpu;
    TRY(find_group(handle, &group));
    TRY(device_find(device, &gpu));
    if (!group_add(group, gpu))
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "GPU %d is in the team already, or it is full",
                      gpu);
    world()->progress++;
    return CUDA_SUCCESS;
}

static CUresult find_complete_group(CUmemGenericAllocationHandle handle, int *group)
{
    TRY(find_group(handle, group));
    wait_for_team(physical(*group));
    return find_group(handle, group);
}

static CUresult bind_memory(int group_slot, size_t group_offset, int memory_slot,
                            size_t memory_offset, size_t size)
{
    const struct allocation *group = physical(group_slot), *memory = physical(memory_slot);
    REQUIRE(size > 0 && (size | group_offset | memory_offset) % PHYSICAL_GRANULARITY == 0);
    REQUIRE(size <= group->size && group_offset <= group->size - size);
    REQUIRE(size <= memory->size && memory_offset <= memory->size - size);
    if (memory->gpu == GPUSIM_HOST || !group->members[memory->gpu])
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the memory is not on a GPU of the team");
    if (group->handle_types && !memory->handle_types)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "a shareable object takes only shareable memory");
    struct binding binding = {
        .group = group_slot,
        .memory = memory_slot,
        .gpu = memory->gpu,
        .group_offset = group_offset,
        .memory_offset = memory_offset,
        .size = size,
    };
    if (!group_bind(&binding))
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "GPU %d has bound that range already", memory->gpu);
    return CUDA_SUCCESS;
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t group_offset,
                            CUmemGenericAllocationHandle memory_handle, size_t memory_offset,
                            size_t size, unsigned long long flags)
{
    ENTER();
    REQUIRE(flags == 0);
    int group, memory;
    TRY(find_complete_group(handle, &group));
    TRY(vmm_find(memory_handle, &memory));
    return bind_memory(group, group_offset, memory, memory_offset, size);
}

CUresult cuMulticastBindAddr(CUmemGenericAllocationHandle handle, size_t group_offset,
                             CUdeviceptr address, size_t size, unsigned long long flags)
{
    ENTER();
    REQUIRE(flags == 0);
    int group;
    TRY(find_complete_group(handle, &group));
    const struct mapping *mapping = mapping_at(address);
    /* A library cannot know how its caller's memory was made, except by trying. */
    if (!mapping || (mapping->kind != MAPPING_VIRTUAL && mapping->kind != MAPPING_POOL))
        return CUDA_ERROR_INVALID_VALUE;
    return bind_memory(group, group_offset, mapping->slot, address - mapping->base, size);
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset,
                           size_t size)
{
    ENTER();
    int group, gpu;
    TRY(find_group(handle, &group));
    TRY(device_find(device, &gpu));
    if (!group_unbind(group, gpu, offset, size))
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "GPU %d has not bound exactly that range", gpu);
    return CUDA_SUCCESS;
}
