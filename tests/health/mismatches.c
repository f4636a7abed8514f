/* Ranks that make different calls. */
#include "tests/health/ward.h"

#include <criterion/criterion.h>

enum { ODD_RANK = 2, AGREED_CALLS = 3 };

struct mismatch {
    struct attempt usual, odd;
    const char *usual_text, *odd_text;
};

static void agree_for_a_while(struct bed *bed)
{
    for (int i = 0; i < AGREED_CALLS; i++)
        attempt(bed, (struct attempt){ALLREDUCE, 1, ncclInt8, .op = ncclSum});
    require_ok(settle(bed));
    rank_meet(bed->rank);
}

static void differ(struct rank *rank)
{
    const struct mismatch *mismatch = rank->job->argument;
    struct bed bed = bed_make(rank);
    agree_for_a_while(&bed);
    struct attempt call = rank->rank == ODD_RANK ? mismatch->odd : mismatch->usual;
    attempt(&bed, call);
    /* Between domains, a call that needs nothing of the odd rank's can end before the news comes.
     */
    if (!rank->job->hosts || call.kind == ALLREDUCE)
        require(settle(&bed) != ncclSuccess, "rank %d's call has succeeded", rank->rank);
    require_failure(&bed, ncclInvalidUsage, "collective number 4:", "rank 2 ", mismatch->usual_text,
                    mismatch->odd_text);
    rank_meet(rank);
    bed_release(&bed);
}

static void run_on(const struct memory *memory, const char *hosts, void (*body)(struct rank *rank),
                   const void *argument)
{
    use_small_arena("2", "16K");
    run_job((struct job){memory, .ranks = 3, .body = body, argument, .hosts = hosts});
}

#define DIFFER(what, ...)                                               \
    TestOnBoth(calls_differ_in_##what)                                  \
    {                                                                   \
        run_on(memory, NULL, differ, &(struct mismatch){__VA_ARGS__});  \
    }                                                                   \
    TestOnBoth(calls_on_two_hosts_differ_in_##what)                     \
    {                                                                   \
        run_on(memory, "011", differ, &(struct mismatch){__VA_ARGS__}); \
    }

/* clang-format off */
DIFFER(count, {ALLREDUCE, 40960, ncclFloat, .op = ncclSum}, {ALLREDUCE, 40958, ncclFloat, .op = ncclSum},
       "ncclAllReduce(count=40960, float32, sum)", "ncclAllReduce(count=40958, float32, sum)")
DIFFER(algorithm, {ALLREDUCE, 100000, ncclFloat, .op = ncclSum}, {ALLREDUCE, 4, ncclFloat, .op = ncclSum},
       "count=100000,", "count=4,")
DIFFER(type, {ALLGATHER, 64, .type = ncclFloat}, {ALLGATHER, 64, .type = ncclInt32},
       "ncclAllGather(count=64, float32)", "ncclAllGather(count=64, int32)")
DIFFER(reduction, {ALLREDUCE, 64, ncclInt32, .op = ncclSum}, {ALLREDUCE, 64, ncclInt32, .op = ncclMin},
       "int32, sum)", "int32, min)")
DIFFER(root, {REDUCE, 64, ncclFloat, ncclSum, .root = 0}, {REDUCE, 64, ncclFloat, ncclSum, .root = 1},
       "sum, root=0)", "sum, root=1)")
DIFFER(operation, {ALLTOALL, 64, .type = ncclFloat}, {ALLGATHER, 64, .type = ncclFloat},
       "ncclAlltoAll(", "ncclAllGather(")
/* clang-format on */

/* Here whole domains disagree, so only the network can show it. */
TestOnBoth(hosts_differ_in_their_calls)
{
    static const struct mismatch mismatches[] = {
        {{ALLREDUCE, 64, ncclInt32, .op = ncclSum},
         {ALLREDUCE, 64, ncclInt32, .op = ncclMax},
         "sum)",
         "max)"},
        {{ALLREDUCE, 9, ncclInt8, .op = ncclSum},
         {ALLREDUCE, 900000, ncclInt8, .op = ncclSum},
         "count=9,",
         "count=900000,"},
        /* All send and none receives, so every call ends. */
        {{BROADCAST, 64, ncclInt8, .root = 0},
         {BROADCAST, 64, ncclInt8, .root = ODD_RANK},
         "root=0)",
         "root=2)"},
    };
    for (size_t i = 0; i < sizeof mismatches / sizeof *mismatches; i++)
        run_on(memory, "001", differ, &mismatches[i]);
}

/* Both send in the first call. What rank 2 then receives looks like its next call's data. */
static void fall_one_call_behind(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    attempt(&bed, (struct attempt){BROADCAST, 64, ncclInt8, .root = rank->rank / 2 * ODD_RANK});
    attempt(&bed, (struct attempt){BROADCAST, 64, ncclInt8, .root = 0});
    require(rank->rank != ODD_RANK || settle(&bed) != ncclSuccess, "it took the earlier data");
    require_failure(&bed, ncclInvalidUsage, "collective number 1:", "root=0)", "root=2)");
    rank_meet(rank);
    bed_release(&bed);
}

TestOnBoth(data_of_a_call_that_differed_is_not_taken_for_a_later_one)
{
    run_on(memory, "001", fall_one_call_behind, NULL);
}

static void differ_in_a_group(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    require_ok(ncclGroupStart());
    for (size_t i = 0; i < 5; i++)
        require_ok(ncclAllReduce(bed.send, bed.recv + 64 * i,
                                 i == 3 && rank->rank == ODD_RANK ? 2 : 1, ncclInt8, ncclSum,
                                 rank->comm, rank->stream));
    bed.written_bytes = 5 * 64;
    ncclGroupEnd();
    require_failure(&bed, ncclInvalidUsage, "count=1, int8, sum) as 4 of a group of 5",
                    "count=2, int8, sum) as 4 of a group of 5");
    rank_meet(rank);
    bed_release(&bed);
}

TestOnBoth(groups_differ_in_one_call)
{
    run_on(memory, NULL, differ_in_a_group, NULL);
}

struct lengths {
    size_t sent, received;
    const char *sent_text, *received_text;
};

static void pass_odd_message(struct rank *rank)
{
    const struct lengths *lengths = rank->job->argument;
    struct bed bed = bed_make(rank);
    if (rank->rank == ODD_RANK)
        attempt(&bed, (struct attempt){MESSAGE, lengths->sent, ncclInt8, .root = 0});
    if (rank->rank == 0) {
        attempt(&bed,
                (struct attempt){MESSAGE, lengths->received, ncclInt8, .root = ODD_RANK, true});
        require(settle(&bed) != ncclSuccess, "the receive has succeeded");
    }
    require_failure(&bed, ncclInvalidUsage, "Rank 2 (", lengths->sent_text, lengths->received_text);
    rank_meet(rank);
    bed_release(&bed);
}

#define LENGTHS(sent, received) \
    {sent, received, "ncclSend with " #sent " bytes", "ncclRecv for it with " #received " b"}

static void pass_odd_messages(const struct memory *memory, const char *hosts)
{
    static const struct lengths cases[] = {LENGTHS(101, 100), LENGTHS(0, 1), LENGTHS(500000, 10),
                                           LENGTHS(10, 500000), LENGTHS(499999, 500000)};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        run_on(memory, hosts, pass_odd_message, &cases[i]);
}

TestOnBoth(a_send_and_its_receive_differ)
{
    pass_odd_messages(memory, NULL);
}

TestOnBoth(a_send_and_its_receive_differ_between_hosts)
{
    pass_odd_messages(memory, "001");
}

#ifdef TUTTI_HAVE_CUDA
/* All ranks capture alike, so only the kernels can tell. */
static void replay_different_graphs(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    CUgraphExec graphs[2];
    for (size_t i = 0; i < 2; i++) {
        DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        attempt(&bed, (struct attempt){ALLREDUCE, 31 + i, ncclHalf, .op = ncclSum});
        graphs[i] = end_capture(rank->stream, &(size_t){0});
    }
    DRIVER(cuGraphLaunch, graphs[1], rank->stream);
    DRIVER(cuGraphLaunch, graphs[rank->rank == ODD_RANK], rank->stream);
    require_failure(&bed, ncclInvalidUsage, "collective number 2:", "count=31,", "count=32,");
    rank_meet(rank);
    for (size_t i = 0; i < 2; i++)
        DRIVER(cuGraphExecDestroy, graphs[i]);
    bed_release(&bed);
}

Test(gpu, ranks_replay_different_graphs)
{
    run_on(&gpu_memory, NULL, replay_different_graphs, NULL);
}
#endif
