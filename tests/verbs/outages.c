/* Ports and queue pairs that fail under the network's links. The cluster checks that each put lands
 * and signals once and in order, and that nothing else is written. Rank R's home is NIC R. */
#include "tests/network/cluster.h"
#include "tests/verbs/double/control.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(outages, .timeout = 120);

enum { PUTS = 12, LARGE = 150 * KIB, BURST_BYTES = PUTS * LARGE / 3 + 4 * KIB };

static const struct control *nics;

static void describe(const char *devices)
{
    nics = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "verbs_double");
    cr_assert(nics, "Run this under tests/verbs/with-double");
    nics->describe(devices);
    setenv("TRANSPORT", "IB", true);
}

static void greet(void)
{
    put(0, 1, 0, false);
    put(1, 0, 0, false);
    cluster_settle();
}

static void start(const char *devices, size_t bursts)
{
    describe(devices);
    cluster_open(2, bursts * BURST_BYTES);
    greet();
}

/* About 20 packets each way. */
static void burst(void)
{
    for (uint32_t i = 0; i < PUTS; i++)
        for (uint32_t from = 0; from < 2; from++)
            put(from, !from, i % 3 == 0 ? LARGE : i % 3 * 100 - 100, i % 4 != 3);
}

static void burst_through(const char *orders)
{
    nics->order(orders);
    burst();
    cluster_settle();
    cr_assert(nics->has_obeyed(), "The puts were over before \"%s\"", orders);
}

static void finish(void)
{
    cluster_close();
    cr_assert_eq(nics->objects(), 0);
}

static uint64_t sent_by(const char *device)
{
    return nics->usage(device).traffic.bytes_sent;
}

static void await_traffic_on(const char *device)
{
    for (uint64_t before = sent_by(device), tries = 0; sent_by(device) == before; tries++) {
        cr_assert_lt(tries, 3000, "%s carries nothing", device);
        usleep(10000);
        put(0, 1, 1, true);
        put(1, 0, 1, true);
        cluster_settle();
    }
}

/* With this, only the port's event or the trial of a new link can tell of a loss. */
static void let_nics_retry_for_ever(void)
{
    setenv("NCCL_IB_TIMEOUT", "0", true);
}

Test(outages, traffic_moves_at_whatever_packet_a_port_goes_down)
{
    let_nics_retry_for_ever();
    for (int packet = 1; packet < 70; packet += 3) {
        char orders[64];
        snprintf(orders, sizeof orders, "wait %d\ndown %s", packet, packet % 2 ? "a" : "b");
        start("a b c", 1);
        burst_through(orders);
        finish();
    }
    cr_assert_gt(sent_by("c"), 0);
}

Test(outages, a_port_rejoins_with_its_gid_at_another_index)
{
    start("a,roce b,roce c,roce", 3);
    for (int index = 9; index <= 11; index += 2) {
        burst_through("wait 20\ndown b");
        await_traffic_on("c");
        nics->order("move-gid b\nup b");
        await_traffic_on("b");
        cr_assert_eq(nics->usage("b").connection.ah_attr.grh.sgid_index, index);
    }
    uint64_t by_spare = sent_by("c");
    burst_through("");
    cr_assert_eq(sent_by("c"), by_spare);
    finish();
}

Test(outages, one_rail_rides_out_a_short_one)
{
    let_nics_retry_for_ever();
    start("a,roce", 2);
    burst_through("wait 20\ndown a\nsleep 300\nmove-gid a\nup a");
    burst_through("wait 30\nmove-gid a");
    finish();
}

Test(outages, a_first_link_avoids_a_port_that_is_down)
{
    describe("a b c");
    cluster_open(2, BURST_BYTES);
    burst_through("down a\ndown b");
    cr_assert_eq(sent_by("a") + sent_by("b"), 0);
    finish();
}

Test(outages, a_path_that_fails_without_a_word_is_left_and_tried_again)
{
    start("a b c", 1);
    burst_through("wait 20\nmute b");
    nics->order("up b");
    await_traffic_on("b");
    finish();
}

Test(outages, a_nic_that_resends_for_ever_is_not_waited_for)
{
    let_nics_retry_for_ever();
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "2", true);
    start("a b", 1);
    burst_through("wait 20\nmute b\nsleep 100\nup b"); /* the double resends nothing */
    finish();
}

Test(outages, a_new_link_that_carries_nothing_is_not_waited_for)
{
    let_nics_retry_for_ever();
    start("a b c d", 1);
    burst_through("mute c\nwait 20\ndown b");
    finish();
}

Test(outages, both_ends_move_where_rails_do_not_meet)
{
    describe("a,subnet=1 b,subnet=1 c,subnet=2");
    cluster_open(2, BURST_BYTES);
    burst_through("wait 20\ndown b");
    finish();
}

Test(outages, pairs_devices_and_calls_that_fail_are_replaced)
{
    static const char *const mishaps[] = {
        "break-pair a",
        "reset b",
        "fail ibv_post_send 1 5\nbreak-pair b",
        "fail ibv_poll_cq 1 5",
        "fail ibv_create_qp 1 5\nbreak-pair a",
        "fail ibv_modify_qp 1 5\nbreak-pair a",
        "fail ibv_modify_qp 5 5\nbreak-pair a",
        "fail ibv_modify_qp 7 5\nbreak-pair b",
        "fail ibv_reg_mr 1 5\nreset a",
    };
    for (size_t i = 0; i < sizeof mishaps / sizeof *mishaps; i++) {
        start("a b", 2);
        burst_through("wait 10");
        nics->order(mishaps[i]);
        burst();
        cluster_run_for(3);
        cluster_settle();
        greet();
        cr_assert(nics->has_failed(), "%s", mishaps[i]);
        finish();
    }
}

static const char *random_order(unsigned *seed)
{
    static const char *const verbs[] = {"down",     "mute",       "up",   "up",
                                        "move-gid", "break-pair", "reset"};
    static char order[64];
    const char *verb = verbs[rand_r(seed) % (sizeof verbs / sizeof *verbs)];
    snprintf(order, sizeof order, "%s mlx5_%d", verb, rand_r(seed) % 3);
    return order;
}

Test(outages, at_random_among_several_ranks_lose_nothing)
{
    enum { RANKS = 4 };
    const char *given = getenv("SEED");
    unsigned seed = given ? strtoul(given, NULL, 10) : 1;
    describe("3,roce");
    cluster_open(RANKS, 8 * MIB);
    for (int round = 0; round < 300; round++) {
        uint32_t from = rand_r(&seed) % RANKS,
                 to = (from + 1 + rand_r(&seed) % (RANKS - 1)) % RANKS;
        put(from, to, round % 4 ? rand_r(&seed) % 100 : LARGE, round % 3);
        if (rand_r(&seed) % 6 == 0)
            nics->order(random_order(&seed));
        cluster_run_for(rand_r(&seed) % 4 - 2);
        cluster_step();
    }
    nics->order("up mlx5_0\nup mlx5_1\nup mlx5_2");
    cluster_settle();
    finish();
}

/* The double hides a NIC's writes until that NIC reads, so a part of a put that the old path left
 * unflushed would come to light after the port's return, when the cluster has erased its target. */
Test(outages, no_write_of_the_old_path_reaches_a_gpu_late)
{
    describe("a,roce b,roce c,roce");
    cluster_plan(2, 3 * MIB);
    struct network_options options[] = {rank_options(0), rank_options(1)};
    struct region *region = &options[1].region;
    *region =
        (struct region){mmap(NULL, region->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                        region->bytes, .on_gpu = true, .dmabuf = 10000, .needs_flush = true};
    nics->add_gpu(&(struct toy_gpu){region->base, ranks[1].region.base, region->bytes,
                                    region->dmabuf, .needs_flush = true});
    rank_open(&options[0]);
    rank_open(&options[1]);
    cluster_introduce();
    greet();
    for (const char *const *comeback = WORDS("up b", "move-gid b\nup b"); *comeback; comeback++) {
        uint64_t received = nics->usage("b").traffic.bytes_received;
        nics->order("wait 20\ndown b"); /* of 16 packets that are sent, and 16 received */
        put(0, 1, MIB, true);
        cluster_settle();
        cr_assert(nics->has_obeyed());
        cr_assert_gt(nics->usage("b").traffic.bytes_received, received);
        nics->order(*comeback);
        await_traffic_on("b");
    }
    finish();
}

Test(outages, with_no_path_left_both_ends_name_the_port_and_the_peer)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "1", true);
    start("a b", 1);
    setenv("NCCL_IB_HCA", "b", true); /* so rank 1 finds no spare, and rank 0 keeps its home */
    nics->order("down b");
    int64_t began = now_ms();
    put(0, 1, KIB, true);
    expect_broken(0, 1, STATUS_REMOTE,
                  WORDS("from rank 0 to rank 1", "On rank 1, b:1 is down", "PATH_TIMEOUT"));
    cr_assert_geq(now_ms() - began, 900);
    expect_broken(1, 0, STATUS_REMOTE, WORDS("Rank 0", "b:1 is down"));
    finish();
}

Test(outages, a_fabric_that_passes_nothing_is_given_up)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "1", true);
    start("a b", 1);
    nics->order("mute a\nmute b");
    burst();
    expect_broken(0, 1, STATUS_REMOTE, WORDS("No path", "rank 1", ":1"));
    finish();
}

Test(outages, do_not_count_while_nothing_waits)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "2", true);
    start("a", 1);
    nics->order("down a");
    cluster_run_for(2600);
    burst_through("sleep 100\nup a");
    finish();
}

Test(outages, do_not_count_while_the_peer_is_stopped)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "4", true);
    start("a", 1);
    ranks[1].stopped = true;
    nics->order("down a");
    burst();
    cluster_run_for(4200);
    nics->order("up a");
    ranks[1].stopped = false;
    cluster_settle();
    finish();
}

Test(outages, do_not_hide_that_a_peer_has_gone)
{
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "0", true);
    start("a", 1);
    nics->order("down a");
    burst();
    cluster_run_for(200);
    rank_close(1);
    int64_t began = now_ms();
    expect_broken(0, 1, STATUS_REMOTE, WORDS("Rank 1 has ended", "a:1 is down"));
    cr_assert_lt(now_ms() - began, 5000);
    finish();
}

/* The NIC confirms the put, and then cannot flush it. Its source has been overwritten by then. */
Test(outages, that_lose_confirmed_data_break_the_link)
{
    describe("a b");
    cluster_plan(2, BURST_BYTES);
    struct network_options options[] = {rank_options(0), rank_options(1)};
    options[1].region.needs_flush = true;
    rank_open(&options[0]);
    rank_open(&options[1]);
    cluster_introduce();
    greet();
    ranks[1].stopped = true;
    put(0, 1, KIB, true);
    RUN_UNTIL(ranks[0].unsent == 0);
    nics->fail_call("flush", 1, EIO);
    ranks[1].stopped = false;
    expect_broken(0, 1, STATUS_REMOTE, WORDS("rank 1", "cannot be sent again"));
    expect_broken(1, 0, STATUS_REMOTE, WORDS("rank 0", "cannot be sent again"));
    finish();
}
