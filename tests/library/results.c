/* Every algorithm against the reference, for each number of ranks. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

struct subject {
    enum kind kind;
    const char *algorithm;
};

static const struct subject *subject_of(const struct rank *rank)
{
    return rank->job->argument;
}

/* Gives each trial the subject's kind and another root, and runs them. */
static void run_as_subject(const struct rank *rank, struct trial *trials, size_t count)
{
    enum kind kind = subject_of(rank)->kind;
    for (size_t i = 0; i < count; i++) {
        trials[i].kind = kind;
        trials[i].root = (int)(scramble(i) % rank->ranks);
        trials[i].in_place &= kind != ALLTOALL;
        if (!kind_reduces(kind))
            trials[i].op = ncclSum;
    }
    run_trials(rank, trials, count);
}

/* Each type and operation, at an odd count that takes a few steps. The other reductions share the
 * all-reduce's arithmetic, and take a different operation for each type. */
static void try_all_types(const struct rank *rank)
{
    struct trial trials[ncclNumTypes * (PREMUL_SUM + 1)];
    size_t count = 0;
    for (ncclDataType_t type = 0; type < ncclNumTypes; type++) {
        for (ncclRedOp_t op = 0; op <= PREMUL_SUM; op++) {
            if (subject_of(rank)->kind != ALLREDUCE && op != type % (PREMUL_SUM + 1))
                continue;
            trials[count] = (struct trial){
                .type = type,
                .op = op,
                .count = (2300 + 24 * count) / element_bytes(type) | 1,
                .in_place = (type / 2 + op) % 2,
                .misaligned = (type + op) % 3,
                .scalar_on_device = op == PREMUL_SUM && (type + rank->rank) % 2,
            };
            count++;
        }
    }
    run_as_subject(rank, trials, count);
}

/* Counts on both sides of a word, a vector, a part and a chunk, and one that laps every slot. */
static void try_all_lengths(const struct rank *rank)
{
    static const size_t counts[] = {1,  3,  4,   5,   7,   8,    9,    63,
                                    64, 65, 511, 512, 513, 1025, 6400, 7001};
    struct trial trials[2 * COUNT_OF(counts)];
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trials[i] = (struct trial){
            .type = kind_reduces(subject_of(rank)->kind) ? ncclBfloat16 : ncclUint8,
            .count = counts[i / 2],
            .in_place = i % 3 == 0,
            .misaligned = i % 2,
        };
    run_as_subject(rank, trials, COUNT_OF(trials));
}

/* A forced algorithm that quietly gave way to another would prove nothing. */
static void require_forced(const struct rank *rank)
{
    const struct comm *comm = rank->comm->comm;
    const struct subject *subject = subject_of(rank);
    require(__builtin_popcount(comm->model.allowed[subject->kind]) == 1, "%s was not forced",
            subject->algorithm);
    bool shares_gpu = nearest_gpu(rank->memory, rank->ranks - 1) != rank->ranks - 1;
    if (strcmp(subject->algorithm, "multicast") == 0 && rank->ranks > 1 && !shares_gpu)
        require(comm->model.multicast == comm->profile.multicast, "multicast was not set up");
}

static void try_everything(struct rank *rank)
{
    require_forced(rank);
    try_all_types(rank);
    try_all_lengths(rank);
}

static void run_small(const struct memory *memory, struct subject subject, int ranks)
{
    force_algorithm(subject.kind, subject.algorithm);
    use_small_arena("2", "1K");
    run_job((struct job){memory, ranks, .processes = ranks == 2 || ranks == 7,
                         .body = try_everything, .argument = &subject});
}

/* Chunks of full size, in which every thread has several vectors and every warp several tiles. */
static void try_large(struct rank *rank)
{
    struct trial trials[] = {
        {ncclFloat32, ncclSum, 81920, .in_place = true},
        {ncclFloat16, ncclSum, 90001, .misaligned = true},
        {ncclBfloat16, PREMUL_SUM, .count = 40008},
    };
    require_forced(rank);
    run_as_subject(rank, trials, COUNT_OF(trials));
}

static void run_large(const struct memory *memory, struct subject subject)
{
    force_algorithm(subject.kind, subject.algorithm);
    setenv("NCCL_MAX_CTAS", "2", 1);
    run_job((struct job){memory, .ranks = 3, .body = try_large, .argument = &subject});
}

#define SMALL(name, kind, algorithm, ranks)                          \
    TestOnBoth(name##_on_##ranks)                                    \
    {                                                                \
        run_small(memory, (struct subject){kind, algorithm}, ranks); \
    }

/* For a collective that only gives other blocks to an algorithm that is tested in full. */
#define VARIANT(name, kind, algorithm)                        \
    SMALL(name, kind, algorithm, 2)                           \
    SMALL(name, kind, algorithm, 3)                           \
    SMALL(name, kind, algorithm, 8)                           \
    TestOnBoth(name##_large)                                  \
    {                                                         \
        run_large(memory, (struct subject){kind, algorithm}); \
    }

#define ALGORITHM(name, kind, algorithm) \
    VARIANT(name, kind, algorithm)       \
    SMALL(name, kind, algorithm, 1)      \
    SMALL(name, kind, algorithm, 4)      \
    SMALL(name, kind, algorithm, 7)

ALGORITHM(allreduce_oneshot_flag, ALLREDUCE, "oneshot-flag")
ALGORITHM(allreduce_oneshot, ALLREDUCE, "oneshot")
ALGORITHM(allreduce_twoshot_flag, ALLREDUCE, "twoshot-flag")
ALGORITHM(allreduce_twoshot, ALLREDUCE, "twoshot")
ALGORITHM(allreduce_multicast, ALLREDUCE, "multicast")
ALGORITHM(alltoall_direct_flag, ALLTOALL, "direct-flag")
ALGORITHM(alltoall_direct, ALLTOALL, "direct")
ALGORITHM(broadcast_relay, BROADCAST, "relay")
ALGORITHM(reduce_twoshot, REDUCE, "twoshot")
VARIANT(reduce_oneshot_flag, REDUCE, "oneshot-flag")
VARIANT(reduce_oneshot, REDUCE, "oneshot")
VARIANT(reducescatter_oneshot_flag, REDUCESCATTER, "oneshot-flag")
VARIANT(reducescatter_oneshot, REDUCESCATTER, "oneshot")
VARIANT(allgather_direct_flag, ALLGATHER, "direct-flag")
VARIANT(allgather_direct, ALLGATHER, "direct")
VARIANT(gather_direct_flag, GATHER, "direct-flag")
VARIANT(gather_direct, GATHER, "direct")
VARIANT(scatter_direct_flag, SCATTER, "direct-flag")
VARIANT(scatter_direct, SCATTER, "direct")
VARIANT(broadcast_direct_flag, BROADCAST, "direct-flag")
VARIANT(broadcast_direct, BROADCAST, "direct")

/* From 4 MiB on, a host rank writes its output past the caches. */
static void try_long_outputs(struct rank *rank)
{
    struct trial trials[] = {
        {ncclInt64, ncclSum, .count = (1 << 19) + 6},
        {ncclInt64, ncclSum, (1 << 19) + 7, .kind = ALLTOALL, .misaligned = true},
    };
    run_trials(rank, trials, COUNT_OF(trials));
}

Test(host, long_outputs)
{
    force_algorithm(ALLREDUCE, "oneshot");
    run_job((struct job){&host_memory, .ranks = 2, .body = try_long_outputs});
    run_job((struct job){&host_memory, .ranks = 2, .hosts = "01", .body = try_long_outputs});
}

/* The calls that the model sends to different algorithms share slots and counters. */
static void try_mixed_calls(struct rank *rank)
{
    struct trial trials[48];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        uint64_t choice = scramble(i);
        trials[i] = (struct trial){
            .type = choice % 2 ? ncclFloat32 : ncclInt8,
            .kind = i % MESSAGE,
            .root = (int)(choice / 2 % rank->ranks),
            .count = 1 + choice / 8 % (4 << i % 12),
            .misaligned = choice >> 63,
        };
    }
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(mixed_calls)
{
    use_small_arena("3", "2K");
    run_job((struct job){memory, .ranks = 8, .body = try_mixed_calls});
}

/* NCCL defines no such form, but its benchmark times one. */
static void try_exchange_in_place(struct rank *rank)
{
    struct trial trials[] = {
        {ncclInt32, .count = 5, .kind = ALLTOALL, .in_place = true},
        {ncclInt32, .count = 3001, .kind = ALLTOALL, .in_place = true, .misaligned = true},
    };
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(exchange_in_place)
{
    use_small_arena("2", "4K");
    force_algorithm(ALLTOALL, "direct-flag");
    run_job((struct job){memory, .ranks = 3, .body = try_exchange_in_place});
    force_algorithm(ALLTOALL, "direct");
    run_job((struct job){memory, .ranks = 3, .body = try_exchange_in_place});
}

static void try_a_few(struct rank *rank)
{
    struct trial trials[] = {
        {ncclFloat16, ncclMax, .count = 700},
        {ncclInt32, ncclAvg, 1501, .misaligned = true},
        {ncclUint8, .count = 33, .kind = ALLTOALL},
    };
    run_trials(rank, trials, COUNT_OF(trials));

    /* Rank 0 has more queues than a warp has stewards. */
    struct trial messages[2 * MAX_TEST_RANKS];
    for (int i = 0; i < 2 * rank->ranks; i++)
        messages[i] = (struct trial){ncclUint8, .count = 900, .kind = MESSAGE,
                                     .root = i % 2 ? i / 2 : 0, .peer = i % 2 ? 0 : i / 2};
    run_grouped(rank, messages, 2 * (size_t)rank->ranks);
}

/* More ranks than one batch of loads, or one warp of signals, can serve. */
TestOnBoth(many_ranks)
{
    static const char *const pairs[][2] = {
        {"oneshot-flag", "direct-flag"}, {"twoshot-flag", "direct"}, {"twoshot", "direct"}};
    use_small_arena("1", "1K");
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        force_algorithm(ALLREDUCE, pairs[i][0]);
        force_algorithm(ALLTOALL, pairs[i][1]);
        run_job((struct job){memory, memory == &host_memory ? MAX_DOMAIN_RANKS : 35, .devices = 8,
                             .body = try_a_few});
    }
}

/* With the switch off, inputs are ones whose sum depends on the order, and the reference knows
 * nothing of counts, offsets or blocks. The counts span the one- and two-hop algorithms. */
static void try_reproducibly(struct rank *rank)
{
    require(!rank->comm->comm->model.multicast, "the switch may still sum");
    struct trial trials[] = {
        {ncclBfloat16, .count = 100},
        {ncclBfloat16, .count = 9001, .misaligned = true},
        {ncclFloat32, ncclAvg, 70001, .in_place = true},
        {ncclFloat32, .count = 3000, .kind = REDUCESCATTER},
    };
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(reproducible_sums)
{
    setenv("NCCL_TUTTI_REPRODUCIBLE", "on", 1);
    run_job((struct job){memory, .ranks = 8, .body = try_reproducibly});
    unsetenv("NCCL_TUTTI_REPRODUCIBLE");
    setenv("NCCL_ALGO", "allreduce:tree", 1);
    setenv("NCCL_PROTO", "Simple", 1);
    setenv("NCCL_MAX_NCHANNELS", "1", 1);
    run_job((struct job){memory, .ranks = 8, .body = try_reproducibly});
}
