/* Driver calls that fail during init, on the simulator's orders. Run with its leak check, these
 * also show that a half-made communicator gives everything back. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <stdio.h>

enum { RANKS = 3 };

/* Calls are counted from 1 on each GPU. */
static void run_with_fault(const char *function, int call, int gpu, void (*body)(struct rank *))
{
    char rule[128];
    snprintf(rule, sizeof rule, "%s:call=%d:gpu=%d", function, call, gpu);
    setenv("GPUSIM_FAIL", rule, 1);
    force_algorithm(ALLREDUCE, "multicast");
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, RANKS, .processes = true, .joins_itself = true, .body = body,
                         .argument = function});
}

static void fall_back(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    require(!rank->comm->comm->model.multicast, "multicast is on although %s failed",
            (const char *)rank->job->argument);
    run_trials(rank, &(struct trial){ncclFloat32, ncclSum, .count = 999}, 1);
}

/* The calls that multicast shares with unicast come after one for each arena. */
Test(faults, multicast_falls_back_on_all_ranks)
{
    run_with_fault("cuMulticastGetGranularity", 1, 0, fall_back);
    run_with_fault("cuMulticastCreate", 1, 0, fall_back);
    run_with_fault("cuMemExportToShareableHandle", 2, 0, fall_back);
    run_with_fault("cuMemImportFromShareableHandle", RANKS, 2, fall_back);
    run_with_fault("cuMulticastAddDevice", 1, 1, fall_back);
    run_with_fault("cuMulticastBindAddr", 1, 2, fall_back);
    run_with_fault("cuMemAddressReserve", RANKS + 1, 1, fall_back);
    run_with_fault("cuMemMap", RANKS + 1, 0, fall_back);
    run_with_fault("cuMemSetAccess", RANKS + 1, 1, fall_back);
}

static void fail_together(struct rank *rank)
{
    require_result(rank_join(rank, NULL),
                   rank->rank == 1 ? ncclUnhandledCudaError : ncclRemoteError, rank->job->argument);
    require(!rank->comm, "a failed init left a handle");
}

Test(faults, every_rank_names_the_call_that_failed)
{
    static const struct {
        const char *function;
        int calls;
    } needed[] = {
        {"cuDeviceGetUuid", 1},
        {"cuThreadExchangeStreamCaptureMode", 1},
        {"cuModuleLoadData", 1},
        {"cuModuleGetFunction", 2},
        {"cuEventCreate", 2},
        {"cuMemHostAlloc", 1},
        {"cuMemHostGetDevicePointer", 1},
        {"cuMemGetAllocationGranularity", 1},
        {"cuMemCreate", 1},
        {"cuMemAddressReserve", 2},
        {"cuMemMap", 2},
        {"cuMemSetAccess", RANKS},
        {"cuMemsetD8Async", 1},
        {"cuMemExportToShareableHandle", 1},
        {"cuMemImportFromShareableHandle", RANKS - 1},
    };
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        for (int call = 1; call <= needed[i].calls; call++)
            run_with_fault(needed[i].function, call, 1, fail_together);
}

/* The second launch of rank 0's group fails while its first is waiting for rank 1. */
static void fail_between_launches(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    if (rank->rank > 0)
        return;
    void *data = gpu_memory.allocate(1);
    require_ok(ncclGroupStart());
    for (int i = 0; i < 1000; i++)
        require_ok(ncclRecv(data, 1, ncclInt8, 1, rank->comm, rank->stream));
    require_result(ncclGroupEnd(), ncclUnhandledCudaError, "cuLaunchKernel");
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
    DRIVER(cuStreamQuery, rank->stream);
    gpu_memory.release(data);
}

Test(faults, an_abort_waits_for_what_was_launched_before_a_failure)
{
    run_with_fault("cuLaunchKernel", 2, 0, fail_between_launches);
}
