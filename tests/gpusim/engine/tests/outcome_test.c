/* The values that a schedule may give: some of the allowed weak outcomes, and no forbidden one. */
#include <criterion/criterion.h>

#include "tests/gpusim/engine/tests/phrases.h"
#include "tests/gpusim/engine/tests/rig.h"

enum { SEEDS = 40 };

/* Counts the seeds for which words 64 and 65 of GPU 0 end up as given. */
static int count_outcomes(const struct scenario *scenario, bool races, uint32_t a, uint32_t b)
{
    int count = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct gpusim_options options = {.hostile = true, .races = races, .seed = seed};
        const struct outcome *outcome = rig_run(scenario, options);
        cr_assert_str_empty(outcome->error);
        count += outcome->words[0][64] == a && outcome->words[0][65] == b;
    }
    return count;
}

static void expect_allowed(const struct scenario *scenario, uint32_t a, uint32_t b)
{
    cr_expect_gt(count_outcomes(scenario, false, a, b), 0);
}

/* Under --races, loads may also return stale values. */
static void expect_forbidden(const struct scenario *scenario, uint32_t a, uint32_t b)
{
    cr_expect_eq(count_outcomes(scenario, false, a, b), 0);
    cr_expect_eq(count_outcomes(scenario, true, a, b), 0);
}

/* clang-format off */
/* Two blocks of one GPU on another GPU's memory, so that the seed alone decides the schedule. */
#define PAIR(first, second) (&(struct scenario){.parties = {{{BLOCK(0, first) BLOCK(1, second)}, .blocks = 2}}})
#define SET(word) "st.relaxed.sys.u32 [%gpu1+" #word "], 1;"
#define KEEP_FIRST(word) "ld.relaxed.sys.u32 %r0, [%gpu1+" #word "]; st.u32 [%gpu0+256], %r0;"
#define KEEP_SECOND(word) "ld.relaxed.sys.u32 %r0, [%gpu1+" #word "]; st.u32 [%gpu0+260], %r0;"
/* A block completes its stores when it ends, so each waits for the other. */
#define MEET "red.sys.add.u32 [%gpu0], 1;" WAIT("ld.relaxed.sys", "%gpu0", 2)

Test(outcome, store_buffering)
{
    expect_allowed(PAIR(SET(0) KEEP_FIRST(64) MEET, SET(64) KEEP_SECOND(0) MEET), 0, 0);
    expect_forbidden(PAIR(SET(0) "fence.sc.sys;" KEEP_FIRST(64) MEET, SET(64) "fence.sc.sys;" KEEP_SECOND(0) MEET), 0, 0);
}

Test(outcome, message_passing)
{
    expect_allowed(PAIR(SET(64) SET(0) MEET, WAIT("ld.acquire.sys", "%gpu1", 1) KEEP_FIRST(64) MEET), 0, 0);
    expect_forbidden(PAIR(SET(64) "fence.acq_rel.sys;" SET(0) MEET, WAIT("ld.acquire.sys", "%gpu1", 1) KEEP_FIRST(64) MEET), 0, 0);
    expect_forbidden(PAIR(SET(64) "st.release.gpu.u32 [%gpu1], 1;" MEET, WAIT("ld.acquire.gpu", "%gpu1", 1) KEEP_FIRST(64) MEET), 0, 0);
}

Test(outcome, coherence)
{
    expect_forbidden(PAIR(SET(0) KEEP_FIRST(0) MEET, MEET), 0, 0);
    expect_forbidden(PAIR(SET(0) "st.relaxed.sys.u32 [%gpu1], 2;" MEET, WAIT("ld.relaxed.sys", "%gpu1", 2) KEEP_FIRST(0) MEET), 1, 0);
}

Test(outcome, vectors_tear_at_8_bytes)
{
    expect_allowed(PAIR("st.relaxed.sys.v2.u64 [%gpu1], {1, 1};" MEET, WAIT("ld.relaxed.sys", "%gpu1+8", 1) KEEP_FIRST(0) MEET), 0, 0);
    cr_expect_eq(count_outcomes(PAIR("st.relaxed.sys.u64 [%gpu1], 0x100000001;" MEET, WAIT("ld.relaxed.sys", "%gpu1+4", 1) KEEP_FIRST(0) MEET), false, 0, 0), 0);
    cr_expect_eq(count_outcomes(PAIR("{ .reg .b128 q; mov.b128 q, {%gpu1, %gpu1}; st.relaxed.sys.b128 [%gpu1], q; }" MEET,
        WAIT("ld.relaxed.sys", "%gpu1+8", 1) KEEP_FIRST(0) MEET), false, 0, 0), 0);
}

#define TAKE_TICKET "atom.add.u32 %r0, [%gpu0], 1; setp.eq.u32 %p0, %r0, 0;"

Test(outcome, any_block_or_warp_may_be_first)
{
    expect_allowed(PAIR(TAKE_TICKET, TAKE_TICKET "@%p0 st.u32 [%gpu0+256], 1;"), 1, 0);
    expect_allowed(&(struct scenario){.parties = {{{TAKE_TICKET "@%p0 st.u32 [%gpu0+256], %t;"}, .threads = 96}}}, 64, 0);
}

Test(outcome, a_seed_repeats_its_schedule)
{
    static const struct scenario tickets = {.parties = {{{
        "atom.add.u32 %r0, [%gpu0], 1; mul.wide.u32 %d0, %r0, 4; add.u64 %d0, %d0, %gpu1;"
        "mad.lo.u32 %r1, %b, 1000, %t; st.u32 [%d0], %r1;"}, .threads = 256, .blocks = 8}}};
    /* clang-format on */
    static uint32_t orders[3][2048];
    for (int i = 0; i < 3; i++)
        memcpy(orders[i],
               rig_run(&tickets, (struct gpusim_options){.hostile = true, .seed = i / 2})->words[1],
               sizeof orders[i]);
    cr_expect_arr_eq(orders[0], orders[1], sizeof orders[0]);
    cr_expect_arr_neq(orders[0], orders[2], sizeof orders[0]);
}
