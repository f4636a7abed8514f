/* Queries, groups, and the ways in which a communicator ends. */
#include "tests/support/trial.h"

#include "src/api/device_api.h"
#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <sched.h>

static void check_properties(const struct rank *rank)
{
    ncclCommProperties_t props;
    memset(&props, 1, sizeof props);
    require_result(ncclCommQueryProperties(rank->comm, &props), ncclInvalidUsage, "INITIALIZER");
    props.size = sizeof props;
    props.magic = NCCL_API_MAGIC;
    props.version = NCCL_VERSION(2, 29, 3);
    require_ok(ncclCommQueryProperties(rank->comm, &props));
    int device = rank->memory == &host_memory ? -1 : rank->device;
    require(props.rank == rank->rank && props.nRanks == rank->ranks && props.cudaDev == device &&
                props.nvmlDev == device && !props.deviceApiSupport && !props.multimemSupport,
            "the properties are wrong");
    require(props.nLsaTeams != 0, "a field that the caller lacks was written");
    props.version++;
    require_ok(ncclCommQueryProperties(rank->comm, &props));
    require(props.nLsaTeams == 0 && props.ginType == 0 && !props.hostRmaSupport,
            "the properties promise too much");
}

static void check_memory_statistics(const struct rank *rank)
{
    uint64_t values[ncclStatGpuMemTotal + 1];
    for (ncclCommMemStat_t stat = 0; stat <= ncclStatGpuMemTotal; stat++)
        require_ok(ncclCommMemStats(rank->comm, stat, &values[stat]));
    uint64_t total = values[ncclStatGpuMemTotal];
    /* GPUs that cannot reach each other keep their arenas in host memory. */
    bool on_gpu = rank->memory != &host_memory && rank->comm->comm->mapping.ops->on_gpu;
    require((on_gpu ? total > 1 << 20 && total <= 64 << 20 : total == 0) &&
                values[ncclStatGpuMemPersist] == total && !values[ncclStatGpuMemSuspend] &&
                !values[ncclStatGpuMemSuspended],
            "the memory statistics are wrong");
}

static void ask_and_finalize(struct rank *rank)
{
    int number = -1;
    require_ok(ncclCommCount(rank->comm, &number));
    require(number == rank->ranks, "the count is %d", number);
    require_ok(ncclCommUserRank(rank->comm, &number));
    require(number == rank->rank, "the rank is %d", number);
    if (rank->memory == &host_memory) {
        require_result(ncclCommCuDevice(rank->comm, &number), ncclInvalidUsage, "no GPU");
    } else {
        require_ok(ncclCommCuDevice(rank->comm, &number));
        require(number == rank->device, "the device is %d", number);
    }
    check_properties(rank);
    check_memory_statistics(rank);
    ncclResult_t pending = ncclInternalError;
    require_ok(ncclCommGetAsyncError(rank->comm, &pending));
    require_ok(pending);

    struct trial trial = {ncclFloat32, ncclSum, .count = 1000};
    trial_prepare(rank, &trial);
    void *handle = &trial;
    ncclWindow_t window = handle;
    require_ok(ncclCommRegister(rank->comm, trial.send_block, 4000, &handle));
    require_ok(ncclCommWindowRegister(rank->comm, trial.recv_block, 4000, &window, 1));
    require(!handle && !window, "registration gave a handle");
    trial_issue(rank, &trial);
    require_ok(ncclCommFinalize(rank->comm));
    require_ok(ncclCommDeregister(rank->comm, handle));
    require_ok(ncclCommWindowDeregister(rank->comm, window));
    require_result(ncclAlltoAll(NULL, NULL, 0, ncclInt8, rank->comm, NULL), ncclInvalidUsage,
                   "finalized");
    trial_check(rank, &trial);
    trial_release(rank, &trial);
}

TestOnBoth(queries_and_finalize)
{
    run_job((struct job){memory, .ranks = 3, .body = ask_and_finalize});
    cr_assert_eq(ncclCommFinalize(NULL), ncclSuccess);
    cr_assert_eq(ncclCommAbort(NULL), ncclSuccess);
}

static void nest_groups(struct rank *rank)
{
    struct trial trials[20];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = (struct trial){ncclFloat16, i % 2 ? PREMUL_SUM : ncclSum, 10 + i, .seed = i,
                                   .kind = i % 2 ? ALLREDUCE : ALLTOALL};
        trial_prepare(rank, &trials[i]);
    }
    require_ok(ncclGroupStart());
    require_ok(ncclGroupEnd());

    require_ok(ncclGroupStart());
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        require_ok(ncclGroupStart());
        trial_issue(rank, &trials[i]);
        require_ok(ncclGroupEnd());
    }
    /* Nothing has run yet, so the inputs may still change. */
    trials[0].seed = 99;
    trial_fill(rank, &trials[0]);
    require_ok(ncclGroupEnd());
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_check(rank, &trials[i]);
        trial_release(rank, &trials[i]);
    }
}

TestOnBoth(only_the_outermost_group_launches)
{
    run_job((struct job){memory, .ranks = 2, .body = nest_groups});
}

/* Only rank 0 makes the group, so a call that slipped through would put the ranks out of step. */
static void spoil_a_group(struct rank *rank)
{
    struct trial trial = {ncclInt32, ncclMax, .count = 9};
    if (rank->rank == 0) {
        trial_prepare(rank, &trial);
        require_ok(ncclGroupStart());
        trial_issue(rank, &trial);
        require_result(ncclAlltoAll(NULL, NULL, 1, ncclInt8, rank->comm, NULL), ncclInvalidArgument,
                       "sendbuff");
        require_result(ncclAlltoAll(NULL, NULL, 1, ncclInt8, NULL, NULL), ncclInvalidArgument,
                       "comm");
        require_result(ncclGroupEnd(), ncclInvalidArgument, "sendbuff");
        trial_release(rank, &trial);
    }
    run_trials(rank, &(struct trial){ncclInt32, ncclMin, 9, .seed = 1}, 1);
}

TestOnBoth(a_failed_call_cancels_its_group)
{
    run_job((struct job){memory, .ranks = 2, .body = spoil_a_group});
}

static void drive_two_ranks_in_line(struct rank *first)
{
    struct rank second = *first;
    first->ranks = second.ranks = 2;
    second.rank = 1;
    float *data = first->memory->allocate(sizeof *data);
    require_ok(ncclGroupStart());
    require_ok(rank_join(first, NULL));
    require_ok(rank_join(&second, NULL));
    require_ok(ncclGroupEnd());

    require_ok(ncclGroupStart());
    require_ok(ncclAllReduce(data, data, 1, ncclFloat, ncclSum, first->comm, first->stream));
    require_result(ncclAllReduce(data, data, 1, ncclFloat, ncclSum, second.comm, first->stream),
                   ncclInvalidUsage, "Ranks 0 and 1 would wait for each other");
    require_result(ncclGroupEnd(), ncclInvalidUsage, "Give each its own");
    require_ok(ncclCommDestroy(second.comm));
    first->memory->release(data);
}

TestOnBoth(ranks_that_cannot_overlap_are_refused)
{
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    run_alone(memory, drive_two_ranks_in_line);
}

static void use_before_group_end(struct rank *rank)
{
    require_ok(ncclGroupStart());
    require_ok(rank_join(rank, NULL));
    require_result(ncclAlltoAll(NULL, NULL, 0, ncclInt8, rank->comm, NULL), ncclInvalidUsage,
                   "not initialised yet");
    require_result(ncclGroupEnd(), ncclInvalidUsage, "not initialised yet");
    require(!rank->comm, "a cancelled init left a handle");
    require_ok(rank_join(rank, NULL));
}

TestOnBoth(a_communicator_is_ready_only_after_its_group)
{
    run_alone(memory, use_before_group_end);
}

static void force_only_during_the_call(struct rank *rank)
{
    force_algorithm(ALLREDUCE, "twoshot");
    require_ok(ncclGroupStart());
    require_ok(rank_join(rank, NULL));
    force_algorithm(ALLREDUCE, "auto");
    require_ok(ncclGroupEnd());
    require(rank->comm->comm->model.allowed[COLLECTIVE_ALLREDUCE] == 1 << REDUCE_TWOSHOT,
            "the setting was read too late");
}

Test(host, a_forced_algorithm_is_that_of_the_init_call)
{
    run_alone(&host_memory, force_only_during_the_call);
}

/* Like PyTorch's watchdog, asks and then aborts while the other thread is inside its call. */
static void *abort_when_busy(void *handle)
{
    pthread_mutex_t *in_use = &((ncclComm_t)handle)->comm->in_use;
    while (pthread_mutex_trylock(in_use) == 0) {
        pthread_mutex_unlock(in_use);
        sched_yield();
    }
    ncclResult_t pending = ncclInternalError;
    require_ok(ncclCommGetAsyncError(handle, &pending));
    require_ok(pending);
    require_ok(ncclCommAbort(handle));
    return NULL;
}

/* Rank 1 never calls. On the host the call itself waits; on a GPU, finalizing does. */
static void wait_in_vain(struct rank *rank)
{
    if (rank->rank == 1)
        return;
    enum { COUNT = 3000 };
    float *data = rank->memory->allocate(COUNT * sizeof *data);
    for (int i = 0; rank->memory != &host_memory && i < 3; i++) {
        require_ok(ncclAllReduce(data, data, COUNT, ncclFloat, ncclSum, rank->comm, rank->stream));
        require_ok(ncclAlltoAll(data, data, COUNT / 2, ncclFloat, rank->comm, rank->stream));
    }

    pthread_t watchdog;
    require(pthread_create(&watchdog, NULL, abort_when_busy, rank->comm) == 0, "no thread");
    require_result(rank->memory == &host_memory
                       ? ncclAllReduce(data, data, COUNT, ncclFloat, ncclSum, rank->comm, NULL)
                       : ncclCommFinalize(rank->comm),
                   ncclInvalidUsage, "was aborted");
    pthread_join(watchdog, NULL);
    rank->comm = NULL;
    rank->memory->release(data);
}

TestOnBoth(abort_ends_a_wait_for_a_missing_peer)
{
    static const char *const names[] = {"oneshot-flag", "oneshot", "twoshot-flag", "twoshot",
                                        "multicast"};
    use_small_arena("2", "2K");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        force_algorithm(ALLREDUCE, names[i]);
        run_job((struct job){memory, .ranks = 2, .body = wait_in_vain});
    }
}
