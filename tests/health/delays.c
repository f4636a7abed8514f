/* Ranks that are slow or stopped, and calls that wait for each other. */
#include "tests/health/ward.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const struct attempt small_sum = {ALLREDUCE, 16, ncclFloat, .op = ncclSum};

static pid_t *laggard;

static void *wake_laggard(void *argument)
{
    (void)argument;
    await_warnings("has waited", 1);
    kill(*laggard, SIGCONT);
    return NULL;
}

static void stop_for_a_while(struct rank *rank)
{
    struct trial trial = {ncclInt32, ncclSum, .count = 16};
    pthread_t waker;
    if (rank->rank == 1)
        *laggard = getpid();
    rank_meet(rank);
    if (rank->rank == 1)
        raise(SIGSTOP);
    else
        pthread_create(&waker, NULL, wake_laggard, NULL);
    run_trials(rank, &trial, 1);
    if (rank->rank == 0)
        pthread_join(waker, NULL);
}

TestOnBoth(a_stopped_rank_is_named_once_and_not_taken_for_dead)
{
    laggard = share_with_children(sizeof *laggard);
    warn_after_seconds("2");
    run_job((struct job){memory, .ranks = 2, .processes = true, .body = stop_for_a_while});
    cr_expect_eq(count_warnings(" WARN ", ""), 1);
    cr_expect_eq(
        count_warnings("in ncclAllReduce(count=16, int32, sum). Rank 1 (process", "may be stopped"),
        1);
    remove_log();
}

/* Rank 0 waits for rank 1, which waits for rank 2, on another host. */
static void wait_in_a_chain(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    attempt(&bed, small_sum);
    if (rank->rank == 2)
        attempt(&bed, (struct attempt){ALLGATHER, 0, .type = ncclInt8});
    if (rank->rank == 2)
        await_warnings("has waited", 2);
    else
        attempt(&bed, (struct attempt){MESSAGE, 5, ncclInt8, .root = rank->rank + 1, true});
    if (rank->rank > 0)
        attempt(&bed, (struct attempt){MESSAGE, 5, ncclInt8, .root = rank->rank - 1});
    require_ok(settle(&bed));
    bed_release(&bed);
}

Test(host, a_warning_names_the_rank_that_all_are_waiting_for)
{
    warn_after_seconds("3");
    run_job((struct job){&host_memory, .ranks = 3, .body = wait_in_a_chain, .hosts = "001"});
    cr_expect_eq(count_warnings(" WARN ", ""), 2);
    cr_expect_eq(count_warnings("Rank 1 of", "latest call was number 2, ncclAllGather(count=0,"),
                 1);
    cr_expect_eq(count_warnings("waits for rank 2, in ncclRecv", "In the end, rank 2 (process"), 1);
    remove_log();
}

static void both_receive(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    attempt(&bed, (struct attempt){MESSAGE, 5, ncclInt8, .root = 1 - rank->rank, true});
    require_failure(&bed, ncclTimeout, "NCCL_TUTTI_TIMEOUT", "ncclRecv(count=5, int8, peer=0)",
                    "ncclRecv(count=5, int8, peer=1)");
    rank_meet(rank);
    bed_release(&bed);
}

TestOnBoth(the_deadline_ends_a_cycle_of_messages)
{
    setenv("NCCL_TUTTI_TIMEOUT", "3", 1);
    run_job((struct job){memory, .ranks = 2, .processes = true, .body = both_receive});
}

static void use_two_in_different_orders(struct rank *rank)
{
    struct rank other = *rank;
    require_ok(ncclCommSplit(rank->comm, 0, rank->rank, &other.comm, NULL));
    struct bed bed = bed_make(rank->rank == 0 ? rank : &other);
    attempt(&bed, small_sum);
    require_failure(&bed, ncclTimeout,
                    rank->rank == 0 ? "waits for rank 0 of communicator "
                                    : "waits for rank 1 of communicator ");
    rank_meet(rank);
    bed_release(&bed);
    require_ok(ncclCommDestroy(other.comm));
}

Test(host, the_deadline_ends_a_cycle_of_communicators)
{
    setenv("NCCL_TUTTI_TIMEOUT", "3", 1);
    run_job((struct job){&host_memory, .ranks = 2, .processes = true,
                         .body = use_two_in_different_orders});
}

/* No single wait is long, however long they take together. */
static void dawdle(struct rank *rank)
{
    struct bed bed = bed_make(rank);
    for (int i = 0; i < 10; i++) {
        if (rank->rank == 1)
            pause_for(0.4);
        attempt(&bed, small_sum);
        require_ok(settle(&bed));
    }
    bed_release(&bed);
}

Test(host, the_deadline_is_for_one_wait)
{
    setenv("NCCL_TUTTI_TIMEOUT", "3", 1);
    run_job((struct job){&host_memory, .ranks = 2, .body = dawdle});
}
