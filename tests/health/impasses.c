/* Counts of 0 against others, and messages against collectives. Each kind has its innocent twin. */
#include "tests/health/ward.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { ODD_RANK = 2, LONG_MESSAGE = 900000 };

static const struct attempt sum = {ALLREDUCE, 64, ncclFloat, .op = ncclSum},
                            empty_sum = {ALLREDUCE, 0, ncclFloat, .op = ncclSum};
#define SUM "ncclAllReduce(count=64, float32, sum)"
#define EMPTY_SUM "ncclAllReduce(count=0, float32, sum)"

static struct attempt send_to(int peer, size_t bytes)
{
    return (struct attempt){MESSAGE, bytes, ncclInt8, .root = peer};
}

static struct attempt receive_from(int peer, size_t bytes)
{
    return (struct attempt){MESSAGE, bytes, ncclInt8, .root = peer, true};
}

/* The odd rank shares a domain with the others, and then has one of its own. */
static void run_near_and_far(const struct memory *memory, void (*body)(struct rank *rank),
                             const void *argument)
{
    use_small_arena("2", "16K");
    run_job((struct job){memory, .ranks = 3, .body = body, argument});
    run_job((struct job){memory, .ranks = 3, .body = body, argument, .hosts = "001"});
}

/* Empty calls that all make, or that one has made before an earlier call, have no bearing. */
static struct bed agree_for_a_while(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    if (rank->rank == 1 && !getenv("NCCL_TUTTI_MATCH_EMPTY_CALLS"))
        attempt(&bed, empty_sum);
    attempt(&bed, sum);
    attempt(&bed, (struct attempt){ALLGATHER, 0, .type = ncclInt8});
    if (rank->rank != 1)
        attempt(&bed, (struct attempt){MESSAGE, 5, ncclInt8, .root = ODD_RANK - rank->rank,
                                       .receives = rank->rank == 0});
    require_ok(settle(&bed));
    rank_meet(rank);
    return bed;
}

static void part(struct bed *bed)
{
    rank_meet(bed->rank);
    bed_release(bed);
}

static void leave_after_empty_call(struct rank *rank)
{
    bool destroys = *(const bool *)rank->job->argument;
    struct bed bed = agree_for_a_while(rank);
    if (rank->rank == ODD_RANK) {
        attempt(&bed, empty_sum);
        require_ok(destroys ? ncclCommDestroy(rank->comm) : ncclCommFinalize(rank->comm));
        rank->comm = destroys ? NULL : rank->comm;
    }
    rank_meet(rank);
    if (rank->rank != ODD_RANK) {
        attempt(&bed, sum);
        require_failure(&bed, ncclInvalidUsage, "collective number 2:", "rank 2 (", SUM, EMPTY_SUM);
    }
    part(&bed);
}

TestOnBoth(counts_differ_and_the_rank_with_0_finalizes)
{
    run_near_and_far(memory, leave_after_empty_call, &(bool){false});
}

TestOnBoth(counts_differ_and_the_rank_with_0_destroys)
{
    run_near_and_far(memory, leave_after_empty_call, &(bool){true});
}

struct sequel {
    struct attempt call; /* the odd rank's next, unless its count is 0 */
    const char *text;
};

static void go_on_after_empty_call(struct rank *rank)
{
    const struct sequel *sequel = rank->job->argument;
    struct bed bed = agree_for_a_while(rank);
    attempt(&bed, rank->rank == ODD_RANK ? empty_sum : sum);
    if (rank->rank == ODD_RANK && sequel->call.count > 0)
        attempt(&bed, sequel->call);
    require_failure(&bed, ncclInvalidUsage, SUM, sequel->text);
    part(&bed);
}

TestOnBoth(counts_differ_and_the_rank_with_0_makes_another_call)
{
    run_near_and_far(memory, go_on_after_empty_call,
                     &(struct sequel){{ALLGATHER, 3, .type = ncclInt8},
                                      EMPTY_SUM " and then ncclAllGather(count=3,"});
    run_near_and_far(memory, go_on_after_empty_call,
                     &(struct sequel){receive_from(1, 3), EMPTY_SUM " and then ncclRecv(count=3,"});
}

TestOnBoth(counts_differ_whatever_follows_if_empty_calls_must_match)
{
    setenv("NCCL_TUTTI_MATCH_EMPTY_CALLS", "1", 1);
    run_near_and_far(memory, go_on_after_empty_call, &(struct sequel){.text = EMPTY_SUM});
    run_near_and_far(memory, go_on_after_empty_call,
                     &(struct sequel){sum, EMPTY_SUM " and then " SUM});
}

static void catch_up_after_empty_call(struct rank *rank)
{
    struct bed bed = agree_for_a_while(rank);
    if (rank->rank == ODD_RANK) {
        attempt(&bed, empty_sum);
        await_warnings("Ranks differ", 2);
        require(seconds_now() < bed.since + 5 + 1.5, "the warnings came late");
    }
    run_trials(rank, &(struct trial){ncclFloat, ncclSum, .count = 64}, 1);
    part(&bed);
}

Test(host, an_empty_call_of_one_rank_earns_a_warning_and_does_no_harm)
{
    warn_after_seconds("60");
    run_job((struct job){&host_memory, .ranks = 3, .body = catch_up_after_empty_call});
    cr_expect_eq(count_warnings(" WARN ", ""), 2);
    cr_expect_eq(count_warnings(SUM ", but rank 2", EMPTY_SUM), 2);
    remove_log();
}

static void pass_message_against_sum(struct rank *rank)
{
    const struct sequel *sequel = rank->job->argument;
    struct bed bed = agree_for_a_while(rank);
    attempt(&bed, rank->rank == ODD_RANK ? sequel->call : sum);
    /* On a GPU the other half is enqueued, but behind the collective. */
    if (rank->rank == 0)
        attempt(&bed, (struct attempt){MESSAGE, sequel->call.count, ncclInt8, .root = ODD_RANK,
                                       !sequel->call.receives});
    require_failure(&bed, ncclInvalidUsage, "wait for each other", sequel->text, "rank 0 (", SUM);
    part(&bed);
}

TestOnBoth(a_receive_differs_from_a_collective)
{
    run_near_and_far(memory, pass_message_against_sum,
                     &(struct sequel){receive_from(0, 5), "ncclRecv(count=5, int8, peer=0)"});
}

TestOnBoth(a_long_send_differs_from_a_collective)
{
    run_near_and_far(memory, pass_message_against_sum,
                     &(struct sequel){send_to(0, LONG_MESSAGE), "ncclSend(count=900000, int8"});
}

/* Rank 0 waits in a collective and the odd rank for its message, but only as rank 1 is late. */
static void wait_behind_a_late_rank(struct rank *rank)
{
    struct bed bed = agree_for_a_while(rank);
    if (rank->rank == 1)
        pause_for(3);
    attempt(&bed, (struct attempt){REDUCE, 4, ncclInt8, ncclSum, .root = 0});
    if (rank->rank != 1)
        attempt(&bed, rank->rank == 0 ? send_to(ODD_RANK, 5) : receive_from(0, 5));
    require_ok(settle(&bed));
    part(&bed);
}

Test(host, a_receive_may_wait_for_a_rank_that_is_in_an_earlier_collective)
{
    run_job(
        (struct job){&host_memory, .ranks = 3, .body = wait_behind_a_late_rank, .hosts = "012"});
}
