/* Collectives and messages between domains, against the reference. NCCL_NET picks the transport. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <sys/resource.h>

/* A test that quietly ran in one domain, or on another schedule, would prove nothing. */
static void require_domains(const struct rank *rank, uint32_t domains)
{
    const struct model *model = &rank->comm->comm->model;
    require(model->cluster.domains == domains, "there are %u domains", model->cluster.domains);
    require(!getenv("NCCL_TUTTI_RAIL_ALGO") || model->forced_schedule, "no schedule was forced");
}

static uint32_t hosts_of(const struct job *job)
{
    char last = '0';
    for (const char *host = job->hosts; *host; host++)
        last = (char)larger(last, *host);
    return last - '0' + 1;
}

/* Each collective with less than a rail's worth, with a few chunks, and lapping every buffer. */
static void try_every_collective(struct rank *rank)
{
    static const size_t bytes[] = {8, 1000, 30000};
    struct trial trials[MESSAGE * COUNT_OF(bytes)];
    require_domains(rank, hosts_of(rank->job));
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        enum kind kind = i % MESSAGE;
        uint64_t dice = scramble(i + *(const uint64_t *)rank->job->argument);
        ncclDataType_t type = dice % ncclNumTypes;
        bool has_blocks = kind != ALLREDUCE && kind != REDUCE && kind != BROADCAST;
        trials[i] = (struct trial){
            type,
            kind_reduces(kind) ? (dice >> 8) % (PREMUL_SUM + 1) : ncclSum,
            1 + (bytes[i / MESSAGE] >> 2 * has_blocks) / element_bytes(type),
            .kind = kind,
            .root = (int)((dice >> 16) % rank->ranks),
            .in_place = dice >> 32 & 1,
            .misaligned = dice >> 33 & 1,
        };
    }
    run_trials(rank, trials, COUNT_OF(trials));
}

static void run_across(const struct memory *memory, const char *hosts, void (*body)(struct rank *))
{
    static uint64_t seed;
    seed += 1000;
    run_job((struct job){memory, (int)strlen(hosts), .hosts = hosts, .body = body,
                         .argument = &seed, .name = getenv("NCCL_TUTTI_RAIL_ALGO")});
}

/* Those that a collective cannot follow leave it to the model. */
static void run_every_schedule(const struct memory *memory, const char *hosts)
{
    use_small_arena("2", "1K");
    setenv("NCCL_TUTTI_REPRODUCIBLE", "1", 1);
    run_across(memory, hosts, try_every_collective);
    unsetenv("NCCL_TUTTI_REPRODUCIBLE");
    for (const char *const *name = (const char *const[]){"butterfly", "tree", "ring", NULL}; *name;
         name++) {
        setenv("NCCL_TUTTI_RAIL_ALGO", *name, 1);
        run_across(memory, hosts, try_every_collective);
    }
}

#define LAYOUT(name, hosts)                \
    TestOnBoth(across_##name)              \
    {                                      \
        run_every_schedule(memory, hosts); \
    }

LAYOUT(2_by_4, "00001111")
LAYOUT(3_by_2, "001122")
LAYOUT(4_and_2, "000011")
LAYOUT(interleaved_and_unequal, "0120100")
LAYOUT(6_alone, "012345")

static void try_both_shapes(struct rank *rank)
{
    struct trial trials[] = {{ncclInt32, ncclSum, .count = 6000},
                             {ncclUint8, .count = 3000, .kind = ALLTOALL},
                             {ncclInt32, ncclSum, .count = 100}};
    run_trials(rank, trials, COUNT_OF(trials));
}

/* With three domains, lane 1 has so little to do that a rank can end before its neighbour has read
 * its first step. */
static void outrun_a_neighbour(struct rank *rank)
{
    struct trial trials[] = {{ncclUint8, .count = 8, .kind = ALLTOALL},
                             {ncclUint8, .count = 8, .kind = ALLTOALL}};
    run_trials(rank, trials, COUNT_OF(trials));
}

/* Short ones, for the mutants. */
TestOnBoth(across_a_short_lane)
{
    use_small_arena("2", "2K");
    setenv("NCCL_MIN_CTAS", "2", 1);
    run_across(memory, "001122", outrun_a_neighbour);
}

TestOnBoth(across_2_by_2)
{
    use_small_arena("1", "2K");
    run_across(memory, "0011", try_both_shapes);
}

static void try_every_reduction(struct rank *rank)
{
    struct trial trials[ncclNumTypes * (PREMUL_SUM + 1)];
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trials[i] = (struct trial){i % ncclNumTypes, i / ncclNumTypes, 301, .in_place = i % 5 == 0,
                                   .misaligned = i % 7 < 3};
    run_trials(rank, trials, COUNT_OF(trials));
}

/* In reproducible mode the inputs are any, and the bits must be those of a single domain. */
TestOnBoth(across_every_reduction)
{
    use_small_arena("1", "1K");
    setenv("NCCL_TUTTI_REPRODUCIBLE", "1", 1);
    run_across(memory, "00112", try_every_reduction);
    unsetenv("NCCL_TUTTI_REPRODUCIBLE");
    setenv("NCCL_TUTTI_RAIL_ALGO", "ring", 1);
    run_across(memory, "00112", try_every_reduction);
    setenv("NCCL_TUTTI_RAIL_ALGO", "butterfly", 1);
    run_across(memory, "01234", try_every_reduction);
}

/* Inputs whose sum rounds differently in each order. */
static void compare_bits(struct rank *rank)
{
    enum { COUNT = 3000 };
    uint16_t own[COUNT], all[8 * COUNT];
    for (size_t i = 0; i < COUNT; i++)
        own[i] = random_element(ncclBfloat16, i * rank->ranks + rank->rank, false);
    char *buffer = rank->memory->allocate(sizeof all), *block = buffer + rank->rank * sizeof own;
    rank->memory->write(block, own, sizeof own, rank->stream);
    require_ok(ncclAllReduce(block, block, COUNT, ncclBfloat16, ncclSum, rank->comm, rank->stream));
    require_ok(ncclAllGather(block, buffer, COUNT, ncclBfloat16, rank->comm, rank->stream));
    rank->memory->read(all, buffer, rank->ranks * sizeof own, rank->stream);
    for (int other = 1; other < rank->ranks; other++)
        require(memcmp(all, all + other * COUNT, sizeof own) == 0, "rank %d differs", other);
    rank->memory->release(buffer);
}

TestOnBoth(across_all_ranks_get_the_same_bits)
{
    use_small_arena("2", "2K");
    setenv("NCCL_TUTTI_RAIL_ALGO", "butterfly", 1);
    run_across(memory, "001234", compare_bits);
}

static void try_large(struct rank *rank)
{
    struct trial trials[] = {{ncclFloat32, ncclSum, 300000, .in_place = true},
                             {ncclUint8, .count = 150001, .kind = ALLTOALL},
                             {ncclInt32, .count = 200000, .kind = MESSAGE, .root = 3, .peer = 0}};
    require_domains(rank, 2);
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(across_with_default_buffers)
{
    run_across(memory, "0011", try_large);
}

/* All pairs at once, beside a collective: empty, small enough for cells, and many slots long. */
static void try_all_pairs(struct rank *rank)
{
    static const size_t counts[] = {0, 20, 9001};
    struct trial trials[1 + 2 * 6 * 6] = {{ncclInt32, ncclSum, .count = 500}};
    for (int i = 1; i <= 2 * rank->ranks * rank->ranks; i++)
        trials[i] = (struct trial){ncclUint8,
                                   .count = counts[scramble(i) % COUNT_OF(counts)],
                                   .kind = MESSAGE,
                                   .root = i % rank->ranks,
                                   .peer = i / rank->ranks % rank->ranks,
                                   .misaligned = i % 2};
    run_grouped(rank, trials, 1 + 2 * (size_t)rank->ranks * rank->ranks);
}

TestOnBoth(across_messages_between_all_pairs)
{
    use_small_arena("2", "1K");
    run_across(memory, "010120", try_all_pairs);
}

static struct trial message(int from, int to, size_t bytes)
{
    return (struct trial){ncclUint8, .count = bytes, .kind = MESSAGE, .root = from, .peer = to};
}

/* Rank 1 is late for both of rank 0's queues with it, until rank 0's other queues have ended. */
static void wait_for_a_late_peer(struct rank *rank)
{
    enum { LONG = 20000 };
    struct trial late[] = {message(0, 1, LONG), message(1, 0, LONG), message(0, 2, LONG),
                           message(2, 0, LONG)};
    struct trial go = message(2, 1, 1);
    if (rank->rank == 1)
        run_trials(rank, &go, 1);
    run_grouped(rank, late, COUNT_OF(late));
    if (rank->rank == 2)
        run_trials(rank, &go, 1);
}

TestOnBoth(across_a_late_peer_holds_up_no_other)
{
    use_small_arena("1", "1K");
    run_across(memory, "012", wait_for_a_late_peer);
}

/* Both send before they receive. Then more are sent than the cells hold, while a collective needs
 * cells too. */
static void send_unasked(struct rank *rank)
{
    struct trial crossing[] = {message(rank->rank, !rank->rank, 100),
                               message(!rank->rank, rank->rank, 100)};
    for (size_t i = 0; i < COUNT_OF(crossing); i++)
        run_trials(rank, &crossing[i], 1);

    struct trial unheard[16], sum = {ncclInt32, ncclSum, .count = 10};
    for (size_t i = 0; i < COUNT_OF(unheard); i++)
        unheard[i] = message(0, 1, i < 15 ? 16 << 10 : 8 << 10);
    if (rank->rank == 0)
        run_trials(rank, unheard, COUNT_OF(unheard));
    for (int i = 0; i < 4; i++)
        run_trials(rank, &sum, 1);
    if (rank->rank == 1)
        run_trials(rank, unheard, COUNT_OF(unheard));
}

TestOnBoth(across_small_messages_need_no_receiver)
{
    run_across(memory, "01", send_unasked);
}

static void try_a_few(struct rank *rank)
{
    struct trial trials[] = {{ncclFloat32, ncclSum, .count = 10},
                             {ncclInt32, ncclAvg, 20001, .misaligned = true},
                             {ncclUint8, .count = 33, .kind = ALLTOALL}};
    require_domains(rank, *(const uint32_t *)rank->job->argument);
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(across_a_forbidden_path_is_never_taken)
{
    const uint32_t domains = 3;
    struct job job = {memory, domains, .body = try_a_few, .argument = &domains};
    skip_below_gpus(memory, domains); /* ranks of one GPU need no path */
    use_small_arena("2", "8K");
    setenv("NCCL_SHM_DISABLE", "1", 1);
    setenv("NCCL_P2P_DISABLE", "1", 1);
    run_job(job);
    if (memory == &host_memory)
        return;
    unsetenv("NCCL_P2P_DISABLE");
    setenv("NCCL_P2P_LEVEL", "LOC", 1);
    run_job(job);
}

/* Rank 0 has more queues than one launch has ports for. */
static void try_many_queues(struct rank *rank)
{
    struct trial messages[2 * MAX_TEST_RANKS];
    for (int i = 0; i < 2 * rank->ranks; i++)
        messages[i] = i % 2 ? message(i / 2, 0, 900) : message(0, i / 2, 900);
    try_a_few(rank);
    run_grouped(rank, messages, 2 * (size_t)rank->ranks);
}

Test(crowd, across_256_processes_with_1024_descriptors)
{
    const uint32_t domains = 4;
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    run_job((struct job){&host_memory, 256, .processes = true, .body = try_many_queues,
                         .argument = &domains});
}

#ifdef TUTTI_HAVE_CUDA

static void replay_every_call(struct rank *rank)
{
    struct trial trials[KINDS], eager = {ncclInt32, ncclSum, .count = 700};
    for (enum kind kind = 0; kind < KINDS; kind++) {
        trials[kind] = (struct trial){ncclFloat16, .count = 1100, .kind = kind,
                                      .root = (int)kind % rank->ranks, .peer = rank->ranks - 1};
        trial_prepare(rank, &trials[kind]);
    }
    size_t nodes;
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    for (enum kind kind = 0; kind < KINDS; kind++)
        trial_issue(rank, &trials[kind]);
    CUgraphExec replay = end_capture(rank->stream, &nodes);

    for (uint64_t round = 1; round <= 3; round++) {
        for (enum kind kind = 0; kind < KINDS; kind++) {
            trials[kind].seed = round;
            trial_fill(rank, &trials[kind]);
        }
        DRIVER(cuGraphLaunch, replay, rank->stream);
        for (enum kind kind = 0; kind < KINDS; kind++)
            trial_check(rank, &trials[kind]);
        if (round == 2)
            run_trials(rank, &eager, 1);
    }
    DRIVER(cuGraphExecDestroy, replay);
    for (enum kind kind = 0; kind < KINDS; kind++)
        trial_release(rank, &trials[kind]);
}

/* With no time to spin, each replay finds the proxy napping. */
Test(gpu, across_graphs_replay)
{
    use_small_arena("2", "1K");
    setenv("NCCL_TUTTI_PROXY_SPIN", "0", 1);
    run_across(&gpu_memory, "00001111", replay_every_call);
    run_across(&gpu_memory, "001122", replay_every_call);
    run_across(&gpu_memory, "000011", replay_every_call);
}

/* For the machine nvl72, on which DOMAINS says how many the ranks should make. */
Test(rack, all_72_gpus)
{
    char hosts[73] = "";
    const char *expected = getenv("DOMAINS");
    const uint32_t domains = expected ? strtoul(expected, NULL, 0) : 1;
    for (size_t rank = 0; rank < sizeof hosts - 1; rank++)
        hosts[rank] = (char)('0' + rank / 4);
    use_small_arena("1", "16K");
    run_job((struct job){&gpu_memory, 72, .hosts = hosts, .body = try_a_few, .argument = &domains});
}

#endif
