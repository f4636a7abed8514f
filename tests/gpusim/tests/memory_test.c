/* Allocation, copies, peer access and legacy IPC. */
#include "tests/gpusim/tests/harness.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static size_t free_bytes(void)
{
    size_t available, total;
    OK(cuMemGetInfo(&available, &total));
    return available;
}

SCENARIO(memory, copies_and_memsets_move_the_right_bytes)
{
    const char text[] = "abcdefghijklmno";
    char back[sizeof text];
    CUdeviceptr here, there;
    OK(cuMemAlloc(&here, sizeof text));
    OK(cuMemcpyHtoD(here, text, sizeof text));
    OK(cuMemsetD8(here + 1, '1', 2));
    OK(cuMemsetD16(here + 4, '2' | '3' << 8, 2));
    OK(cuMemsetD32(here + 8, 0x37363534, 1));
    OK(cuCtxSynchronize());
    use_device(1);
    OK(cuMemAlloc(&there, sizeof text));
    OK(cuMemcpyDtoD(there, here, sizeof text));
    OK(cuMemcpy((CUdeviceptr)back, there, sizeof text));
    CHECK(strcmp(back, "a11d23234567mno") == 0);
}

SCENARIO(memory, a_pageable_source_is_read_before_the_call_returns, .settings.late_start = true)
{
    uint32_t source = 5;
    CUdeviceptr word = new_word();
    OK(cuMemcpyHtoDAsync(word, &source, sizeof source, new_stream()));
    source = 6;
    CHECK(read_word(word) == source - 1);
}

SCENARIO(memory, the_host_cannot_read_device_addresses)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    CHECK(write(ends[1], (void *)new_word(), 1) < 0 && errno == EFAULT);
}

SCENARIO(memory, it_is_accounted_and_runs_out)
{
    CUdeviceptr first, second;
    size_t all = free_bytes();
    OK(cuMemAlloc(&first, all - GRANULE));
    CHECK(free_bytes() == GRANULE);
    GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&second, GRANULE + 1));
    GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&second, SIZE_MAX));
    OK(cuMemsetD32(first, 1, 1));
    OK(cuMemFree(first));
    OK(cuMemAlloc(&second, all));
    CHECK(read_word(second) == 0);
}

SCENARIO(memory, it_can_start_dirty, .settings.dirty_memory = true)
{
    CHECK(read_word(new_word()) == 0xa5a5a5a5);
}

SCENARIO(memory, kernels_reach_pinned_and_registered_memory)
{
    static uint32_t registered[3];
    volatile uint32_t *pinned = new_host_word();
    CUdeviceptr address;
    OK(cuMemHostRegister(&registered[1], sizeof *registered, 0));
    OK(cuMemHostGetDevicePointer(&address, &registered[1], 0));
    launch(kernel("store"), NULL, address, 3);
    launch(kernel("store"), NULL, (CUdeviceptr)pinned, 4);
    OK(cuCtxSynchronize());
    CHECK(registered[1] == 3 && *pinned == 4);
    OK(cuMemHostUnregister(&registered[1]));
}

SCENARIO(memory, pointers_have_attributes)
{
    use_device(2);
    CUdeviceptr word = new_word(), base;
    size_t size;
    int value;
    OK(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, word + 3));
    CHECK(value == 2);
    OK(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                             (CUdeviceptr)new_host_word()));
    CHECK(value == CU_MEMORYTYPE_HOST);
    OK(cuMemGetAddressRange(&base, &size, word + 3));
    CHECK(base == word && size == 4);
    GIVES(CUDA_ERROR_INVALID_VALUE,
          cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&size));
}

SCENARIO(memory, a_stream_ordered_free_follows_the_work_before_it)
{
    CUfunction store = kernel("store");
    CUstream stream = new_stream();
    CUdeviceptr address;
    size_t all = free_bytes();
    OK(cuMemAllocAsync(&address, GRANULE, stream));
    launch(store, stream, address, 1);
    OK(cuMemFreeAsync(address, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(free_bytes() == all);
}

STOPS(memory, a_copy_past_the_end, "0 bytes past the 4 bytes from cuMemAlloc")
{
    cuMemcpyHtoD(new_word(), "12345", 5);
}

STOPS(memory, a_copy_from_freed_memory, "memory from cuMemAlloc that was freed")
{
    CUdeviceptr word = new_word();
    OK(cuMemFree(word));
    cuMemcpy(new_word(), word, 4);
}

STOPS(memory, a_copy_in_the_wrong_direction, "device memory, where host memory is expected")
{
    cuMemcpyHtoD(new_word(), (void *)new_word(), 4);
}

STOPS(memory, a_second_free, "that was freed")
{
    CUdeviceptr word = new_word();
    OK(cuMemFree(word));
    cuMemFree(word);
}

STOPS(memory, the_wrong_free, "byte 0 of memory from cuMemHostAlloc")
{
    cuMemFree((CUdeviceptr)new_host_word());
}

STOPS(memory, a_kernel_given_pageable_memory, "neither device memory nor pinned host memory")
{
    static uint32_t word;
    launch(kernel("store"), NULL, (CUdeviceptr)&word, 1);
    cuCtxSynchronize();
}

STOPS(memory, peer_access_is_one_way, "GPU 0 was not granted access")
{
    CUcontext first = use_device(0);
    CUdeviceptr near = new_word();
    use_device(1);
    CUdeviceptr far = new_word();
    OK(cuCtxEnablePeerAccess(first, 0));
    launch(kernel("store"), NULL, near, 7);
    CHECK(read_word(near) == 7);
    use_device(0);
    launch(kernel("store"), NULL, far, 7);
    cuCtxSynchronize();
}

static CUdeviceptr open_received(int socket)
{
    CUipcMemHandle handle;
    CUdeviceptr address, again;
    use_device(1);
    receive_bytes(socket, &handle, sizeof handle);
    OK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(again == address);
    OK(cuIpcCloseMemHandle(again));
    return address;
}

static CUdeviceptr send_word(int socket)
{
    CUipcMemHandle handle;
    use_device(0);
    CUdeviceptr word = new_word();
    OK(cuIpcGetMemHandle(&handle, word));
    send_bytes(socket, &handle, sizeof handle, -1);
    return word;
}

static void store_through_ipc(int socket)
{
    CUdeviceptr word = open_received(socket);
    launch(kernel("store"), NULL, word, 9);
    OK(cuIpcCloseMemHandle(word));
}

SCENARIO(ipc, a_kernel_waits_for_another_process, .uninitialised = true)
{
    CUdeviceptr word = send_word(start_peer(store_through_ipc));
    launch(kernel("await"), NULL, word, 9);
    CHECK(read_word(word) == 9);
    finish_peer();
    OK(cuMemFree(word));
}

static void keep_open(int socket)
{
    open_received(socket);
    send_bytes(socket, "", 1, -1);
    pause();
}

STOPS(ipc, freeing_before_the_importer_closes, "open through IPC", .uninitialised = true)
{
    char opened;
    int socket = start_peer(keep_open);
    CUdeviceptr word = send_word(socket);
    receive_bytes(socket, &opened, 1);
    cuMemFree(word);
}

STOPS(ipc, opening_in_the_exporter, "cannot open its own handle")
{
    CUipcMemHandle handle;
    CUdeviceptr address;
    GIVES(CUDA_ERROR_INVALID_VALUE, cuIpcGetMemHandle(&handle, map_granule(new_granule(0))));
    OK(cuIpcGetMemHandle(&handle, new_word()));
    cuIpcOpenMemHandle(&address, handle, 0);
}
