/* Whatever is undefined, illegal or unknown stops the run by name. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/gpusim/engine/tests/phrases.h"
#include "tests/gpusim/engine/tests/rig.h"

static void expect_stop(const struct scenario *scenario, const char *words)
{
    const char *error = rig_run(scenario, (struct gpusim_options){0})->error;
    cr_expect_not_null(strstr(error, words), "%s: expected \"%s\", got \"%s\"",
                       scenario->parties[0].kernels[0], words, error);
}

#define STOPS(body, words) \
    expect_stop(&(struct scenario){.parties = {{{body}, .threads = 64}}}, words)
#define UNKNOWN "illegal, or unknown to the simulator"

/* clang-format off */
Test(strictness, addresses)
{
    STOPS("ld.u32 %r0, [%gpu0+65536];", "0x10010000 is not mapped");
    STOPS("add.u64 %d0, %gpu0, %at; ld.v2.u64 {%d1, %d2}, [%d0+64528];", "thread 63");
    STOPS("ld.u32 %r0, [%gpu0+2];", "is misaligned");
    STOPS("mad.wide.u32 %d0, %t, 4, %gpu0; st.u64 [%d0], 0;", "0x10000004 is misaligned");
    STOPS("st.v4.u32 [%gpu0+8], {0, 0, 0, 0};", "is misaligned");
    STOPS("ld.u8 %r0, [%freed];", "was freed");
    STOPS("st.u8 [%readonly], 0;", "may only be read");
    STOPS("red.add.u32 [%readonly], 1;", "may only be read");
    STOPS("ld.shared.u32 %r0, [tile+1024];", "shared address 0x400 is out of bounds");
    STOPS("ld.param.u64 %d0, [areas+64];", "parameter address 0x40 is out of bounds");
    STOPS("cvta.param.u64 %d0, areas; st.u8 [%d0], 0;", "may only be read");
    STOPS(".local .align 4 .b8 stack[16]; st.local.u32 [stack+16], 0;", "local address 0x10 is out of bounds");
    STOPS("cvta.shared.u64 %d0, tile; ld.global.u32 %r0, [%d0];", "not in the state space");
}

Test(strictness, message_names_the_place)
{
    static const struct scenario stray = {.parties = {{{"\n.loc 1 12 3\n" BLOCK(2, THREAD(37, "st.u16 [%freed+6], 0;"))}, 3, 64, 4}}};
    cr_assert_str_eq(rig_run(&stray, (struct gpusim_options){0})->error,
                     "illegal write of 2 bytes: global address 0x80000006 was freed\n"
                     "  in kernel k on GPU 3, block 2, thread 37: st.u16 at rig.cu:12");
}

Test(strictness, multicast)
{
    STOPS("st.u32 [%multi], 0;", "which only multimem may use");
    STOPS("ld.u32 %r0, [%multi];", "which only multimem may use");
    STOPS("multimem.st.f32 [%gpu0], 0.0;", "is not a multicast address");
    STOPS("multimem.ld_reduce.min.f32 %r0, [%multi];", UNKNOWN);
    STOPS("multimem.ld_reduce.add.s64 %d0, [%multi];", UNKNOWN);
    STOPS("multimem.ld_reduce.add.f16 %h0, [%multi];", UNKNOWN);
    STOPS("multimem.ld_reduce.add.e4m3x4 %r0, [%multi];", ".target is too old");
    expect_stop(&(struct scenario){.target = 80, .parties = {{{"multimem.st.f32 [%multi], 0.0;"}}}}, ".target is too old");

    const struct outcome *relaxed = rig_run(&(struct scenario){.parties = {{{"st.u32 [%multi], 7;"}}}},
                                            (struct gpusim_options){.plain_multicast = true});
    cr_expect(relaxed->words[0][0] == 7 && relaxed->words[1][0] == 7, "%s", relaxed->error);
}

Test(strictness, instructions)
{
    STOPS("frobnicate.u32 %r0, %r1;", "cannot run \"frobnicate.u32 %r0, %r1\"");
    STOPS("add.quickly.u32 %r0, %r1, %r2;", UNKNOWN);
    STOPS("mov.u32 %r0, %nonesuch;", UNKNOWN);
    STOPS("st.acquire.sys.u32 [%gpu0], 0;", UNKNOWN);
    STOPS("ld.relaxed.u32 %r0, [%gpu0];", "an ordering and a scope");
    STOPS("add.u32 %r0, %d1, %r2;", "a register's size");
    STOPS("add.u32 %r0, %r1;", "operand");
    STOPS("add.u32 %r0, %r1, %r99;", "is not defined");
    STOPS("add.u32 %r0 %r1;", "line 13 of the PTX");
    STOPS("bra NOWHERE;", "NOWHERE");
    STOPS("call missing;", "no module defines missing");
    STOPS("call %gpu0;", "is not a function");
    STOPS("LIST: .branchtargets A, B; brx.idx %t, LIST; A: B:", "outside a list of 2");
    STOPS(THREAD(5, "trap;"), "trap");
    expect_stop(&(struct scenario){.declarations = ".func f { call f; }", .parties = {{{"call f;"}}}}, "calls itself");
    expect_stop(&(struct scenario){.declarations = ".texture t;", .parties = {{{""}}}}, "does not know this directive");
}

Test(strictness, barriers)
{
    STOPS(WARP(0, "bar.sync 1;") WARP(1, "bar.sync 2;"), "barrier deadlock");
    STOPS("bar.sync 1, 96;", "barrier deadlock");
    STOPS(THREAD(0, "bar.warp.sync 3;") "barrier.sync 0;", "barrier deadlock");
    STOPS("@%first bar.sync 0; @!%first bar.sync 0;", "different barriers");
    STOPS(WARP(0, "bar.sync 1, 64;") WARP(1, "bar.sync 1, 32;"), "disagree");
    STOPS("bar.sync 16;", "no barrier 16");
    STOPS("bar.sync 1, 40;", "for 40 threads");
    STOPS("vote.sync.any.pred %p0, %first, 1;", "not in its member mask");
}
/* clang-format on */
