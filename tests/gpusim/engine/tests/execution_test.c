/* What compiled C++ cannot ask for or cannot check on the host. arithmetic.cu has the rest. */
#include <criterion/criterion.h>

#include "tests/gpusim/engine/tests/phrases.h"
#include "tests/gpusim/engine/tests/rig.h"

#define KEEP_R0 "mul.wide.u32 %d3, %t, 4; add.u64 %d3, %d3, %gpu3; st.u32 [%d3], %r0;"

static const uint32_t *results(const struct scenario *scenario)
{
    const struct outcome *outcome = rig_run(scenario, (struct gpusim_options){.races = true});
    cr_assert_str_empty(outcome->error);
    return outcome->words[3];
}

/* Each thread t must end with `expected` in %r0. */
#define EXPECT_IN(count, body, expected, ...)                                                     \
    do {                                                                                          \
        const uint32_t *got = results(                                                            \
            &(struct scenario){.parties = {{{body KEEP_R0}, .threads = (count)}}, __VA_ARGS__});  \
        for (uint32_t t = 0; t < (count); t++)                                                    \
            cr_assert_eq(got[t], (uint32_t)(expected), "%s: thread %u has %#x", body, t, got[t]); \
    } while (0)
#define EXPECT(count, body, expected) EXPECT_IN(count, body, expected, .target = 100)

/* clang-format off */
#define ODD "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1;"
#define FROM_P1 "selp.u32 %r0, 1, 0, %p1;"

Test(execution, shuffles)
{
    EXPECT(64, "shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", t ^ 5);
    EXPECT(64, "shfl.sync.up.b32 %r0, %t, 3, 0, -1;", t % 32 < 3 ? t : t - 3);
    EXPECT(32, "shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1;", t % 8 < 5 ? t + 3 : t);
    EXPECT(32, "shfl.sync.down.b32 %r2|%p1, %t, 3, 0x181f, -1;" FROM_P1, t % 8 < 5);
    EXPECT(32, "mov.u32 %r0, %t; shfl.sync.idx.b32 %r0, %r0, 18, 0x101f, -1;", t / 16 * 16 + 2);
}

Test(execution, votes)
{
    EXPECT(40, ODD "vote.sync.ballot.b32 %r0, !%p0, -1;", t < 32 ? 0x55555555 : 0x55);
    EXPECT(64, "vote.sync.any.pred %p1, %first, -1;" FROM_P1, t < 32);
    EXPECT(64, "vote.sync.all.pred %p1, !%first, -1;" FROM_P1, t >= 32);
    EXPECT(32, ODD "selp.u32 %r2, 0xaaaaaaaa, 0x55555555, %p0; vote.sync.uni.pred %p1, %first, %r2;" FROM_P1, t % 2);
    EXPECT(32, "shr.u32 %r1, %t, 3; match.any.sync.b32 %r0, %r1, -1;", 0xffU << t / 8 * 8);
    EXPECT(64, "redux.sync.add.u32 %r0, %t, -1;", 496 + t / 32 * 1024);
    EXPECT(70, ODD "bar.red.popc.u32 %r0, 3, %p0;", 35);
    EXPECT(70, "barrier.red.or.pred %p1, 0, %first;" FROM_P1, 1);
    EXPECT(70, "bar.red.and.pred %p1, 0, 96, !%first;" FROM_P1, 0);
}

Test(execution, lanes_move_independently)
{
    /* Each lane waits for the one above it, and only then lets the one below go. */
    EXPECT(64, "sub.u32 %r2, 63, %t; AGAIN: ld.acquire.cta.u32 %r0, [%gpu0]; setp.ne.u32 %p0, %r0, %r2;"
               "@%p0 bra AGAIN; add.u32 %r1, %r0, 1; st.release.cta.u32 [%gpu0], %r1;", 63 - t);
    /* A vote waits for a lane that is held up. */
    EXPECT(64, THREAD(1, WAIT("ld.relaxed.cta", "%gpu0", 1)) THREAD(40, "st.relaxed.cta.u32 [%gpu0], 1;")
               "setp.lt.u32 %p0, %t, 2; vote.sync.ballot.b32 %r0, %p0, -1;", t < 32 ? 3 : 0);
    EXPECT(32, ODD "@%p0 bra OTHER; bar.warp.sync -1; bra DONE; OTHER: bar.warp.sync -1; DONE: mov.u32 %r0, 1;", 1);
    /* Barriers do not wait for threads that have exited. */
    EXPECT(96, "setp.gt.u32 %p0, %t, 40; @%p0 bra LATE; bar.warp.sync -1; bar.red.popc.u32 %r0, 0, !%p0; bra DONE;"
               "LATE: exit; DONE:", t > 40 ? 0 : 41);
    EXPECT(32, "rem.u32 %r1, %t, 3; LIST: .branchtargets A, B, C; mov.u32 %r0, 0; brx.idx %r1, LIST;"
               "A: add.u32 %r0, %r0, 1; B: add.u32 %r0, %r0, 1; C:", 2 - t % 3);
}

Test(execution, blocks_wait_for_room)
{
    /* Each block notes the most that were ever resident, and lingers for a turn. */
    const uint32_t *got = results(&(struct scenario){.places = 3, .parties = {{{
        "atom.add.u32 %r0, [%gpu0], 1; add.u32 %r0, %r0, 1; red.max.u32 [%gpu3], %r0; mov.u32 %r1, 0;"
        "AGAIN: nanosleep.u32 1; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 2; @%p0 bra AGAIN;"
        "red.add.u32 [%gpu0], -1; red.add.u32 [%gpu3+4], 1;"}, .blocks = 20}}});
    cr_expect_eq(got[0], 3);
    cr_expect_eq(got[1], 20);
}

Test(execution, modules_link)
{
    EXPECT_IN(32,
        "ld.global.u64 %d0, [table+8]; ld.global.u64 %d1, [pointer]; ld.u32 %r1, [%d1]; add.u32 %r1, %r1, %t;"
        "@%first st.shared.u32 [common], 100; bar.sync 0;"
        "{ .param .b32 in; .param .b32 out; st.param.b32 [in], %r1;"
        "  P: .callprototype (.param .b32 _) _ (.param .b32 _); call (out), %d0, (in), P; ld.param.b32 %r0, [out]; }",
        100 + 7 + t + 5,
        .declarations = ".extern .func (.param .b32 y) add(.param .b32 x); .extern .shared .align 4 .u32 common;"
                        ".extern .global .u32 numbers[2]; .global .u32 own = 9;"
                        ".global .u64 table[2] = {0, add}; .global .u64 pointer = generic(numbers)+4;",
        .library = ".version 8.8 .target sm_90 .address_size 64 .visible .shared .align 4 .u32 common;"
                   ".visible .global .u32 numbers[2] = {6, 7}; .global .u32 own = 5;"
                   ".visible .func (.param .b32 y) add(.param .b32 x) { .reg .b32 a, b; ld.param.b32 a, [x];"
                   "ld.shared.u32 b, [common]; add.u32 a, a, b; ld.global.u32 b, [own]; add.u32 a, a, b;"
                   "st.param.b32 [y], a; ret; }");
}

Test(execution, integer_forms_that_nvcc_seldom_emits)
{
    EXPECT(1, "vadd4.s32.s32.s32.sat %r0, 0x7f80ff01, 0x01ff0102, 0;", 0x7f800003);
    EXPECT(1, "vmin2.u32.u32.u32.add %r0, 0x00050009, 0xffff0002, 100;", 107);
    EXPECT(1, "bfe.s32 %r0, 0x00000a00, 8, 4;", -6);
    EXPECT(1, "bfe.s32 %r0, 0x80000000, 28, 8;", -8);
    EXPECT(1, "bfe.u32 %r0, -1, 30, 8;", 3);
    EXPECT(1, "bfi.b32 %r0, 0xff, 0, 28, 8;", 0xf0000000);
    EXPECT(1, "bfind.s32 %r0, -5;", 2);
    EXPECT(1, "shl.b32 %r0, 1, 32;", 0);
    EXPECT(1, "shr.s32 %r0, -5, 99;", -1);
    EXPECT(1, "prmt.b32 %r0, 0x00800011, 0x22, 0x4a80;", 0x22ff0011);
    EXPECT(1, "add.sat.s32 %r0, 0x7fffffff, 5;", 0x7fffffff);
    EXPECT(1, "cvt.sat.s8.s32 %r0, -300;", -128);
    EXPECT(1, "cvt.u16.s8 %r0, 0x80;", 0xff80);
    EXPECT(1, "add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 4, 0;", 5);
    EXPECT(1, "sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 4, 0;", 3);
    EXPECT(1, "mad.hi.cc.u32 %r1, -1, -1, 2; madc.lo.u32 %r0, 3, 3, 0;", 10);
    EXPECT(1, "dp2a.hi.s32.u32 %r0, 0x0002ffff, 0xff030000, 1;", 1 - 3 + 2 * 255);
    EXPECT(2, "setp.lt.and.s32 %p0|%p1, 3, 2, !%first;" FROM_P1, t == 1);
    EXPECT(1, "st.u32 [%gpu0], 0x8001; ld.v2.s8 {%r1, %r0}, [%gpu0];", -128);
}

#define ATOM(first, operation) "st.u32 [%gpu0], " #first ";" operation "ld.u32 %r0, [%gpu0];"

Test(execution, atomics)
{
    EXPECT(64, "atom.add.u32 %r1, [%gpu0], %t; bar.sync 0; ld.u32 %r0, [%gpu0];", 63 * 64 / 2);
    EXPECT(1, ATOM(5, "red.min.s32 [%gpu0], -3;"), -3);
    EXPECT(1, ATOM(5, "red.min.u32 [%gpu0], -3;"), 5);
    EXPECT(1, ATOM(5, "red.inc.u32 [%gpu0], 5;"), 0);
    EXPECT(1, ATOM(0, "red.dec.u32 [%gpu0], 9;"), 9);
    EXPECT(1, ATOM(5, "atom.cas.b32 %r1, [%gpu0], 4, 8; atom.cas.b32 %r1, [%gpu0], %r1, 9;"), 9);
    EXPECT(1, ATOM(5, "atom.exch.b32 %r1, [%gpu0], 3; red.xor.b32 [%gpu0], %r1;"), 6);
    EXPECT(1, ATOM(0x3f800000, "red.add.f32 [%gpu0], 2.0;"), 0x40400000);
    EXPECT(1, ATOM(1, "red.add.f32 [%gpu0], 0f00000001;"), 0); /* subnormals are flushed */
    EXPECT(1, ATOM(0x3c004000, "mov.b32 %r1, 0x3c003c00; red.add.noftz.f16x2 [%gpu0], %r1;"), 0x40004200);
}

#define COPIES(a, b) "st.u32 [%gpu0], " #a "; st.u32 [%gpu1], " #b "; fence.proxy.alias;"
#define REDUCE(form) "multimem.ld_reduce." form " %r0, [%multi];"

Test(execution, multimem)
{
    EXPECT(1, COPIES(0x3f800000, 0x40000000) REDUCE("add.f32"), 0x40400000);
    EXPECT(1, COPIES(-2, 3) REDUCE("min.s32"), -2);
    EXPECT(1, COPIES(-2, 3) REDUCE("min.u32"), 3);
    EXPECT(1, COPIES(6, 3) REDUCE("xor.b32"), 5);
    EXPECT(1, COPIES(-1, 1) "multimem.ld_reduce.add.u64 %d0, [%multi]; mov.b64 {_, %r0}, %d0;", 1);
    EXPECT(1, COPIES(0x3c004000, 0x4200bc00) REDUCE("add.acc::f32.f16x2"), 0x44003c00);
    EXPECT(1, COPIES(0x3f804000, 0x4040bf80) REDUCE("max.bf16x2"), 0x40404000);
    EXPECT(1, COPIES(0x38404448, 0x38383838) REDUCE("add.acc::f16.e4m3x4"), 0x4044484a);
    EXPECT(1, COPIES(0x3f804000, 0x4040bf80) "multimem.ld_reduce.add.v2.bf16 {%h0, %h1}, [%multi]; mov.b32 %r0, {%h0, %h1};", 0x40803f80);
    EXPECT(1, COPIES(1, 20) "multimem.red.add.u32 [%multi], 300;" REDUCE("add.u32"), 621);
    EXPECT(32, "add.u64 %d0, %multi, %at; cvt.rn.f32.u32 %r1, %t; multimem.st.v4.f32 [%d0], {0.0, 0.0, %r1, 0.0};"
               "multimem.ld_reduce.add.v4.f32 {%r2, %r3, %r4, %r5}, [%d0]; cvt.rzi.u32.f32 %r0, %r4;", 2 * t);
}
/* clang-format on */
