/* The deadlocks that the documentation allows must really happen. In each, a kernel spins until
 * another sets its word. */
#include "tests/gpusim/tests/harness.h"

#include <stdlib.h>
#include <unistd.h>

#define DEADLOCKS(name, message, ...) \
    STOPS(deadlock, name, message, .settings.deadlock_seconds = 1, __VA_ARGS__)

static CUfunction await, store;
static CUdeviceptr word;

static void prepare(void)
{
    await = kernel("await");
    store = kernel("store");
    word = new_word();
}

static void spin(CUstream stream)
{
    prepare();
    launch(await, stream, word, 1);
}

static void release(CUstream stream)
{
    launch(store, stream, word, 1);
    OK(cuCtxSynchronize());
}

SCENARIO(deadlock, kernels_of_two_streams_run_together)
{
    spin(new_stream());
    release(new_stream());
}

DEADLOCKS(a_blocking_launch, "cuLaunchKernel waits")
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    spin(new_stream());
}

SCENARIO(deadlock, a_grid_that_is_resident_can_meet, .multiprocessors = 2)
{
    OK(launch_blocks(kernel("meet"), 64, 1, NULL, new_word(), 64));
    OK(cuCtxSynchronize());
}

DEADLOCKS(a_grid_larger_than_the_gpu, "meet is running", .multiprocessors = 2)
{
    OK(launch_blocks(kernel("meet"), 65, 1, NULL, new_word(), 65));
    OK(cuCtxSynchronize());
}

#define HOST_ATOMICS .machine = "nvl72"

DEADLOCKS(a_stream_starved_by_a_spinner, "store is running", HOST_ATOMICS, .multiprocessors = 1)
{
    CUfunction meet = kernel("meet");
    prepare();
    volatile uint32_t *arrived = new_host_word();
    OK(launch_blocks(meet, 32, 1, new_stream(), (CUdeviceptr)arrived, 100));
    while (*arrived < 32)
        usleep(100);
    launch(store, new_stream(), (CUdeviceptr)arrived, 100);
    OK(cuCtxSynchronize());
}

DEADLOCKS(work_that_the_host_never_asks_for, "store has not started", .settings.late_start = true)
{
    volatile uint32_t *done = new_host_word();
    launch(kernel("store"), NULL, (CUdeviceptr)done, 1);
    while (!*done)
        usleep(1000);
}

static void share_a_queue(void)
{
    CUstream first = new_stream();
    spin(first);
    launch(store, first, word, 1);
    for (int i = 1; i < 8; i++)
        OK(cuEventRecord(new_event(), new_stream()));
    release(new_stream());
}

DEADLOCKS(a_ninth_stream_shares_a_hardware_queue, "store is behind another stream's work")
{
    share_a_queue();
}

SCENARIO(deadlock, more_connections_give_more_queues)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "9", 1);
    share_a_queue();
}

DEADLOCKS(ranks_that_launch_in_different_orders, "GPU 1: meet is running", HOST_ATOMICS)
{
    CUdeviceptr meetings[] = {(CUdeviceptr)new_host_word(), (CUdeviceptr)new_host_word()};
    for (CUdevice rank = 0; rank < 2; rank++) {
        use_device(rank);
        CUfunction meet = kernel("meet");
        launch(meet, NULL, meetings[rank], 2);
        launch(meet, NULL, meetings[1 - rank], 2);
    }
    OK(cuCtxSynchronize());
}

DEADLOCKS(a_wait_for_a_value_that_blocks_its_writer, "cuStreamWaitValue32 is running")
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    prepare();
    CUstream waiting = new_stream();
    OK(cuStreamWaitValue32(waiting, word, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuEventRecord(new_event(), waiting));
    release(new_stream());
}

static void load_beside_a_spinner(void)
{
    CUmodule module = load_module();
    spin(new_stream());
    OK(cuModuleGetFunction(&store, module, "store"));
    release(new_stream());
}

DEADLOCKS(a_lazy_load, "cuModuleGetFunction waits for all work on the device")
{
    load_beside_a_spinner();
}

SCENARIO(deadlock, eager_loading_leaves_nothing_to_load)
{
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    load_beside_a_spinner();
}

DEADLOCKS(loading_a_module, "cuModuleLoadData waits")
{
    spin(new_stream());
    load_module();
}

DEADLOCKS(allocating, "cuMemAlloc waits")
{
    spin(new_stream());
    new_word();
}

DEADLOCKS(pinning, "cuMemHostAlloc waits")
{
    spin(new_stream());
    new_host_word();
}

DEADLOCKS(freeing, "cuMemFree waits", .settings.no_optional_waits = true)
{
    spin(new_stream());
    cuMemFree(new_word());
}

DEADLOCKS(granting_access, "cuMemSetAccess waits")
{
    spin(new_stream());
    grant(map_granule(new_granule(0)), 0, CU_MEM_ACCESS_FLAGS_PROT_READ);
}

DEADLOCKS(unmapping, "cuMemUnmap waits")
{
    spin(new_stream());
    cuMemUnmap(map_granule(new_granule(0)), GRANULE);
}

DEADLOCKS(a_synchronous_copy, "cuMemcpyHtoD waits")
{
    spin(CU_STREAM_PER_THREAD);
    cuMemcpyHtoD(word, &(uint32_t){1}, sizeof(uint32_t));
}

DEADLOCKS(the_legacy_stream, "store waits for earlier work")
{
    spin(CU_STREAM_PER_THREAD);
    release(NULL);
}

static void wait_for_other(void *arrivals)
{
    ++*(atomic_int *)arrivals;
    while (*(atomic_int *)arrivals < 2)
        usleep(1000);
}

DEADLOCKS(host_functions_that_need_each_other, "a host function is running")
{
    static atomic_int arrivals;
    OK(cuLaunchHostFunc(new_stream(), wait_for_other, &arrivals));
    OK(cuLaunchHostFunc(new_stream(), wait_for_other, &arrivals));
    OK(cuCtxSynchronize());
}

static void misbehave(int socket)
{
    (void)socket;
    new_word();
}

STOPS(deadlock, waiting_for_a_stopped_process, "is stopped too", .uninitialised = true)
{
    start_peer(misbehave);
    use_device(0);
    spin(NULL);
    OK(cuCtxSynchronize());
}

DEADLOCKS(a_polling_loop, "await is running")
{
    spin(NULL);
    while (cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY) {
    }
}
