/* Driver calls that fail on the simulator's orders, and that no lower rung can do without. Run with
 * its leak check, these also show that a half-made communicator gives everything back. */
#include "tests/support/trial.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>
#include <stdio.h>

enum { RANKS = 3 };

/* Calls are counted from 1 on each GPU. */
static void run_with_fault(const char *function, const char *calls, int gpu,
                           void (*body)(struct rank *))
{
    char rule[128];
    snprintf(rule, sizeof rule, "%s:call=%s:gpu=%d", function, calls, gpu);
    setenv("GPUSIM_FAIL", rule, 1);
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, RANKS, .processes = true, .joins_itself = true, .body = body,
                         .argument = function});
}

static void fail_together(struct rank *rank)
{
    require_result(rank_join(rank, NULL),
                   rank->rank == 1 ? ncclUnhandledCudaError : ncclRemoteError, rank->job->argument);
    const char *text = ncclGetLastError(NULL);
    require(strcasestr(text, "rank 1") && strstr(text, "(999)") && strstr(text, "`dmesg`"),
            "\"%s\" lacks the rank, the error or a next step", text);
    require(!rank->comm, "a failed init left a handle");
}

Test(faults, every_rank_names_the_call_that_failed)
{
    static const char *const needed[][2] = {
        {"cuCtxGetCurrent", "1"},
        {"cuCtxGetDevice", "1"},
        {"cuDeviceGetUuid", "1"},
        {"cuDeviceGetPCIBusId", "1"},
        {"cuThreadExchangeStreamCaptureMode", "1"},
        {"cuLibraryLoadData", "1"},
        {"cuLibraryGetKernel", "2"},
        {"cuKernelGetFunction", "2"},
        {"cuFuncLoad", "1"},
        {"cuEventCreate", "1"},
        {"cuEventCreate", "2"},
        {"cuMemHostAlloc", "1"},
        {"cuMemHostGetDevicePointer", "1"},
        {"cuStreamCreate", "2+"}, /* these on every rung */
        {"cuLaunchKernelEx", "1+"},
    };
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        run_with_fault(needed[i][0], needed[i][1], 1, fail_together);
}

/* The second launch of rank 0's group fails while its first is waiting for rank 1. Init has
 * made two more. */
static void fail_between_launches(struct rank *rank)
{
    require_ok(rank_join(rank, NULL));
    if (rank->rank > 0)
        return;
    void *data = gpu_memory.allocate(1);
    require_ok(ncclGroupStart());
    for (int i = 0; i < 1000; i++)
        require_ok(ncclRecv(data, 1, ncclInt8, 1, rank->comm, rank->stream));
    require_result(ncclGroupEnd(), ncclUnhandledCudaError, "cuLaunchKernelEx");
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
    DRIVER(cuStreamSynchronize, rank->stream);
    gpu_memory.release(data);
}

Test(faults, an_abort_waits_for_what_was_launched_before_a_failure)
{
    run_with_fault("cuLaunchKernelEx", "4", 0, fail_between_launches);
}
