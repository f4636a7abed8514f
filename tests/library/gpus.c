/* What only GPU communicators have: devices and their memory. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

enum { GPUS = 8 };

static void drive_from_one_thread(const struct rank *ranks, int count, struct trial model)
{
    struct trial trials[GPUS];
    for (int r = 0; r < count; r++) {
        trials[r] = model;
        gpu_memory.use_device(ranks[r].device);
        trial_prepare(&ranks[r], &trials[r]);
    }

    CUcontext before, after;
    DRIVER(cuCtxGetCurrent, &before);
    require_ok(ncclGroupStart());
    for (int r = 0; r < count; r++)
        trial_issue(&ranks[r], &trials[r]);
    require_ok(ncclGroupEnd());
    DRIVER(cuCtxGetCurrent, &after);
    require(before == after, "the current context changed");

    for (int r = 0; r < count; r++) {
        gpu_memory.use_device(ranks[r].device);
        trial_check(&ranks[r], &trials[r]);
        trial_release(&ranks[r], &trials[r]);
    }
}

/* Uses each device's legacy stream, and destroys the ranks one after another. */
static void try_init_all(int count, const int *devices)
{
    ncclComm_t comms[GPUS];
    struct rank ranks[GPUS];
    require_ok(ncclCommInitAll(comms, count, devices));
    for (int r = 0; r < count; r++) {
        ranks[r] =
            (struct rank){.memory = &gpu_memory, .rank = r, .ranks = count, .comm = comms[r]};
        require_ok(ncclCommCuDevice(comms[r], &ranks[r].device));
        require(ranks[r].device == (devices ? devices[r] : r), "rank %d is on the wrong GPU", r);
    }
    drive_from_one_thread(ranks, count, (struct trial){ncclFloat32, ncclAvg, .count = 50001});
    drive_from_one_thread(ranks, count, (struct trial){ncclInt64, .count = 77, .kind = ALLTOALL});
    for (int r = 0; r < count; r++)
        require_ok(ncclCommDestroy(comms[r]));
}

static void init_all(struct rank *rank)
{
    (void)rank;
    try_init_all(GPUS, NULL);
    try_init_all(3, (int[]){5, 0, 2});
}

Test(gpu, one_thread_drives_many_gpus)
{
    skip_below_gpus(&gpu_memory, GPUS);
    run_alone(&gpu_memory, init_all);
}

static void init_all_badly(struct rank *rank)
{
    (void)rank;
    ncclComm_t comms[3];
    require_result(ncclCommInitAll(comms, 3, (int[]){0, 99, 1}), ncclInvalidArgument,
                   "There is no GPU 99");
    require(!comms[0] && !comms[1] && !comms[2], "a failed init left a handle");
    require_result(ncclCommInitAll(comms, 3, (int[]){0, 1, 1}), ncclInvalidUsage,
                   "Ranks 1 and 2 are on the same GPU");
}

Test(gpu, bad_device_lists)
{
    skip_below_gpus(&gpu_memory, 2);
    run_alone(&gpu_memory, init_all_badly);
}

static void mix_kinds(struct rank *rank)
{
    struct rank joiner = *rank;
    joiner.memory = rank->rank ? &host_memory : &gpu_memory;
    require_result(rank_join(&joiner, NULL), ncclInvalidUsage, "on all ranks or on none");
}

Test(gpu, host_and_gpu_ranks_do_not_mix)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .joins_itself = true, .body = mix_kinds});
}

static void fill_the_gpu(struct rank *rank)
{
    struct trial trials[] = {{ncclFloat32, ncclSum, .count = 100},
                             {ncclUint8, .count = 9001, .kind = ALLTOALL},
                             {ncclBfloat16, ncclMax, .count = 30001}};
    run_trials(rank, trials, COUNT_OF(trials));
}

/* Eight ranks of 64 blocks would not fit on one GPU together. */
Test(gpu, ranks_share_a_gpu)
{
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    setenv("NCCL_MIN_CTAS", "64", 1);
    force_algorithm(ALLREDUCE, "twoshot");
    run_job((struct job){&gpu_memory, .ranks = 8, .devices = 1, .body = fill_the_gpu});
    unsetenv("NCCL_MIN_CTAS");
    run_job((struct job){&gpu_memory, .ranks = 4, .devices = 2, .processes = true,
                         .body = fill_the_gpu});
}

static void limit_blocks(struct rank *rank)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.maxCTAs = rank->rank ? 1 : 5;
    require_ok(rank_join(rank, &config));
    require(rank->comm->comm->model.layout.lanes == 1, "the lowest limit does not hold for all");
    run_trials(rank, &(struct trial){ncclFloat32, ncclSum, .count = 70001}, 1);
}

Test(gpu, the_lowest_block_limit_wins)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .joins_itself = true, .body = limit_blocks});
}

static void allocate_and_free(struct rank *rank)
{
    char *memory = (char *)rank, byte = 0;
    require_ok(ncclMemAlloc((void **)&memory, 0));
    require(!memory, "0 bytes gave an address");
    require_ok(ncclMemFree(NULL));
    require_result(ncclMemAlloc((void **)&memory, SIZE_MAX / 4), ncclUnhandledCudaError,
                   "out of memory");
    require(!memory, "a failure gave an address");

    int owner = -1, gpu = nearest_gpu(&gpu_memory, 3);
    gpu_memory.use_device(gpu);
    require_ok(ncclMemAlloc((void **)&memory, 5000));
    DRIVER(cuPointerGetAttribute, &owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)memory);
    require(owner == gpu, "the memory is on GPU %d", owner);
    gpu_memory.write(memory + 4999, "x", 1, NULL);
    gpu_memory.read(&byte, memory + 4999, 1, NULL);
    require(byte == 'x', "the memory does not hold data");

    gpu_memory.use_device(0);
    require_result(ncclMemFree(memory + 1), ncclInvalidArgument, "did not come from ncclMemAlloc");
    require_ok(ncclMemFree(memory));
    require_result(ncclMemFree(memory), ncclInvalidArgument, "freed already");
}

Test(gpu, device_memory)
{
    run_alone(&gpu_memory, allocate_and_free);
    setenv("NCCL_CUMEM_ENABLE", "0", 1);
    run_alone(&gpu_memory, allocate_and_free);
}
