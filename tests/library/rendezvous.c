/* An init that cannot succeed fails on every rank, with the first cause. */
#include "tests/support/trial.h"

#include "src/bootstrap/wire.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

static void run_ranks(int ranks, void (*body)(struct rank *rank))
{
    run_job(
        (struct job){&host_memory, ranks, .processes = true, .joins_itself = true, .body = body});
}

static void differ_in_a_setting(struct rank *rank)
{
    if (rank->rank == 2)
        force_algorithm(ALLREDUCE, "twoshot");
    require_result(rank_join(rank, NULL), ncclInvalidUsage,
                   "NCCL_TUTTI_ALLREDUCE_ALGO is auto on rank 0 but twoshot on rank 2");
    require(!rank->comm, "a failed init left a handle");
}

/* What they say of other communicators does not matter. */
static void differ_in_a_range(struct rank *rank)
{
    force_algorithm(ALLREDUCE, rank->rank == 0   ? "3 cpus: oneshot to 1K"
                               : rank->rank == 1 ? "oneshot to 1024; 3 gpus: twoshot"
                                                 : "3 cpus: oneshot to 2K");
    require_result(rank_join(rank, NULL), ncclInvalidUsage,
                   "is oneshot to 1K on rank 0 but oneshot to 2K on rank 2");
}

Test(host, settings_must_agree)
{
    run_ranks(3, differ_in_a_setting);
    run_ranks(3, differ_in_a_range);
}

/* The others arrive only after rank 1 has failed. */
static void fail_on_one_rank(struct rank *rank)
{
    if (rank->rank == 1) {
        setenv("NCCL_MAX_CTAS", "many", 1);
        require_result(rank_join(rank, NULL), ncclInvalidArgument, "NCCL_MAX_CTAS is \"many\"");
    }
    rank_meet(rank);
    if (rank->rank != 1)
        require_result(rank_join(rank, NULL), ncclRemoteError,
                       "Rank 1 failed to initialise: NCCL_MAX_CTAS is \"many\"");
}

Test(host, late_ranks_learn_the_first_cause)
{
    run_ranks(3, fail_on_one_rank);
}

static void claim_one_rank(struct rank *rank)
{
    rank->rank = 0;
    require_result(rank_join(rank, NULL), ncclInvalidUsage, "Two callers claim rank 0");
}

Test(host, ranks_must_differ)
{
    run_ranks(2, claim_one_rank);
}

static void miscount(struct rank *rank)
{
    rank->ranks += rank->rank;
    require_result(rank_join(rank, NULL), ncclInvalidUsage, "Give all ranks the same count");
}

Test(host, rank_counts_must_agree)
{
    run_ranks(2, miscount);
}

static void wait_for_absent_ranks(struct rank *rank)
{
    rank->rank = 1;
    rank->ranks = 4;
    require_result(rank_join(rank, NULL), ncclTimeout, "Missing ranks: 0, 2, 3.");
}

Test(host, timeout_lists_the_missing_ranks)
{
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "1", 1);
    run_ranks(1, wait_for_absent_ranks);
}

static struct ticket ticket_of(const struct rank *rank)
{
    struct ticket ticket;
    memcpy(&ticket, &rank->id, sizeof ticket);
    return ticket;
}

/* Connects to this test's own rendezvous, on loopback. */
static int call_root(const struct rank *rank, const void *words, size_t bytes)
{
    union address root = ticket_of(rank).root;
    int connection = socket(root.any.sa_family, SOCK_STREAM, 0);
    require(connection >= 0 && connect(connection, &root.any, sizeof root) == 0 &&
                write(connection, words, bytes) == (ssize_t)bytes,
            "cannot reach the rendezvous");
    return connection;
}

static void join_among_strangers(struct rank *rank)
{
    static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n";
    struct hello other_job = {.rank = rank->rank, .ranks = rank->ranks};
    close(call_root(rank, "", 0));
    int lingering[] = {call_root(rank, "", 0), call_root(rank, "abc", 3),
                       call_root(rank, request, sizeof request),
                       call_root(rank, &other_job, sizeof other_job)};
    rank_meet(rank);
    require_ok(rank_join(rank, NULL));
    run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 5}, 1);
    for (size_t i = 0; i < COUNT_OF(lingering); i++)
        close(lingering[i]);
}

Test(host, strangers_hold_nobody_up)
{
    run_ranks(2, join_among_strangers);
}

static void vanish_after_hello(struct rank *rank)
{
    struct hello hello = {ticket_of(rank).token, .rank = 1, .ranks = 2, .version = WIRE_VERSION};
    if (rank->rank == 1)
        close(call_root(rank, &hello, sizeof hello));
    else
        require_result(rank_join(rank, NULL), ncclRemoteError, "Rank 1 went away");
}

Test(host, a_rank_that_dies_is_named)
{
    run_ranks(2, vanish_after_hello);
}

static void join_another_release(struct rank *rank)
{
    struct ticket ticket = ticket_of(rank);
    ticket.version++;
    memcpy(&rank->id, &ticket, sizeof ticket);
    require_result(rank_join(rank, NULL), ncclInvalidUsage, "same release");
}

Test(host, releases_must_agree)
{
    run_ranks(1, join_another_release);
}

Test(host, an_interface_must_match)
{
    ncclUniqueId id;
    setenv("NCCL_SOCKET_IFNAME", "=l", 1);
    cr_assert_eq(ncclGetUniqueId(&id), ncclInvalidUsage);
    cr_assert(strstr(ncclGetLastError(NULL), "NCCL_SOCKET_IFNAME is \"=l\""));
}

/* Sets NCCL_COMM_ID to a loopback port that has just been free. */
static void join_and_reduce(struct rank *rank)
{
    require_ok(ncclCommDestroy(rank->comm));
    require_ok(rank_join(rank, NULL));
    run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 5}, 1);
}

/* The job's id stands for one that was broadcast. */
static void meet_at_fixed_address(struct rank *rank)
{
    ncclUniqueId own;
    require_ok(ncclGetUniqueId(&own));
    require(memcmp(&own, &rank->id, sizeof own) == 0, "the ids differ");
    if (rank->rank == 0)
        usleep(200 * 1000);
    for (int i = 0; i < 5; i++)
        join_and_reduce(rank);

    struct rank half = *rank, alone = *rank;
    half.ranks = 2;
    half.rank = rank->rank % 2;
    require_ok(ncclCommSplit(rank->comm, rank->rank / 2, 0, &half.comm, NULL));
    run_trials(&half, &(struct trial){ncclInt32, ncclSum, .count = 5}, 1);
    require_ok(ncclCommDestroy(half.comm));

    alone.ranks = 1;
    alone.rank = 0;
    require_ok(rank_join(&alone, NULL));
    require_ok(ncclCommDestroy(alone.comm));
}

Test(host, a_fixed_address_serves_one_communicator_after_another)
{
    fix_address("127.0.0.1");
    run_ranks(4, meet_at_fixed_address);
    fix_address("localhost");
    run_ranks(4, meet_at_fixed_address);
}

/* Their ids are equal, but the two are no ranks of one communicator. */
static void group_two_from_fixed_address(struct rank *rank)
{
    struct rank second = *rank;
    require_ok(rank_join(rank, NULL));
    require_ok(rank_join(&second, NULL));
    int32_t sums[] = {1, 10};
    require_ok(ncclGroupStart());
    require_ok(ncclAllReduce(&sums[0], &sums[0], 1, ncclInt32, ncclSum, rank->comm, NULL));
    require_ok(ncclAllReduce(&sums[1], &sums[1], 1, ncclInt32, ncclSum, second.comm, NULL));
    require_ok(ncclGroupEnd());
    require(sums[0] == rank->ranks && sums[1] == 10 * rank->ranks, "the sums are wrong");
    require_ok(ncclCommDestroy(second.comm));
}

Test(host, communicators_from_a_fixed_address_share_a_group)
{
    fix_address("127.0.0.1");
    run_ranks(2, group_two_from_fixed_address);
    run_ranks(1, group_two_from_fixed_address);
}

/* The first root is left waiting for a third rank. */
static void retry_at_fixed_address(struct rank *rank)
{
    rank->ranks = 3;
    if (rank->rank == 1)
        setenv("NCCL_MAX_CTAS", "many", 1);
    require_result(rank_join(rank, NULL), rank->rank ? ncclInvalidArgument : ncclRemoteError,
                   "NCCL_MAX_CTAS");
    unsetenv("NCCL_MAX_CTAS");
    rank->ranks = 2;
    if (rank->rank == 0)
        usleep(200 * 1000);
    join_and_reduce(rank);
}

Test(host, a_fixed_address_outlives_a_failed_init)
{
    fix_address("127.0.0.1");
    run_ranks(2, retry_at_fixed_address);
}

static void wait_for_absent_root(struct rank *rank)
{
    rank->rank = 1;
    rank->ranks = 2;
    require_result(rank_join(rank, NULL), ncclTimeout,
                   "Missing ranks: 0, or rank 1 cannot reach it at 127.0.0.1:");

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "0", 1);
    require_result(rank_join(rank, &config), ncclInProgress, "");
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
}

Test(host, a_fixed_address_is_tried_until_the_deadline_or_an_abort)
{
    fix_address("127.0.0.1");
    setenv("NCCL_TUTTI_INIT_TIMEOUT", "1", 1);
    run_ranks(1, wait_for_absent_root);
}

Test(host, a_fixed_address_must_be_well_formed)
{
    static const char *const values[] = {"localhost",   "localhost:",  ":29500",
                                         "::1:29500",   "[::1]",       "[::1:29500",
                                         "localhost:0", "[::1]:65536", "localhost:1x"};
    ncclUniqueId id;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        setenv("NCCL_COMM_ID", values[i], 1);
        cr_assert_eq(ncclGetUniqueId(&id), ncclInvalidArgument, "%s was accepted", values[i]);
        cr_assert(strstr(ncclGetLastError(NULL), "Use host:port"), "%s", ncclGetLastError(NULL));
    }
}
