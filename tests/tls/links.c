/* Links of the network whose packets are in other hands. The cluster checks every byte that is
 * signalled. */
#include "tests/network/cluster.h"
#include "tests/tls/meddler.h"
#include "tests/tls/use_key.h"

static void set_up(void)
{
    use_key(KEY);
}

TestSuite(links, .init = set_up, .timeout = 300);

static void put_through(struct meddling meddling)
{
    cluster_open(2, MIB);
    meddle(&addresses[1].listeners[0].address, meddling);
    cluster_introduce();
    put(0, 1, 100, true);
}

Test(links, an_altered_handshake_is_named)
{
    for (uint32_t i = 0; i < 4; i++) {
        put_through(i ? (struct meddling){TO_CALLER, i - 1} : (struct meddling){TO_CALLEE, 0});
        expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1", "TLS handshake", "altered"));
        cr_assert_eq(ranks[0].to[1].signalled, 0);
        cluster_close();
    }
}

/* The end of the handshake, the greeting, and the answer to it. */
Test(links, an_altered_greeting_is_named)
{
    static const struct meddling all[] = {{TO_CALLEE, 1}, {TO_CALLEE, 2}, {TO_CALLER, 3}};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        put_through(all[i]);
        expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1", "data was altered"));
        cluster_close();
    }
}

Test(links, altered_data_is_never_signalled_and_both_ends_are_told)
{
    for (uint32_t from = 0; from < 2; from++) {
        put_through((struct meddling){from ? TO_CALLER : TO_CALLEE, 6});
        cluster_settle();
        uint32_t before = ranks[from].to[!from].signalled;
        put(from, !from, 100 * KIB, true);
        put(from, !from, 10, true);
        expect_broken(!from, from, STATUS_REMOTE, WORDS("data was altered"));
        expect_broken(from, !from, STATUS_REMOTE, WORDS("data was altered"));
        cr_assert_eq(ranks[from].to[!from].signalled, before);
        cluster_close();
    }
}

Test(links, a_wrong_key_is_named)
{
    cluster_plan(2, 4 * KIB);
    for (uint32_t rank = 0; rank < 2; rank++) {
        struct network_options options = rank_options(rank);
        rank_open(&options);
        use_key(OTHER_KEY);
    }
    cluster_introduce();
    put(0, 1, 100, true);
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1", "different key"));
    cluster_close();
}

/* The greeting alone would pass there. */
Test(links, a_call_cannot_be_led_to_another_network_of_its_rank)
{
    cluster_open(2, 4 * KIB);
    struct network *other;
    struct network_address elsewhere;
    struct network_options options = rank_options(1);
    cr_assert_eq(network_open(&options, &other, &elsewhere), STATUS_OK);
    addresses[1].listeners[0].address = elsewhere.listeners[0].address;
    cluster_introduce();
    put(0, 1, 100, true);
    RUN_UNTIL((network_progress(other), ranks[0].to[1].broken.status || ranks[0].to[1].signalled));
    cr_assert_eq(ranks[0].to[1].signalled, 0);
    network_close(other);
    cluster_close();
}
