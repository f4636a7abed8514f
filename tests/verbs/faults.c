/* Calls that fail, and what goes wrong afterwards. */
#include "tests/support/census.h"
#include "tests/verbs/rig.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

TestSuite(faults, .timeout = 120);

/* Returns the texts of all that failed on the way. */
static const char *live_once(void)
{
    static char text[2 * FAILURE_BYTES];
    rig_start("a");
    end_move_to_gpu(&ends[0], true);
    if (rig_open_ends() != STATUS_OK || rig_link(0) != STATUS_OK) {
        snprintf(text, sizeof text, "%s", failure_text());
    } else {
        for (int i = 0; i < 80; i++)
            put(&ends[i % 2], 0, 100);
        rig_run();
        RUN_UNTIL(ends[0].broken == ends[1].broken);
        snprintf(text, sizeof text, "%s%s", ends[0].failure.text, ends[1].failure.text);
    }
    cr_assert_eq(ends[0].early_signals + ends[1].early_signals, 0);
    rig_close();
    return text;
}

Test(faults, a_neighbour_that_is_not_found_at_once_is_sought_again)
{
    unsigned retried = 0;
    cr_assert_str_empty(live_once());
    for (unsigned nth = 1; nth == 1 || control->has_failed(); nth++) {
        control->fail_call("ibv_modify_qp", nth, ETIMEDOUT);
        cr_assert_null(strstr(live_once(), "to RTR"));
        retried += control->has_failed();
    }
    cr_assert_geq(retried, 6); /* each end's pair has three states to reach */
}

/* The first listing is about no one device, and a poll has no errno. */
static void expect_cause(const char *call, const char *text)
{
    EXPECT_WORDS(text, call);
    if (strcmp(call, "ibv_get_device_list") != 0)
        cr_assert(strstr(text, "a:1") || strstr(text, " a fails") || strstr(text, "on a: "), "%s",
                  text);
    if (strcmp(call, "ibv_poll_cq") != 0)
        EXPECT_WORDS(text, strerror(EIO));
    cr_assert(strstr(text, "`dmesg`") || strstr(text, "`ibv_devinfo`") || strstr(text, "modprobe"),
              "No next step in: %s", text);
}

/* Some failures do no harm: there is another way to register, or the link is closing anyway. */
Test(faults, each_call_fails_in_turn)
{
    static const struct {
        const char *name;
        unsigned harmless;
    } calls[] = {
        {"ibv_get_device_list", 0}, {"ibv_open_device", 0}, {"ibv_query_device", 0},
        {"ibv_query_port", 0},      {"ibv_query_gid", 2},   {"ibv_alloc_pd", 0},
        {"ibv_create_cq", 0},       {"ibv_create_srq", 0},  {"ibv_post_srq_recv", 2},
        {"ibv_reg_dmabuf_mr", 1},   {"ibv_reg_mr", 0},      {"ibv_create_qp", 0},
        {"ibv_modify_qp", 2},       {"ibv_post_send", 0},   {"ibv_poll_cq", 0},
    };
    cr_assert_str_empty(live_once());
    int descriptors = count_descriptors();
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        unsigned nth = 1, unnoticed = 0;
        for (;; nth++) {
            control->fail_call(calls[i].name, nth, EIO);
            const char *text = live_once();
            cr_assert_eq(count_descriptors(), descriptors, "after call %u of %s", nth,
                         calls[i].name);
            if (!control->has_failed())
                break;
            unnoticed += !*text;
            if (*text)
                expect_cause(calls[i].name, text);
        }
        cr_assert_gt(nth, 1, "%s is never called", calls[i].name);
        cr_assert_leq(unnoticed, calls[i].harmless, "%s fails unnoticed", calls[i].name);
    }
}

Test(faults, a_failed_flush_delivers_no_signal)
{
    rig_start("a b");
    end_move_to_gpu(&ends[1], true);
    rig_open();
    control->fail_call("flush", 1, EIO);
    put(&ends[0], 0, 100);
    RUN_UNTIL(ends[1].broken);
    cr_assert_eq(ends[1].signals, 0);
    EXPECT_WORDS(ends[1].failure.text, "b:1", "IBV_WC_REM_ACCESS_ERR", "NCCL_NET_GDR_LEVEL");
    rig_close();
}

Test(faults, a_failed_write_breaks_only_its_link_at_both_ends)
{
    rig_start("a b");
    rig_open();
    cr_assert_eq(rig_link(7), STATUS_OK);
    transport_verbs.put(ends[0].links[7], &(struct put){.to = REGION_BYTES - 1, .bytes = 2});
    while (!ends[0].broken)
        transport_verbs.progress(ends[0].endpoint);
    RUN_UNTIL(ends[1].broken);
    EXPECT_WORDS(ends[0].failure.text, "a:1", "rank 7", "IBV_WC_REM_ACCESS_ERR (status 10)");
    EXPECT_WORDS(ends[1].failure.text, "b:1", "rank 7", "IBV_EVENT_QP_ACCESS_ERR");
    ends[0].broken = ends[1].broken = 0;
    rig_exchange(KIB);
    rig_close();
}

Test(faults, a_port_that_stays_down_is_named)
{
    rig_start("a b");
    rig_open();
    control->describe("a b,down");
    put(&ends[0], 0, 100);
    RUN_UNTIL(ends[0].broken);
    cr_assert_eq(ends[0].failure.status, STATUS_REMOTE);
    EXPECT_WORDS(ends[0].failure.text, "a:1", "rank 0", "status 12", "NCCL_IB_TIMEOUT");
    rig_close();
}

Test(faults, a_link_whose_port_fails_before_it_starts_does_not_start)
{
    rig_start("a b");
    cr_assert_eq(rig_open_ends(), STATUS_OK);
    struct card card;
    cr_assert_eq(transport_verbs.link_open(ends[0].endpoint, 0, ends[0].links, &card), STATUS_OK);
    control->order("down a");
    RUN_UNTIL(ends[0].broken);
    cr_assert_eq(circuit_open(ends[0].hub, ends[0].circuits), STATUS_OK);
    cr_assert_eq(transport_verbs.link_start(ends[0].links[0], &card, ends[0].circuits[0]),
                 STATUS_SYSTEM);
    EXPECT_WORDS(failure_text(), "a:1 is down");
    rig_close();
}

Test(faults, writes_in_flight_get_a_moment_after_the_peer_hangs_up)
{
    rig_start("a b");
    rig_open();
    control->pause(true);
    put(&ends[0], 0, 100);
    rig_step();
    shutdown(ends[1].socket, SHUT_WR);
    int64_t hung_up = now_ms();
    RUN_UNTIL(ends[0].broken);
    cr_assert_geq(now_ms() - hung_up, 100);
    EXPECT_WORDS(ends[0].failure.text, "Rank 0 has closed", "a:1");
    rig_close();
}

Test(faults, events_that_are_not_fatal_break_nothing)
{
    rig_start("a b");
    rig_open();
    control->raise("a", IBV_EVENT_SM_CHANGE);
    control->raise("a", IBV_EVENT_PORT_ACTIVE);
    for (int64_t end = now_ms() + 10; now_ms() < end;)
        rig_step();
    rig_exchange(KIB);
    rig_close();
}

/* The ends share a device, so end 0 may well be the one to receive the events of end 1. */
Test(faults, fatal_events_reach_the_owner_of_the_queue)
{
    static const struct {
        enum ibv_event_type event;
        const char *name;
        enum status of_next_link;
    } cases[] = {
        {IBV_EVENT_QP_FATAL, "IBV_EVENT_QP_FATAL", STATUS_OK},
        {IBV_EVENT_CQ_ERR, "IBV_EVENT_CQ_ERR", STATUS_SYSTEM},
        {IBV_EVENT_SRQ_ERR, "IBV_EVENT_SRQ_ERR", STATUS_SYSTEM},
        {IBV_EVENT_DEVICE_FATAL, "IBV_EVENT_DEVICE_FATAL", STATUS_SYSTEM},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rig_start("a");
        rig_open();
        control->raise("a", cases[i].event);
        RUN_UNTIL(ends[1].broken);
        EXPECT_WORDS(ends[1].failure.text, "a:1", cases[i].name);
        cr_assert_eq(rig_link(1), cases[i].of_next_link);
        rig_close();
    }
}
