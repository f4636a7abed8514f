/* Communicators that come from others, that are revoked, or that do not block. */
#include "tests/support/census.h"
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <sched.h>

/* The child must have this rank at `place`, and work. */
static void use_child(const struct rank *parent, ncclComm_t comm, int place, int size)
{
    struct rank child = *parent;
    child.comm = comm;
    require_ok(ncclCommUserRank(comm, &child.rank));
    require_ok(ncclCommCount(comm, &child.ranks));
    require(child.rank == place && child.ranks == size, "rank %d became %d of %d", parent->rank,
            child.rank, child.ranks);
    struct trial trials[] = {{ncclInt32, .count = 500}, {ncclInt8, .count = 77, .kind = ALLGATHER}};
    run_trials(&child, trials, COUNT_OF(trials));
}

static void use_and_destroy(const struct rank *parent, ncclComm_t comm, int place, int size)
{
    use_child(parent, comm, place, size);
    require_ok(ncclCommDestroy(comm));
}

static void split_by_color(struct rank *rank)
{
    static const int colors[] = {7, NCCL_SPLIT_NOCOLOR, 7, 0, 7, 1000},
                     keys[] = {5, 0, -3, 9, 5, 0};
    static const int places[] = {1, 0, 0, 0, 2, 0}, sizes[] = {3, 0, 3, 1, 3, 1};
    ncclComm_t child = rank->comm, grandchild;
    /* The child takes the parent's GPU, not the current one. */
    rank->memory->use_device(nearest_gpu(rank->memory, 7));
    require_ok(ncclCommSplit(rank->comm, colors[rank->rank], keys[rank->rank], &child, NULL));
    rank->memory->use_device(rank->device);
    require(!child == (rank->rank == 1), "the wrong ranks got a communicator");
    use_child(rank, rank->comm, rank->rank, rank->ranks);
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = child;
    if (!child)
        return;
    use_child(rank, child, places[rank->rank], sizes[rank->rank]);
    require_ok(ncclCommSplit(child, 0, -places[rank->rank], &grandchild, NULL));
    use_and_destroy(rank, grandchild, sizes[rank->rank] - 1 - places[rank->rank],
                    sizes[rank->rank]);
}

TestOnBoth(a_split_sorts_by_color_and_key)
{
    run_job((struct job){memory, .ranks = 6, .body = split_by_color});
}

static void split_thrice_at_once(struct rank *rank)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.maxCTAs = 2;
    require_ok(rank_join(rank, &config));
    config.maxCTAs = config.splitShare = 1;

    ncclComm_t rows, columns, reversed;
    require_ok(ncclGroupStart());
    require_ok(ncclCommSplit(rank->comm, rank->rank / 2, 0, &rows, NULL));
    require_ok(ncclCommSplit(rank->comm, rank->rank % 2, 0, &columns, &config));
    require_ok(ncclCommSplit(rank->comm, 0, -rank->rank, &reversed, NULL));
    require_ok(ncclGroupEnd());
    require(rows->comm->options.max_lanes == 2 && columns->comm->options.max_lanes == 1,
            "a child took the wrong config");
    use_and_destroy(rank, rows, rank->rank % 2, 2);
    use_and_destroy(rank, columns, rank->rank / 2, 2);
    use_and_destroy(rank, reversed, 3 - rank->rank, 4);
}

TestOnBoth(splits_may_share_a_group)
{
    run_job((struct job){memory, .ranks = 4, .processes = true, .joins_itself = true,
                         .body = split_thrice_at_once});
}

/* Rank 3 knows nothing of the first shrink, and rank 0 nothing of the second. */
static void shrink_twice(struct rank *rank)
{
    ncclComm_t child;
    if (rank->rank != 3 && rank->rank != 1) {
        require_ok(ncclCommShrink(rank->comm, (int[]){3, 1}, 2, &child, NULL, NCCL_SHRINK_DEFAULT));
        use_and_destroy(rank, child, rank->rank / 2, 3);
    }
    if (rank->rank != 0) {
        require_ok(ncclCommShrink(rank->comm, (int[]){0}, 1, &child, NULL, NCCL_SHRINK_DEFAULT));
        use_and_destroy(rank, child, rank->rank - 1, 4);
    }
    require_result(ncclCommShrink(rank->comm, &rank->rank, 1, &child, NULL, 0), ncclInvalidArgument,
                   "only on those that stay");
    require_result(ncclCommShrink(rank->comm, (int[]){5}, 1, &child, NULL, 0), ncclInvalidArgument,
                   "excludeRanksList[0] is 5");
    require(!child, "a failed shrink left a handle");
    require_ok(ncclCommSplit(rank->comm, 0, 0, &child, NULL));
    use_and_destroy(rank, child, rank->rank, rank->ranks);
}

TestOnBoth(a_shrink_needs_only_those_that_stay)
{
    run_job((struct job){memory, .ranks = 5, .processes = true, .body = shrink_twice});
}

/* Rank 0 goes, and on GPUs the others are left with work that waits for it. */
static float *lose_rank_0(struct rank *rank)
{
    if (rank->rank == 0) {
        require_ok(ncclCommAbort(rank->comm));
        rank->comm = NULL;
    }
    float *data = rank->memory->allocate(4000);
    rank_meet(rank);
    if (rank->rank != 0 && rank->memory != &host_memory) {
        require_ok(ncclRecv(data, 1000, ncclFloat, 0, rank->comm, rank->stream));
        require_ok(ncclAllReduce(data, data, 1000, ncclFloat, ncclSum, rank->comm, rank->stream));
    }
    return data;
}

static void recover(struct rank *rank)
{
    bool revokes = rank->job->argument;
    float *data = lose_rank_0(rank);
    ncclComm_t child;
    if (rank->comm) {
        require_ok(revokes ? ncclCommRevoke(rank->comm, NCCL_REVOKE_DEFAULT) : ncclSuccess);
        require_ok(ncclCommShrink(rank->comm, (int[]){0}, 1, &child, NULL,
                                  revokes ? NCCL_SHRINK_DEFAULT : NCCL_SHRINK_ABORT));
        require_result(ncclBcast(data, 1, ncclFloat, 1, rank->comm, NULL), ncclInvalidUsage,
                       "has been revoked");
        require_result(ncclCommRevoke(rank->comm, 0), ncclInvalidArgument, "revoked already");
        require_result(ncclCommFinalize(rank->comm), ncclInvalidUsage, "has been revoked");
        use_and_destroy(rank, child, rank->rank - 1, rank->ranks - 1);
    }
    rank->memory->release(data);
}

TestOnBoth(survivors_carry_on_without_a_rank)
{
    run_job((struct job){memory, .ranks = 3, .processes = true, .body = recover});
    run_job((struct job){memory, .ranks = 3, .processes = true, .body = recover, .argument = ""});
}

static void split_without_the_last(struct rank *rank)
{
    ncclComm_t child;
    if (rank->rank == 2) {
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
    }
    rank_meet(rank);
    if (rank->comm)
        require_result(ncclCommSplit(rank->comm, 0, 0, &child, NULL), ncclRemoteError,
                       "Rank 2 of the parent cannot be reached");
    rank_meet(rank);
}

static void split_without_the_first(struct rank *rank)
{
    ncclComm_t child;
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "1", 1);
    if (rank->rank == 1)
        require_result(ncclCommSplit(rank->comm, 0, 0, &child, NULL), ncclTimeout,
                       "Rank 0 of the parent did not make the same split");
}

Test(host, a_split_names_the_missing_rank)
{
    run_job((struct job){&host_memory, 3, .processes = true, .body = split_without_the_last});
    run_job((struct job){&host_memory, 2, .processes = true, .body = split_without_the_first});
}

static ncclResult_t outcome_of(ncclComm_t comm)
{
    ncclResult_t result = ncclInProgress;
    for (; result == ncclInProgress; sched_yield())
        require_ok(ncclCommGetAsyncError(comm, &result));
    return result;
}

static void join_in_background(struct rank *rank)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = getenv("NCCL_COMM_BLOCKING") != NULL;
    require_result(rank_join(rank, &config), ncclInProgress, "");
}

/* Rank 0 goes first each time, so its calls cannot have finished when it looks. */
static void poll_through_life(struct rank *rank)
{
    ncclComm_t child, none;
    ncclResult_t result;
    if (rank->rank == 0) {
        join_in_background(rank);
        require_ok(ncclCommGetAsyncError(rank->comm, &result));
        require_result(result, ncclInProgress, "");
        require_result(ncclBcast(NULL, 0, ncclInt8, 0, rank->comm, NULL), ncclInvalidArgument,
                       "still in progress");
    }
    rank_meet(rank);
    if (rank->rank != 0)
        join_in_background(rank);
    require_ok(outcome_of(rank->comm));
    use_child(rank, rank->comm, rank->rank, rank->ranks);

    require_ok(ncclGroupStart());
    require_ok(ncclCommSplit(rank->comm, 0, -rank->rank, &child, NULL));
    require_ok(ncclCommSplit(rank->comm, NCCL_SPLIT_NOCOLOR, 0, &none, NULL));
    require_result(ncclGroupEnd(), ncclInProgress, "");
    require_ok(outcome_of(rank->comm));
    require(!none && !child->comm->options.blocking, "the children are wrong");
    use_and_destroy(rank, child, rank->ranks - 1 - rank->rank, rank->ranks);

    require_result(ncclCommFinalize(rank->comm), ncclInProgress, "");
    require_ok(outcome_of(rank->comm));
}

TestOnBoth(a_communicator_need_not_block)
{
    struct job job = {memory, .ranks = 3, .joins_itself = true, .body = poll_through_life};
    run_job(job);
    setenv("NCCL_COMM_BLOCKING", "0", 1);
    run_job(job);
}

static void abort_and_fail_in_background(struct rank *rank)
{
    rank->ranks = 2;
    join_in_background(rank);
    require_result(ncclCommDestroy(rank->comm), ncclInvalidArgument, "still in progress");
    require_ok(ncclCommAbort(rank->comm));

    setenv("NCCL_MAX_CTAS", "many", 1);
    require_ok(ncclGetUniqueId(&rank->id));
    join_in_background(rank);
    require_result(outcome_of(rank->comm), ncclInvalidArgument, "NCCL_MAX_CTAS");
    require_result(ncclCommCount(rank->comm, &(int){0}), ncclInvalidArgument, "NCCL_MAX_CTAS");
}

/* Rank 0 never splits. */
static void abort_a_parent(struct rank *rank)
{
    ncclComm_t child;
    join_in_background(rank);
    require_ok(outcome_of(rank->comm));
    if (rank->rank == 0)
        return;
    require_result(ncclCommSplit(rank->comm, 0, 0, &child, NULL), ncclInProgress, "");
    require_ok(ncclCommAbort(rank->comm));
    require_result(outcome_of(child), ncclInvalidUsage, "Aborted while waiting for rank 0");
    rank->comm = child;
}

TestOnBoth(an_init_in_the_background_can_end_badly)
{
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "0", 1);
    run_alone(memory, abort_and_fail_in_background);
    run_job((struct job){memory, .ranks = 2, .joins_itself = true, .body = abort_a_parent});
}

static void mix_modes(struct rank *rank)
{
    struct rank blocking = *rank;
    require_ok(ncclGetUniqueId(&blocking.id));
    require_ok(rank_join(&blocking, NULL));
    join_in_background(rank);
    require_ok(outcome_of(rank->comm));

    char byte = 0;
    require_ok(ncclGroupStart());
    require_ok(ncclBcast(&byte, 1, ncclInt8, 0, rank->comm, NULL));
    require_result(ncclBcast(&byte, 1, ncclInt8, 0, blocking.comm, NULL), ncclInvalidArgument, "");
    require_result(ncclGroupEnd(), ncclInvalidArgument, "both blocking and non-blocking");

    require_ok(ncclGroupStart());
    require_ok(ncclCommAbort(rank->comm));
    require_ok(ncclCommAbort(blocking.comm));
    require_ok(ncclGroupEnd());
    rank->comm = NULL;
}

Test(host, only_endings_may_mix_modes_in_a_group)
{
    run_alone(&host_memory, mix_modes);
}

#ifdef TUTTI_HAVE_CUDA

static void join_by_several_ids(struct rank *rank)
{
    ncclUniqueId *ids = (ncclUniqueId *)rank->job->argument;
    require_result(ncclCommInitRankScalable(&rank->comm, rank->ranks, rank->rank, 5, ids, NULL),
                   ncclInvalidArgument, "nId is 5");
    require_ok(ncclCommInitRankScalable(&rank->comm, rank->ranks, rank->rank, 3, ids, NULL));
    use_child(rank, rank->comm, rank->rank, rank->ranks);
}

/* All must let go of their sockets. */
Test(gpu, scalable_init_ends_every_rendezvous, .timeout = 300)
{
    ncclUniqueId ids[3];
    cr_assert_eq(ncclGetUniqueId(ids), ncclSuccess); /* the first loads NVML, which keeps a file */
    int before = count_descriptors();
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        cr_assert_eq(ncclGetUniqueId(&ids[i]), ncclSuccess);
    run_job((struct job){&gpu_memory, .ranks = 4, .joins_itself = true, .body = join_by_several_ids,
                         .argument = ids});
    while (count_descriptors() > before)
        sched_yield();
}

#endif
