/* What every transport promises while all is well. */
#include "tests/network/cluster.h"

TestSuite(puts, .timeout = 300);

static void connect_pair(size_t bytes)
{
    cluster_open(2, bytes);
    put(0, 1, 0, false);
    put(1, 0, 0, false);
    cluster_settle();
}

static void finish(void)
{
    cluster_settle();
    cluster_close();
}

Test(puts, data_precedes_its_signal_at_every_size)
{
    connect_pair(4 * MIB);
    cr_assert(*network_reach(ranks[0].network));
    for (uint32_t power = 1; power <= 512 * KIB; power *= 2)
        for (uint32_t bytes = power - 1; bytes <= power + 1; bytes++) {
            put(0, 1, bytes, true);
            cluster_settle();
        }
    finish();
}

Test(puts, small_ones_do_not_overtake_large_ones)
{
    connect_pair(4 * MIB);
    for (uint32_t i = 0; i < 12; i++) {
        put(0, 1, 300 * KIB + i, i % 2);
        put(0, 1, 8, true);
        put(0, 1, 0, false);
    }
    finish();
}

Test(puts, large_ones_cross)
{
    connect_pair(10 * MIB);
    put(0, 1, 9 * MIB + 3, true);
    put(1, 0, 9 * MIB + 5, true);
    finish();
}

Test(puts, reach_the_last_byte_of_the_region)
{
    cluster_open(2, 64 * KIB);
    put(0, 1, 64 * KIB - 1, true);
    put(0, 1, 0, true);
    put(1, 0, 64 * KIB, true);
    finish();
}

Test(puts, thousands_queue_before_and_after_the_link_is_up)
{
    cluster_open(2, MIB);
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 5000; i++) {
            put(0, 1, i % 97, i % 3 == 0);
            put(1, 0, i % 5 ? 0 : 200, i % 1000 == 0);
        }
        cluster_settle();
    }
    finish();
}

Test(puts, sent_needs_no_later_put)
{
    connect_pair(MIB);
    for (uint32_t silent = 0; silent < 70; silent += 1 + silent / 2) {
        for (uint32_t i = 0; i < silent; i++)
            put(0, 1, 100, false);
        put(0, 1, silent % 2 * 5000, true);
        cluster_settle();
    }
    finish();
}

static void return_the_ball(uint32_t self, uint32_t peer)
{
    if (ranks[self].to[peer].made < 200)
        put(self, peer, 33, true);
}

Test(puts, events_may_put)
{
    cluster_open(3, 64 * KIB);
    for (uint32_t i = 0; i < 3; i++)
        ranks[i].on_signal = return_the_ball;
    put(0, 1, 1, true);
    put(2, 1, 1, true);
    RUN_UNTIL(ranks[1].to[0].signalled == 200 && ranks[1].to[2].signalled == 200);
    finish();
}

Test(puts, all_ranks_put_to_all)
{
    cluster_open(MOST_RANKS, MIB);
    for (uint32_t round = 0; round < 20; round++) {
        for (uint32_t from = 0; from < MOST_RANKS; from++)
            for (uint32_t step = 1; step < MOST_RANKS; step++)
                put(from, (from + step) % MOST_RANKS, round * round * 31 + from, round % 2);
        cluster_step();
    }
    finish();
}

Test(puts, a_stopped_peer_holds_up_nobody_else)
{
    cluster_open(4, 8 * MIB);
    put(0, 1, 1, true);
    cluster_settle();
    ranks[1].stopped = ranks[2].stopped = true;
    for (int i = 0; i < 24; i++)
        put(0, 1, 256 * KIB, true);
    put(0, 2, 100, true);
    cluster_run_for(100);
    put(0, 3, 100, true);
    RUN_UNTIL(ranks[0].to[3].signalled == 1);
    ranks[1].stopped = ranks[2].stopped = false;
    finish();
}

Test(puts, an_idle_network_says_that_nothing_moves)
{
    connect_pair(4 * KIB);
    cluster_run_for(100);
    int moves = 0;
    for (int i = 0; i < 1000; i++)
        moves += network_progress(ranks[i % 2].network);
    cr_assert_lt(moves, 10);
    finish();
}
