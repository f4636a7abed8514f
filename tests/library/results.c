/* Every algorithm against the reference, for each number of ranks. */
#include "tests/support/trial.h"

#include "src/api/entry.h"

#include <criterion/criterion.h>

static bool exchanges(const struct rank *rank)
{
    return strstr(rank->job->argument, "direct");
}

/* Each type and operation, at an odd count that takes a few steps. */
static void try_all_types(const struct rank *rank)
{
    struct trial trials[ncclNumTypes * (PREMUL_SUM + 1)];
    size_t count = 0;
    for (ncclDataType_t type = 0; type < ncclNumTypes; type++) {
        for (ncclRedOp_t op = 0; op <= (exchanges(rank) ? 0 : PREMUL_SUM); op++, count++)
            trials[count] = (struct trial){
                .type = type,
                .op = exchanges(rank) ? EXCHANGE : op,
                .count = (2300 + 24 * count) / element_bytes(type) | 1,
                .in_place = !exchanges(rank) && (type + op) % 2,
                .misaligned = (type + op) % 3,
                .scalar_on_device = op == PREMUL_SUM && (type + rank->rank) % 2,
            };
    }
    run_trials(rank, trials, count);
}

/* Counts on both sides of a word, a vector, a part and a chunk, and one that laps every slot. */
static void try_all_lengths(const struct rank *rank)
{
    static const size_t counts[] = {1,  3,  4,   5,   7,   8,    9,    63,
                                    64, 65, 511, 512, 513, 1025, 6400, 7001};
    struct trial trials[2 * COUNT_OF(counts)];
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trials[i] = (struct trial){
            .type = exchanges(rank) ? ncclUint8 : ncclBfloat16,
            .op = exchanges(rank) ? EXCHANGE : ncclSum,
            .count = counts[i / 2],
            .in_place = !exchanges(rank) && i % 3 == 0,
            .misaligned = i % 2,
        };
    run_trials(rank, trials, COUNT_OF(trials));
}

/* A forced algorithm that quietly gave way to another would prove nothing. */
static void require_multicast_if_forced(const struct rank *rank)
{
    const struct comm *comm = rank->comm->comm;
    if (strcmp(rank->job->argument, "multicast") == 0 && rank->ranks > 1)
        require(comm->model.multicast == comm->profile.multicast, "multicast was not set up");
}

static void try_everything(struct rank *rank)
{
    require_multicast_if_forced(rank);
    try_all_types(rank);
    try_all_lengths(rank);
}

static void run_small(const struct memory *memory, const char *algorithm, int ranks)
{
    force_algorithm(algorithm);
    use_small_arena("2", "1K");
    run_job((struct job){memory, ranks, .processes = ranks == 2 || ranks == 7,
                         .body = try_everything, .argument = algorithm});
}

/* Chunks of full size, in which every thread has several vectors and every warp several tiles. */
static void try_large(struct rank *rank)
{
    ncclRedOp_t sum = exchanges(rank) ? EXCHANGE : ncclSum;
    struct trial trials[] = {
        {ncclFloat32, sum, 81920, .in_place = !exchanges(rank)},
        {ncclFloat16, sum, 90001, .misaligned = true},
        {ncclBfloat16, exchanges(rank) ? EXCHANGE : PREMUL_SUM, .count = 40008},
    };
    require_multicast_if_forced(rank);
    run_trials(rank, trials, COUNT_OF(trials));
}

static void run_large(const struct memory *memory, const char *algorithm)
{
    force_algorithm(algorithm);
    setenv("NCCL_MAX_CTAS", "2", 1);
    run_job((struct job){memory, .ranks = 3, .body = try_large, .argument = algorithm});
}

#define SMALL(name, algorithm, ranks)        \
    TestOnBoth(name##_on_##ranks)            \
    {                                        \
        run_small(memory, algorithm, ranks); \
    }

#define ALGORITHM(name, algorithm)    \
    SMALL(name, algorithm, 1)         \
    SMALL(name, algorithm, 2)         \
    SMALL(name, algorithm, 3)         \
    SMALL(name, algorithm, 4)         \
    SMALL(name, algorithm, 7)         \
    SMALL(name, algorithm, 8)         \
    TestOnBoth(name##_large)          \
    {                                 \
        run_large(memory, algorithm); \
    }

ALGORITHM(oneshot_flag, "oneshot-flag")
ALGORITHM(twoshot_flag, "twoshot-flag")
ALGORITHM(twoshot, "twoshot")
ALGORITHM(multicast, "multicast")
ALGORITHM(direct_flag, "direct-flag")
ALGORITHM(direct, "direct")

/* The calls that the model sends to different algorithms share slots and counters. */
static void try_mixed_calls(struct rank *rank)
{
    struct trial trials[48];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        uint64_t choice = scramble(i);
        trials[i] = (struct trial){
            .type = choice % 2 ? ncclFloat32 : ncclInt8,
            .op = choice / 2 % 3 ? ncclSum : EXCHANGE,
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
        {ncclInt32, EXCHANGE, 5, .in_place = true},
        {ncclInt32, EXCHANGE, 3001, .in_place = true, .misaligned = true},
    };
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(exchange_in_place)
{
    use_small_arena("2", "4K");
    force_algorithm("direct-flag");
    run_job((struct job){memory, .ranks = 3, .body = try_exchange_in_place});
    force_algorithm("direct");
    run_job((struct job){memory, .ranks = 3, .body = try_exchange_in_place});
}

static void try_a_few(struct rank *rank)
{
    struct trial trials[] = {
        {ncclFloat16, ncclMax, .count = 700},
        {ncclInt32, ncclAvg, 1501, .misaligned = true},
        {ncclUint8, EXCHANGE, .count = 33},
    };
    run_trials(rank, trials, COUNT_OF(trials));
}

/* More ranks than one batch of loads, or one warp of signals, can serve. */
TestOnBoth(many_ranks)
{
    static const char *const pairs[][2] = {
        {"oneshot-flag", "direct-flag"}, {"twoshot-flag", "direct"}, {"twoshot", "direct"}};
    use_small_arena("1", "1K");
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        force_algorithm(pairs[i][0]);
        force_algorithm(pairs[i][1]);
        run_job((struct job){memory, memory == &host_memory ? MAX_DOMAIN_RANKS : 35, .devices = 8,
                             .body = try_a_few});
    }
}
