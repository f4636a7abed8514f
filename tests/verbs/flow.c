/* How puts become requests, and how many links share an endpoint's queues. */
#include "tests/verbs/rig.h"

TestSuite(flow, .timeout = 120);

static uint64_t plain_writes_for(const char *devices, uint32_t bytes)
{
    rig_start(devices);
    uint64_t before = control->usage("a").plain_writes;
    rig_open();
    rig_exchange(bytes);
    rig_close();
    return control->usage("a").plain_writes - before;
}

Test(flow, large_puts_are_plain_writes_on_infiniband)
{
    cr_assert_eq(plain_writes_for("a b", 8 * KIB), 0);
    cr_assert_eq(plain_writes_for("a b", 8 * KIB + 1), 1);
    cr_assert_eq(plain_writes_for("a,roce b,roce", MIB), 0);
}

Test(flow, puts_are_cut_to_the_smaller_message_limit)
{
    cr_assert_eq(plain_writes_for("a,roce b,roce,message=4096", 4096), 0);
    cr_assert_eq(plain_writes_for("a,roce b,roce,message=4096", MIB + 1), 256);
    cr_assert_eq(plain_writes_for("a,message=4096 b", MIB + 1), 257);
}

Test(flow, puts_go_in_batches_with_one_completion_each)
{
    rig_start("a b");
    rig_open();
    for (int i = 0; i < 95; i++)
        put(&ends[0], 0, 64);
    rig_exchange(64);
    struct traffic traffic = control->usage("a").traffic;
    cr_assert_eq(traffic.writes, 96);
    cr_assert_eq(traffic.batches, 3);
    cr_assert_eq(traffic.completions, 3);
    rig_close();
}

Test(flow, endpoints_share_a_device)
{
    rig_start("a");
    rig_open();
    cr_assert_eq(control->usage("a").contexts, 1);
    rig_close();
}

static void open_all_links(void)
{
    rig_start("a b");
    rig_open();
    for (uint32_t link = 1; link < MOST_LINKS; link++)
        cr_assert_eq(rig_link(link), STATUS_OK, "%s", failure_text());
}

static void put_on_all_links(struct end *from, int puts)
{
    for (uint32_t link = 0; link < MOST_LINKS; link++)
        for (int i = 0; i < puts; i++)
            put(from, link, 0);
}

/* The double ends the process if a queue overflows. */
Test(flow, hundreds_of_links_overrun_nothing)
{
    open_all_links();
    put_on_all_links(&ends[0], 40);
    put_on_all_links(&ends[1], 40);
    for (int64_t end = now_ms() + 200; now_ms() < end;) /* until end 1 is out of receives */
        transport_verbs.progress(ends[0].endpoint);
    rig_exchange(KIB);
    rig_close();
}

/* Sixteen links can hold all the writes. Were those always served first, most would be done. */
Test(flow, busy_links_starve_no_other)
{
    enum { BUSY = 40, PUTS = 5000 };
    open_all_links();
    for (uint32_t i = 0; i < BUSY * PUTS; i++)
        put(&ends[0], i / PUTS, 0);
    put(&ends[0], BUSY, 1);
    RUN_UNTIL(control->usage("b").traffic.bytes_received > 0);
    cr_assert_lt(ends[1].signals, BUSY * PUTS / 2);
    rig_close();
}

Test(flow, hundreds_of_links_fail_at_once)
{
    open_all_links();
    control->pause(true);
    put_on_all_links(&ends[0], 40);
    rig_step();
    control->raise("a", IBV_EVENT_DEVICE_FATAL);
    RUN_UNTIL(ends[0].broken == MOST_LINKS && ends[1].broken == MOST_LINKS);
    cr_assert_eq(ends[0].sent, 0);
    rig_close();
}

/* Each round leaves more than a twentieth of the receives, and then of the writes, in use. */
Test(flow, closed_links_give_back_what_they_held)
{
    rig_start("a b");
    rig_open();
    for (int round = 0; round < 40; round++) {
        cr_assert_eq(rig_link(1), STATUS_OK);
        for (int i = 0; i < 120; i++)
            put(&ends[0], 1, 0);
        control->pause(round >= 20);
        do
            transport_verbs.progress(ends[0].endpoint);
        while (round < 20 && ends[0].sent < ends[0].puts);
        rig_unlink(1);
        rig_step();
    }
    control->pause(false);
    cr_assert_eq(ends[1].signals, 0);
    ends[0].puts = ends[0].sent = 0;
    rig_exchange(KIB);
    rig_close();
}
