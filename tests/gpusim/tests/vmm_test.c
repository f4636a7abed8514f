/* Virtual memory management and multicast. */
#include "tests/gpusim/tests/harness.h"

#include <unistd.h>

#define READ_WRITE CU_MEM_ACCESS_FLAGS_PROT_READWRITE
#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static size_t used_bytes(void)
{
    size_t available, total;
    OK(cuMemGetInfo(&available, &total));
    return total - available;
}

static CUdeviceptr map_for(CUmemGenericAllocationHandle handle, CUdevice device)
{
    CUdeviceptr address = map_granule(handle);
    grant(address, device, READ_WRITE);
    return address;
}

static int export_handle(CUmemGenericAllocationHandle handle)
{
    int fd;
    OK(cuMemExportToShareableHandle(&fd, handle, BY_DESCRIPTOR, 0));
    return fd;
}

static CUmemGenericAllocationHandle import_handle(int fd)
{
    CUmemGenericAllocationHandle handle;
    OK(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)fd, BY_DESCRIPTOR));
    close(fd);
    return handle;
}

SCENARIO(vmm, memory_lives_until_the_last_handle_descriptor_and_mapping_is_gone)
{
    CUmemGenericAllocationHandle handle = new_granule(0), retained;
    CUdeviceptr address = map_for(handle, 0);
    int fd = export_handle(handle), spare = dup(fd);
    OK(cuMemRelease(handle));
    OK(cuMemRetainAllocationHandle(&retained, (void *)(address + 8)));
    CHECK(retained == handle);
    OK(cuMemRelease(retained));
    OK(cuMemsetD32(address, 77, 1));
    OK(cuMemUnmap(address, GRANULE));

    handle = import_handle(fd);
    address = map_for(handle, 0);
    OK(cuMemRelease(handle));
    CHECK(read_word(address) == 77);
    OK(cuMemUnmap(address, GRANULE));
    CHECK(used_bytes() == GRANULE);
    close(spare);
    CHECK(used_bytes() == 0);
}

static void give_memory_and_exit(int socket)
{
    use_device(0);
    CUmemGenericAllocationHandle handle = new_granule(0);
    new_granule(0);
    OK(cuMemsetD32(map_for(handle, 0), 31, 1));
    OK(cuCtxSynchronize());
    send_bytes(socket, "", 1, export_handle(handle));
}

SCENARIO(vmm, only_exported_memory_outlives_its_process, .uninitialised = true)
{
    char unused;
    int socket = start_peer(give_memory_and_exit);
    finish_peer();
    use_device(0);
    CHECK(used_bytes() == GRANULE);
    CHECK(read_word(map_for(import_handle(receive_bytes(socket, &unused, 1)), 0)) == 31);
}

SCENARIO(vmm, a_copy_crosses_adjacent_mappings)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, 2 * GRANULE, 0, 0, 0));
    for (int i = 1; i >= 0; i--) {
        OK(cuMemMap(address + i * GRANULE, GRANULE, 0, new_granule(i), 0));
        grant(address + i * GRANULE, 0, READ_WRITE);
    }
    OK(cuMemcpyHtoD(address + GRANULE - 4, (uint32_t[]){1, 2}, 8));
    CHECK(read_word(address + GRANULE - 4) == 1 && read_word(address + GRANULE) == 2);
}

STOPS(vmm, a_new_mapping_has_no_rights, "GPU 0 was not granted access")
{
    cuMemsetD8(map_granule(new_granule(0)), 0, 1);
}

STOPS(vmm, rights_are_for_one_device, "GPU 1 was not granted access")
{
    CUdeviceptr address = map_for(new_granule(1), 0);
    use_device(1);
    launch(kernel("store"), NULL, address, 1);
    cuCtxSynchronize();
}

STOPS(vmm, writing_read_only_memory, "is read-only")
{
    CUdeviceptr address = map_granule(new_granule(0));
    grant(address, 0, CU_MEM_ACCESS_FLAGS_PROT_READ);
    CHECK(read_word(address) == 0);
    cuMemsetD8(address, 0, 1);
}

STOPS(vmm, an_unmapped_address, "is reserved, but nothing is mapped there")
{
    CUdeviceptr address = map_for(new_granule(0), 0);
    OK(cuMemUnmap(address, GRANULE));
    read_word(address);
}

STOPS(vmm, unmapping_a_part, "the range ends within a mapping")
{
    cuMemUnmap(map_granule(new_granule(0)), GRANULE / 2);
}

STOPS(vmm, freeing_mapped_addresses, "memory is still mapped")
{
    cuMemAddressFree(map_granule(new_granule(0)), GRANULE);
}

STOPS(vmm, a_released_handle, "the memory handle was released")
{
    CUmemGenericAllocationHandle handle = new_granule(0);
    map_granule(handle);
    OK(cuMemRelease(handle));
    map_granule(handle);
}

STOPS(vmm, importing_some_other_descriptor, "descriptor 2 is no exported memory handle")
{
    import_handle(STDERR_FILENO);
}

static CUresult create_group(CUmemGenericAllocationHandle *group)
{
    return cuMulticastCreate(group, &(CUmulticastObjectProp){2, GRANULE, BY_DESCRIPTOR, 0});
}

/* Returns the ordinary address of the memory that it binds. */
static CUdeviceptr bind_new(CUmemGenericAllocationHandle group, CUdevice device)
{
    CUmemGenericAllocationHandle memory = new_granule(device);
    OK(cuMulticastBindMem(group, 0, memory, 0, GRANULE, 0));
    return map_for(memory, device);
}

static CUmemGenericAllocationHandle full_group(void)
{
    CUmemGenericAllocationHandle group;
    OK(create_group(&group));
    OK(cuMulticastAddDevice(group, 0));
    OK(cuMulticastAddDevice(group, 1));
    return group;
}

static void join_and_await(int socket)
{
    char unused;
    use_device(1);
    CUmemGenericAllocationHandle group = import_handle(receive_bytes(socket, &unused, 1));
    OK(cuMulticastAddDevice(group, 1));
    CUdeviceptr own = bind_new(group, 1);
    send_bytes(socket, "", 1, -1);
    launch(kernel("await"), NULL, own, 5);
    CHECK(read_word(own) == 5);
}

SCENARIO(multicast, a_store_reaches_every_process, .uninitialised = true)
{
    char bound;
    int socket = start_peer(join_and_await);
    CUmemGenericAllocationHandle group;
    use_device(0);
    OK(create_group(&group));
    OK(cuMulticastAddDevice(group, 0));
    send_bytes(socket, "", 1, export_handle(group));
    CUdeviceptr own = bind_new(group, 0);
    receive_bytes(socket, &bound, 1);
    launch(kernel("broadcast"), NULL, map_for(group, 0), 5);
    CHECK(read_word(own) == 5);
    finish_peer();
}

STOPS(multicast, binding_before_the_team_is_complete, "cuMulticastBindMem waits for every GPU",
      .settings.deadlock_seconds = 0.1)
{
    CUmemGenericAllocationHandle group;
    OK(create_group(&group));
    OK(cuMulticastAddDevice(group, 0));
    bind_new(group, 0);
}

STOPS(multicast, mapping_before_the_team_is_complete, "cuMemMap waits for every GPU",
      .settings.deadlock_seconds = 0.1)
{
    CUmemGenericAllocationHandle group;
    OK(create_group(&group));
    map_granule(group);
}

STOPS(multicast, use_before_every_gpu_has_bound, "GPU 1 has bound no memory")
{
    CUmemGenericAllocationHandle group = full_group();
    bind_new(group, 0);
    launch(kernel("broadcast"), NULL, map_for(group, 0), 5);
    cuCtxSynchronize();
}

STOPS(multicast, unbinding_another_range, "has not bound exactly that range")
{
    CUmemGenericAllocationHandle group = full_group();
    bind_new(group, 0);
    cuMulticastUnbind(group, 0, 0, GRANULE / 2);
}

SCENARIO(multicast, a_binding_keeps_its_memory_until_the_group_goes)
{
    CUmemGenericAllocationHandle group = full_group(), memory = new_granule(0);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMulticastBindAddr(group, 0, new_word(), GRANULE, 0));
    size_t before = used_bytes();
    OK(cuMulticastBindMem(group, 0, memory, 0, GRANULE, 0));
    OK(cuMemRelease(memory));
    CHECK(used_bytes() == before);
    OK(cuMemRelease(group));
    CHECK(used_bytes() == before - GRANULE);
}

static void take_all_groups(int socket)
{
    char done;
    CUmemGenericAllocationHandle group;
    use_device(0);
    for (int i = 0; i < 128; i++)
        OK(create_group(&group));
    send_bytes(socket, "", 1, -1);
    receive_bytes(socket, &done, 1);
}

SCENARIO(multicast, all_processes_share_128_groups, .uninitialised = true)
{
    char taken;
    CUmemGenericAllocationHandle group;
    int socket = start_peer(take_all_groups);
    use_device(0);
    receive_bytes(socket, &taken, 1);
    GIVES(CUDA_ERROR_OUT_OF_MEMORY, create_group(&group));
    send_bytes(socket, "", 1, -1);
    finish_peer();
    OK(create_group(&group));
}

SCENARIO(multicast, it_can_be_absent, .no_multicast = true)
{
    int supported;
    CUmemGenericAllocationHandle group;
    OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 0));
    CHECK(!supported);
    GIVES(CUDA_ERROR_NOT_SUPPORTED, create_group(&group));
}
