/* Networks that share a connection. The even ranks stand for one process's communicators, and the
 * odd ranks for another's. */
#include "tests/network/cluster.h"
#include "tests/support/census.h"
#include "transports/network/connection.h"
#include "transports/network/trunk.h"

#include <sys/mman.h>

TestSuite(sharing, .timeout = 300);

static void open_in_two_groups(size_t bytes)
{
    cluster_plan(MOST_RANKS, bytes);
    for (uint32_t rank = 0; rank < MOST_RANKS; rank++) {
        struct network_options options = rank_options(rank);
        options.nic = rank_options(rank % 2).nic;
        options.group = 1 + rank % 2;
        rank_open(&options);
    }
    cluster_introduce();
}

static void open_with_first_pair_linked(size_t bytes)
{
    open_in_two_groups(bytes);
    put(0, 1, 10, true);
    cluster_settle();
}

static const struct trunk *trunk_between(uint32_t rank, uint32_t peer)
{
    return ranks[rank].network->connections[peer]->mooring.circuit->trunk;
}

static void put_both_ways(uint32_t a, uint32_t b, int count, uint32_t bytes)
{
    for (int i = 0; i < count; i++) {
        put(a, b, bytes, true);
        put(b, a, bytes, true);
    }
}

Test(sharing, further_links_take_no_descriptor)
{
    open_with_first_pair_linked(MIB);
    int before = count_descriptors();
    put(3, 2, 10, true);
    put_both_ways(4, 5, 1, 10); /* whose calls cross */
    put(0, 5, 10, true);
    cluster_settle();
    for (int i = 0; i < 20; i++)
        for (uint32_t rank = 0; rank < MOST_RANKS; rank += 2)
            put_both_ways(rank, rank + 1, 1, 1 + 2000 * i);
    cluster_settle();
    cr_assert_eq(trunk_between(2, 3), trunk_between(0, 1));
    cr_assert_eq(trunk_between(5, 4), trunk_between(1, 0));
    if (chosen_transport() != &transport_ucx) /* which has sockets of its own */
        cr_assert_eq(count_descriptors(), before);
    cluster_close();
}

Test(sharing, links_that_are_wanted_together_wait_for_the_first_call)
{
    open_in_two_groups(4 * KIB);
    int64_t began_ms = now_ms();
    for (uint32_t rank = 0; rank < MOST_RANKS; rank += 2)
        put(rank, rank + 1, 10, true);
    cluster_settle();
    if (now_ms() - began_ms >= FOUNDING_MS)
        cr_skip_test("The first call was too slow for the others to wait.");
    cr_assert_eq(trunk_between(2, 3), trunk_between(0, 1));
    cr_assert_eq(trunk_between(4, 5), trunk_between(0, 1));
    cluster_close();
}

Test(sharing, a_call_that_goes_unanswered_holds_up_others_only_briefly)
{
    open_in_two_groups(4 * KIB);
    ranks[1].stopped = true;
    put(0, 1, 10, true);
    put(2, 3, 10, true);
    RUN_UNTIL(ranks[2].to[3].signalled == 1);
    cluster_close();
}

Test(sharing, a_network_that_is_idle_holds_up_no_other)
{
    open_with_first_pair_linked(16 * MIB);
    put(2, 3, 10, true);
    cluster_settle();
    ranks[3].stopped = true;
    for (int i = 0; i < 60; i++)
        put(2, 3, 256 * KIB, true);
    put(0, 1, 10, true);
    RUN_UNTIL(ranks[0].to[1].signalled == 2);
    ranks[3].stopped = false;
    cluster_settle();
    cluster_close();
}

/* The cluster checks the data of each signal that still comes. */
static void close_in_mid_transfer(uint32_t bytes)
{
    enum { REGION_BYTES = 12 * MIB };
    open_with_first_pair_linked(REGION_BYTES);
    put(2, 3, 10, true);
    cluster_settle();
    for (uint32_t i = 0; i < REGION_BYTES / (bytes + 1) - 1; i++) {
        put_both_ways(0, 1, 1, bytes);
        put_both_ways(2, 3, 1, 100);
    }
    cluster_step();
    cluster_step();
    rank_close(0);
    cr_assert_eq(mprotect(ranks[0].region.base, ranks[0].region.bytes, PROT_NONE), 0);
    expect_broken(1, 0, STATUS_REMOTE, WORDS("rank 0"));
    put_both_ways(2, 3, 1, 100);
    cluster_settle();
    mprotect(ranks[0].region.base, ranks[0].region.bytes, PROT_READ | PROT_WRITE);
    cluster_close();
}

Test(sharing, closing_in_mid_transfer_harms_no_other)
{
    close_in_mid_transfer(3 * MIB + 1);
    close_in_mid_transfer(5001);
}

Test(sharing, a_put_outside_a_region_breaks_no_other)
{
    open_with_first_pair_linked(4 * KIB);
    network_put(ranks[2].network, 3, &(struct put){.to = 8 * KIB - 1, .bytes = 2});
    RUN_UNTIL(ranks[2].to[3].broken.status != STATUS_OK);
    rank_close(2);
    rank_close(3);
    put_both_ways(0, 1, 1, 100);
    cluster_settle();
    cluster_close();
}

static void propose_to_a_stopped_rank(void)
{
    open_with_first_pair_linked(4 * KIB);
    ranks[3].stopped = true;
    put(2, 3, 10, true);
    cluster_run_for(20);
    cr_assert_eq(trunk_between(2, 3), trunk_between(0, 1));
}

Test(sharing, a_callee_learns_of_a_caller_that_left_before_it_answered)
{
    if (getenv("NCCL_TUTTI_KEY_FILE"))
        cr_skip_test("Under TLS a stopped callee never hears of the caller.");
    propose_to_a_stopped_rank();
    rank_close(2);
    cluster_run_for(20);
    ranks[3].stopped = false;
    RUN_UNTIL(ranks[3].to[2].broken.status != STATUS_OK);
    cluster_close();
}

Test(sharing, a_call_takes_the_place_of_a_connection_that_has_just_closed)
{
    propose_to_a_stopped_rank();
    rank_close(0);
    rank_close(1);
    cluster_run_for(20);
    ranks[3].stopped = false;
    put_both_ways(2, 3, 1, 100);
    cluster_settle();
    cluster_close();
}
