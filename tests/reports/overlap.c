/* Calls that must not wait: for a peer, or for another communicator's kernels. One that did would
 * deadlock here, and the simulator would say where. */
#include "tests/reports/support.h"

#include <unistd.h>

/* Rank 1 makes no call until all of rank 0's have returned, and the first of them is spinning. */
static void enqueue_alone(struct rank *rank)
{
    struct trial trials[KINDS + 1];
    for (enum kind kind = 0; kind <= KINDS; kind++) {
        trials[kind] = (struct trial){
            ncclInt32,          ncclSum, 600, .kind = smaller(kind, MESSAGE), .root = kind % 2,
            .peer = !(kind % 2)};
        trial_prepare(rank, &trials[kind]);
    }
    if (rank->rank == 1)
        rank_meet(rank);
    for (size_t i = COUNT_OF(trials); i-- > 0;)
        trial_issue(rank, &trials[i]);
    if (rank->rank == 0)
        rank_meet(rank);
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_check(rank, &trials[i]);
        trial_release(rank, &trials[i]);
    }
}

Test(gpu, no_call_waits_for_a_peer_or_a_kernel_even_on_first_use)
{
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .body = enqueue_alone});
    run_job((struct job){&gpu_memory, .ranks = 2, .hosts = "01", .body = enqueue_alone});
}

static atomic_bool has_dawdled;

static void dawdle(void *unused)
{
    (void)unused;
    usleep(200 * 1000);
    has_dawdled = true;
}

/* Rank 1's allocations are held up. Rank 0 launches at once and then blocks in a copy, after which
 * no allocation on their GPU could end. */
static void launch_straight_after_init(struct rank *rank)
{
    int *data = gpu_memory.allocate(sizeof *data), sum = 1;
    gpu_memory.write(data, &sum, sizeof sum, rank->stream);
    rank_meet(rank);
    if (rank->rank == 1)
        DRIVER(cuLaunchHostFunc, rank->stream, dawdle, NULL);
    require_ok(rank_join(rank, NULL));
    require(has_dawdled, "rank %d left init before rank 1 could allocate", rank->rank);
    require_ok(ncclAllReduce(data, data, 1, ncclInt32, ncclSum, rank->comm, rank->stream));
    DRIVER(cuMemcpyDtoHAsync, &sum, (CUdeviceptr)data, sizeof sum, rank->stream);
    DRIVER(cuStreamSynchronize, rank->stream);
    require(sum == 2, "the sum is %d", sum);
    gpu_memory.release(data);
}

Test(gpu, no_rank_leaves_init_while_another_allocates)
{
    struct job job = {&gpu_memory, .ranks = 2, .joins_itself = true,
                      .body = launch_straight_after_init};
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    use_small_arena("1", "1K");
    run_job(job);
    job.devices = 1;
    run_job(job);
}

/* Each launch returns only when its kernel has ended, so a proxy must have been woken before. */
static void launch_and_block(struct rank *rank)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct trial trial = {ncclInt32, ncclSum, 600, .kind = kind, .peer = 1};
        trial_prepare(rank, &trial);
        trial_issue(rank, &trial);
        DRIVER(cuStreamQuery, rank->stream);
        trial_check(rank, &trial);
        trial_release(rank, &trial);
    }
    if (rank->rank == 1) {
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
        return;
    }
    void *data = gpu_memory.allocate(1);
    require_result(ncclRecv(data, 1, ncclInt8, 1, rank->comm, rank->stream), ncclRemoteError,
                   "Rank 1");
    gpu_memory.release(data);
}

Test(gpu, launches_may_block)
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    setenv("NCCL_TUTTI_PROXY_SPIN", "0", 1);
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .joins_itself = true,
                         .body = launch_straight_after_init});
    run_job((struct job){&gpu_memory, .ranks = 2, .processes = true, .body = launch_and_block});
    run_job((struct job){&gpu_memory, .ranks = 2, .hosts = "01", .body = launch_and_block});
}

/* ---- On 8 multiprocessors, where only the calls that must wait for the device do ---- */

static void init_beside_a_kernel(struct rank *rank)
{
    struct trial pending = {ncclInt32, ncclSum, .count = 300}, other = pending;
    trial_prepare(rank, &pending);
    trial_prepare(rank, &other);
    if (rank->rank == 0)
        trial_issue(rank, &pending);

    struct rank twin = twin_of(rank);
    twin.stream = gpu_memory.create_stream();
    trial_issue(&twin, &other);
    trial_check(&twin, &other);
    rank_meet(rank);

    if (rank->rank == 1)
        trial_issue(rank, &pending);
    trial_check(rank, &pending);
    trial_release(rank, &pending);
    trial_release(rank, &other);
    gpu_memory.destroy_stream(twin.stream);
    require_ok(ncclCommDestroy(twin.comm));
}

Test(unwaiting, init_waits_for_no_other_communicator)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    use_small_arena("2", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .body = init_beside_a_kernel});
    run_job((struct job){&gpu_memory, .ranks = 2, .hosts = "01", .body = init_beside_a_kernel});
}

static void launch_in_opposite_orders(struct rank *rank)
{
    enum { COMMUNICATORS = 4 };
    struct rank on[COMMUNICATORS];
    struct trial trials[COMMUNICATORS];
    for (int i = 0; i < COMMUNICATORS; i++) {
        on[i] = twin_of(rank);
        trials[i] = (struct trial){ncclInt32, ncclSum, 2000, .seed = i};
        trial_prepare(rank, &trials[i]);
    }
    for (int i = 0; i < COMMUNICATORS; i++)
        on[i].stream = gpu_memory.create_stream();
    for (int turn = 0; turn < COMMUNICATORS; turn++) {
        int i = rank->rank ? COMMUNICATORS - 1 - turn : turn;
        trial_issue(&on[i], &trials[i]);
    }
    for (int i = 0; i < COMMUNICATORS; i++)
        trial_check(&on[i], &trials[i]);
    for (int i = 0; i < COMMUNICATORS; i++) {
        trial_release(&on[i], &trials[i]);
        gpu_memory.destroy_stream(on[i].stream);
        require_ok(ncclCommDestroy(on[i].comm));
    }
}

Test(unwaiting, communicators_whose_blocks_fit_progress_in_any_order)
{
    use_small_arena("2", "2K");
    force_algorithm(ALLREDUCE, "twoshot");
    run_job((struct job){&gpu_memory, .ranks = 2, .body = launch_in_opposite_orders});
}
