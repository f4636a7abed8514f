/* Counts of small kernels, worked out from their definitions. */
#include <criterion/criterion.h>

#include "tests/gpusim/engine/tests/phrases.h"
#include "tests/gpusim/engine/tests/rig.h"

/* The rig's own instructions, and the ret. */
enum { OVERHEAD = 9 };

static const struct outcome *outcome;

static void run(const struct scenario *scenario)
{
    outcome = rig_run(scenario, (struct gpusim_options){.stats = true});
    cr_assert_str_empty(outcome->error);
}

#define RUN(...) run(&(struct scenario){.parties = {__VA_ARGS__}})
#define EXPECT(party, kernel, key, value)                                                  \
    cr_expect_eq(rig_count(outcome, party, kernel, key), value, "%s is not %d in %s", key, \
                 (int)(value), outcome->stats[party][kernel])

/* clang-format off */
#define SIGNAL(address, value) "st.release.sys.u32 [" address "], " #value ";"
#define AWAIT(address, value) WAIT("ld.acquire.sys", address, value)

Test(counts, instructions)
{
    /* Thread t goes round t + 1 times. */
    RUN({{"mov.u32 %r0, 0; AGAIN: add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %t; @%p0 bra AGAIN;"}, 2, 40, 3});
    EXPECT(0, 0, "instructions", 3 * (40 * (OVERHEAD + 1) + 3 * (40 * 41 / 2)));
    EXPECT(0, 0, "longest_thread", OVERHEAD + 1 + 3 * 40);
    EXPECT(0, 0, "device", 2);
    EXPECT(0, 0, "blocks", 3);
    EXPECT(0, 0, "hops", 0);
}

Test(counts, failed_polls_are_left_out)
{
    /* The waiter runs first, and looks at host memory whenever a poll has failed. */
    RUN({{BLOCK(0, "AGAIN: ld.acquire.sys.u32 %r0, [%gpu1]; setp.ne.u32 %p0, %r0, 0; @%p0 bra DONE;"
                   "ld.relaxed.sys.u32 %r1, [%host]; bra AGAIN; DONE:")
          BLOCK(1, SIGNAL("%gpu1", 1))}, .blocks = 2});
    EXPECT(0, 0, "instructions", 2 * (OVERHEAD + 4) + 3 + 1);
    EXPECT(0, 0, "host_accesses", 0);
    EXPECT(0, 0, "link_bytes_in", 4);
    cr_expect_gt(rig_count(outcome, 0, 0, "failed_polls"), 0);
}

/* It looks at host memory after every `period` failed polls, and ends its own wait after 40. */
#define IMPATIENT(period)                                                                         \
    "mov.u32 %r2, 0; AGAIN: ld.acquire.sys.u32 %r0, [%gpu1]; setp.eq.u32 %p0, %r2, 40; @%p0 bra DONE;" \
    "add.u32 %r2, %r2, 1; rem.u32 %r3, %r2, " #period "; setp.eq.u32 %p0, %r3, 0;"                \
    "@%p0 ld.relaxed.sys.u32 %r1, [%host]; bra AGAIN; DONE:"

Test(counts, waits_show_how_soon_they_touch_host_memory)
{
    RUN({{IMPATIENT(1)}, 0, 1}, {{IMPATIENT(16)}, 1, 1}, {{IMPATIENT(64)}, 2, 1});
    EXPECT(0, 0, "host_polls", 40);
    EXPECT(0, 0, "patience", 1);
    EXPECT(1, 0, "host_accesses", 0);
    EXPECT(1, 0, "host_polls", 2);
    EXPECT(1, 0, "patience", 16);
    EXPECT(2, 0, "host_polls", 0);
    EXPECT(2, 0, "patience", 0);
}

Test(counts, lanes_that_wait_without_polling_share_the_wait)
{
    RUN({{"mov.u32 %r2, 0; AGAIN: @%first ld.acquire.sys.u32 %r0, [%gpu1]; add.u32 %r2, %r2, 1;"
          "setp.eq.u32 %p0, %r2, 9; @%p0 ld.relaxed.sys.u32 %r1, [%host];"
          "setp.lt.u32 %p0, %r2, 10; @%p0 bra AGAIN;"}, 0, 32});
    EXPECT(0, 0, "host_accesses", 0);
    EXPECT(0, 0, "host_polls", 32);
    EXPECT(0, 0, "patience", 9);
}

/* It stores to host memory after its look at poll 100. */
#define TELLING(last)                                                                              \
    "mov.u32 %r2, 0; AGAIN: ld.acquire.sys.u32 %r0, [%gpu1]; add.u32 %r2, %r2, 1;"                 \
    "setp.eq.u32 %p0, %r2, 100; @%p0 ld.relaxed.sys.u32 %r1, [%host];"                             \
    "@%p0 st.relaxed.sys.u32 [%host+8], 1; setp.lt.u32 %p0, %r2, " #last "; @%p0 bra AGAIN;"

Test(counts, a_store_that_tells_of_a_wait_is_part_of_it_if_it_goes_on)
{
    RUN({{TELLING(101)}, 0, 1}, {{TELLING(100)}, 1, 1});
    EXPECT(0, 0, "host_accesses", 0);
    EXPECT(0, 0, "host_polls", 2);
    EXPECT(1, 0, "host_accesses", 2);
    EXPECT(1, 0, "host_polls", 0);
}

Test(counts, a_look_at_host_memory_between_waits_is_no_poll)
{
    RUN({{IMPATIENT(64) "ld.relaxed.sys.u32 %r1, [%host];"
          "ld.acquire.sys.u32 %r0, [%gpu0]; ld.acquire.sys.u32 %r0, [%gpu0];"}, 0, 1});
    EXPECT(0, 0, "host_accesses", 1);
    EXPECT(0, 0, "host_polls", 0);
}

Test(counts, host_accesses)
{
    RUN({{"add.u64 %d0, %host, %at; ld.u32 %r0, [%d0]; st.v2.u64 [%d0], {0, 0}; @%first red.sys.add.u32 [%host+4096], 1;"}, 0, 10});
    EXPECT(0, 0, "host_accesses", 21);
    EXPECT(0, 0, "link_bytes_out", 0);
    EXPECT(0, 0, "hops", 0);
}

Test(counts, push)
{
    RUN({{"add.u64 %d0, %gpu1, %at; st.v2.u64 [%d0+256], {0, 0}; add.u64 %d0, %gpu0, %at; st.u32 [%d0], 0;"
          "bar.sync 0;" THREAD(40, SIGNAL("%gpu1", 1))}, 0, 64},
        {{AWAIT("%gpu1", 1)}, 1});
    EXPECT(0, 0, "link_bytes_out", 64 * 16 + 4);
    EXPECT(0, 0, "link_bytes_in", 0);
    EXPECT(1, 0, "link_bytes_in", 64 * 16 + 4);
    EXPECT(1, 0, "link_bytes_out", 0);
    EXPECT(1, 0, "hops", 1);
    EXPECT(1, 0, "fences", 1);
}

Test(counts, pull)
{
    RUN({{SIGNAL("%gpu1", 1) AWAIT("%gpu0", 1)}, 0},
        {{AWAIT("%gpu1", 1) "ld.volatile.u64 %d0, [%gpu0+256]; ld.u64 %d1, [%gpu0+264];" SIGNAL("%gpu0", 1)}, 1});
    EXPECT(0, 0, "hops", 1 + 2 + 1);
    EXPECT(0, 0, "fences", 0);
    EXPECT(0, 0, "link_bytes_out", 4 + 16);
    EXPECT(1, 0, "link_bytes_in", 4 + 16);
}

Test(counts, only_fences_after_remote_stores)
{
    RUN({{"st.u32 [%gpu0], 0; fence.sc.sys;",
          "st.u32 [%gpu1], 0; fence.sc.gpu;",
          "st.u32 [%gpu1], 0; fence.sc.sys; fence.sc.sys;",
          "st.u32 [%gpu1], 0;" SIGNAL("%gpu1+16", 1) SIGNAL("%gpu2", 1)}});
    EXPECT(0, 0, "fences", 0);
    EXPECT(0, 1, "fences", 0);
    EXPECT(0, 2, "fences", 1);
    EXPECT(0, 3, "fences", 2);
}

Test(counts, through_the_switch)
{
    RUN({{AWAIT("%gpu0", 1) "multimem.ld_reduce.add.v4.f32 {%r0, %r1, %r2, %r3}, [%multi+256];"
          "multimem.st.v4.f32 [%multi+512], {%r0, %r1, %r2, %r3};" SIGNAL("%gpu1", 1)}, 0},
        {{SIGNAL("%gpu0", 1) AWAIT("%gpu1", 1)}, 1});
    EXPECT(1, 0, "hops", 4);
    EXPECT(0, 0, "link_bytes_out", 16 + 16 + 4);
    EXPECT(0, 0, "link_bytes_in", 4 + 16 + 16);
    EXPECT(1, 0, "link_bytes_out", 4 + 16);
    EXPECT(1, 0, "link_bytes_in", 16 + 4);
}

Test(counts, a_counter_that_runs_ahead_adds_no_hops)
{
    /* With room for one block, GPU 1 looks for 1 only when GPU 0 is at 2 and two hops deep. */
    run(&(struct scenario){.places = 1, .parties = {
        {{SIGNAL("%gpu1", 1) AWAIT("%gpu0", 1) SIGNAL("%gpu1", 2) SIGNAL("%gpu1+16", 1)}, 0},
        {{BLOCK(0, WAIT("ld.relaxed.sys", "%gpu1+16", 1))
          BLOCK(1, AWAIT("%gpu1", 1) SIGNAL("%gpu3", 1))}, 1, 1, 2},
        {{SIGNAL("%gpu0", 1)}, 2},
        {{AWAIT("%gpu3", 1)}, 3}}});
    EXPECT(3, 0, "hops", 2);
}

Test(counts, a_value_that_no_signal_wrote_adds_no_hops)
{
    /* Block 1 reads 7 from a word whose only signal is a 1, as does a poll that signals overtake. */
    run(&(struct scenario){.places = 1, .parties = {
        {{SIGNAL("%gpu1", 1)}, 0},
        {{BLOCK(0, WAIT("ld.relaxed.sys", "%gpu1", 1) "st.u32 [%gpu1], 7;")
          BLOCK(1, AWAIT("%gpu1", 7) SIGNAL("%gpu2", 1))}, 1, 1, 2},
        {{AWAIT("%gpu2", 1)}, 2}}});
    EXPECT(2, 0, "hops", 1);
}

Test(counts, earlier_calls_add_no_hops)
{
    /* In the second call GPU 0 first waits for a credit from GPU 1's first. */
    RUN({{SIGNAL("%gpu1", 1), AWAIT("%gpu0", 1) SIGNAL("%gpu1", 2)}, 0},
        {{AWAIT("%gpu1", 1) SIGNAL("%gpu0", 1), AWAIT("%gpu1", 2)}, 1});
    EXPECT(1, 0, "hops", 2);
    EXPECT(0, 1, "hops", 1);
    EXPECT(1, 1, "hops", 1);
}
/* clang-format on */
