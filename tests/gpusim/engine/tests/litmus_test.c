/* Litmus tests, each with the verdict that chapter 8 of the PTX specification gives. */
#include <criterion/criterion.h>
#include <sched.h>
#include <string.h>

#include "tests/gpusim/engine/tests/phrases.h"
#include "tests/gpusim/engine/tests/rig.h"

/* clang-format off */
#define DATA "%gpu1+256"
#define FLAG "%gpu1"
#define WRITE "st.u32 [" DATA "], 1;"
#define READ "ld.u32 %r0, [" DATA "];"
#define SET(store) store ".u32 [" FLAG "], 1;"
#define GET(load) WAIT(load, FLAG, 1)
#define RELEASE SET("st.release.sys")
#define ACQUIRE GET("ld.acquire.sys")
#define RELAXED_SET SET("st.relaxed.sys")
#define RELAXED_GET GET("ld.relaxed.sys")
#define BAR "bar.sync 0;"
#define ALIAS "fence.proxy.alias;"

#define CLEAN NULL
#define RAW "data race: read after write"
#define WAR "data race: write after read"
#define WAW "data race: write after write"
#define RACE "data race: "

#define TWO_GPUS(first, second) {.parties = {{{first}, .gpu = 0}, {{second}, .gpu = 1}}}
#define TWO_KERNELS(first, second) {.parties = {{{first}, .gpu = 1}, {{second}, .gpu = 1}}}
#define TWO_BLOCKS(first, second) {.parties = {{{BLOCK(0, first) BLOCK(1, second)}, .blocks = 2}}}
#define ONE_BLOCK(count, body) {.parties = {{{body}, .threads = (count)}}}
#define TWO_THREADS(first, second) ONE_BLOCK(64, THREAD(0, first) THREAD(33, second))
#define TWO_TEAMS(first, second) \
    {.parties = {{{first}, .gpu = 0, .threads = 96}, {{second}, .gpu = 1, .threads = 96}}}
#define THREE_GPUS(first, second, third) \
    {.parties = {{{first}, .gpu = 0}, {{second}, .gpu = 1}, {{third}, .gpu = 2}}}

struct litmus {
    const char *name;
    const char *verdict;
    struct scenario scenario;
};

/* A verdict must not depend on the schedule. */
static void judge(const struct litmus *tests, size_t count)
{
    for (const struct litmus *test = tests; test < tests + count; test++) {
        for (uint64_t seed = 0; seed < 4; seed++) {
            struct gpusim_options options = {.races = true, .hostile = seed > 0, .seed = seed};
            const char *error = rig_run(&test->scenario, options)->error;
            cr_expect(test->verdict ? strstr(error, test->verdict) != NULL : !*error,
                      "%s, seed %d: expected \"%s\", got \"%s\"", test->name, (int)seed,
                      test->verdict ? test->verdict : "", error);
        }
    }
}
#define JUDGE(...) \
    static const struct litmus tests[] = {__VA_ARGS__}; \
    judge(tests, sizeof tests / sizeof tests[0])

Test(litmus, message_passing)
{
    JUDGE(
        {"release and acquire", CLEAN, TWO_GPUS(WRITE RELEASE, ACQUIRE READ)},
        {"no release", RAW, TWO_GPUS(WRITE RELAXED_SET, ACQUIRE READ)},
        {"no acquire", RAW, TWO_GPUS(WRITE RELEASE, RELAXED_GET READ)},
        {"volatile orders nothing", RAW, TWO_GPUS(WRITE SET("st.volatile"), GET("ld.volatile") READ)},
        {"write after the release", RACE, TWO_GPUS(RELEASE WRITE "st.relaxed.sys.u32 [%gpu1+16], 1;",
            ACQUIRE WAIT("ld.relaxed.sys", "%gpu1+16", 1) READ)},
        {"write after read", CLEAN, TWO_GPUS(READ RELEASE, ACQUIRE WRITE)},
        {"write after read, no release", WAR, TWO_GPUS(READ RELAXED_SET, ACQUIRE WRITE)},
        {"write after write", CLEAN, TWO_GPUS(WRITE RELEASE, ACQUIRE WRITE)},
        {"write after write, no acquire", WAW, TWO_GPUS(WRITE RELEASE, RELAXED_GET WRITE)},
        {"two reads", CLEAN, TWO_GPUS(READ RELAXED_SET, RELAXED_GET READ)},
        {"neighbouring bytes", CLEAN, TWO_GPUS("st.u8 [%gpu1+256], 1;" RELAXED_SET,
            RELAXED_GET "st.u8 [%gpu1+257], 1; ld.u16 %h0, [%gpu1+258];")},
        {"one byte of a vector", RAW, TWO_GPUS("st.u8 [%gpu1+271], 1;" RELAXED_SET,
            RELAXED_GET "ld.v2.u64 {%d0, %d1}, [%gpu1+256];")},
        {"a release covers only its own word", RAW,
            TWO_GPUS(WRITE "st.release.sys.u32 [%gpu1+16], 1;" RELAXED_SET, ACQUIRE READ)},
        {"and later stores to that word", CLEAN,
            TWO_GPUS(WRITE RELEASE "st.relaxed.sys.u32 [%gpu1], 2;", WAIT("ld.acquire.sys", FLAG, 2) READ)});
}

Test(litmus, fences)
{
    JUDGE(
        {"both", CLEAN, TWO_GPUS(WRITE "fence.acq_rel.sys;" RELAXED_SET, RELAXED_GET "fence.acq_rel.sys;" READ)},
        {"membar", CLEAN, TWO_GPUS(WRITE "membar.sys;" SET("st.volatile"), GET("ld.volatile") "membar.sys;" READ)},
        {"one-way", CLEAN, TWO_GPUS(WRITE "fence.release.sys;" RELAXED_SET, RELAXED_GET "fence.acquire.sys;" READ)},
        {"poll, then acquire", CLEAN, TWO_GPUS(WRITE RELEASE, RELAXED_GET "ld.acquire.sys.u32 %r1, [%gpu1];" READ)},
        {"acquire fence to release", RAW, TWO_GPUS(WRITE "fence.acquire.sys;" RELAXED_SET, ACQUIRE READ)},
        {"release fence to acquire", RAW, TWO_GPUS(WRITE RELEASE, RELAXED_GET "fence.release.sys;" READ)},
        {"before the write", RAW, TWO_GPUS("fence.sc.sys;" WRITE RELAXED_SET, ACQUIRE READ)},
        {"before the wait", RAW, TWO_GPUS(WRITE RELEASE, "fence.sc.sys;" RELAXED_GET READ)},
        {"in another thread", RAW, TWO_TEAMS(THREAD(0, WRITE) BAR THREAD(1, "fence.sc.sys;")
            THREAD(2, RELAXED_SET), THREAD(0, ACQUIRE READ))},
        {"before a vector flag", CLEAN, TWO_GPUS(WRITE "fence.acq_rel.sys; st.relaxed.sys.v2.u32 [%gpu1], {1, 1};",
            ACQUIRE READ)});
}

Test(litmus, scopes)
{
    JUDGE(
        {"gpu release between GPUs", RACE, TWO_GPUS(WRITE SET("st.release.gpu"), ACQUIRE READ)},
        {"gpu acquire between GPUs", RACE, TWO_GPUS(WRITE RELEASE, GET("ld.acquire.gpu") READ)},
        {"gpu fence between GPUs", RAW, TWO_GPUS(WRITE "fence.sc.gpu;" RELAXED_SET, ACQUIRE READ)},
        {"gpu fence in the reader", RAW, TWO_GPUS(WRITE RELEASE, RELAXED_GET "fence.sc.gpu;" READ)},
        {"a later gpu fence", CLEAN, TWO_GPUS(WRITE "fence.sc.sys; fence.sc.gpu;" RELAXED_SET, ACQUIRE READ)},
        {"gpu between kernels", CLEAN, TWO_KERNELS(WRITE SET("st.release.gpu"), GET("ld.acquire.gpu") READ)},
        {"gpu between blocks", CLEAN, TWO_BLOCKS(WRITE SET("st.release.gpu"), GET("ld.acquire.gpu") READ)},
        {"cta between blocks", RACE, TWO_BLOCKS(WRITE SET("st.release.cta"), GET("ld.acquire.cta") READ)},
        {"cta fence between blocks", RAW, TWO_BLOCKS(WRITE "membar.cta;" RELAXED_SET, ACQUIRE READ)},
        {"cta in a block", CLEAN, TWO_THREADS(WRITE SET("st.release.cta"), GET("ld.acquire.cta") READ)},
        {"narrow, then wide", CLEAN, {.parties = {
            {{BLOCK(0, WRITE "st.release.gpu.u32 [%gpu0], 1;")
              BLOCK(1, WAIT("ld.acquire.gpu", "%gpu0", 1) RELEASE)}, .gpu = 0, .blocks = 2},
            {{ACQUIRE READ}, .gpu = 1}}}});
}

Test(litmus, morally_strong_accesses)
{
    JUDGE(
        {"relaxed data", CLEAN, TWO_GPUS("st.relaxed.sys.v2.u64 [%gpu1+256], {1, 1};" RELAXED_SET,
            RELAXED_GET "ld.relaxed.sys.v2.u64 {%d0, %d1}, [%gpu1+256];")},
        {"read weakly", RAW, TWO_GPUS("st.relaxed.sys.u32 [%gpu1+256], 1;" RELAXED_SET, RELAXED_GET READ)},
        {"sizes differ", RAW, TWO_GPUS("st.relaxed.sys.u64 [%gpu1+256], 1;" RELAXED_SET,
            RELAXED_GET "ld.relaxed.sys.u32 %r0, [%gpu1+256];")},
        {"atomics of gpu scope", WAW, TWO_GPUS("red.add.u32 [%gpu1+256], 1;" RELAXED_SET,
            RELAXED_GET "red.add.u32 [%gpu1+256], 1;")},
        {"a strong write hides no other", RAW, TWO_GPUS("st.relaxed.sys.u32 [%gpu1+256], 1; fence.sc.sys;" RELAXED_SET,
            RELAXED_GET "st.relaxed.sys.u32 [%gpu1+256], 2;" READ)},
        {"nor a strong read", WAR, TWO_GPUS("ld.relaxed.sys.u32 %r0, [%gpu1+256];" RELAXED_SET,
            RELAXED_GET "st.relaxed.sys.u32 [%gpu1+256], 2;" WRITE)},
        {"an update follows what it reads", CLEAN, TWO_GPUS("red.sys.add.u32 [%gpu1+256], 1;" RELAXED_SET,
            RELAXED_GET "atom.sys.add.u32 %r0, [%gpu1+256], 1;" WRITE)},
        {"atomics of system scope", CLEAN, TWO_GPUS("red.sys.add.u32 [%gpu1+256], 1;", "red.sys.add.u32 [%gpu1+256], 1;")});
}

#define SECOND_FLAG "%gpu2"
#define LOCK "{ AGAIN: atom.acquire.gpu.cas.b32 %r7, [%gpu1], 0, 1; setp.ne.u32 %p3, %r7, 0; @%p3 bra AGAIN; }"

Test(litmus, chains_and_counters)
{
    JUDGE(
        {"through a third", CLEAN, THREE_GPUS(WRITE RELEASE, ACQUIRE "st.release.sys.u32 [%gpu2], 1;",
            WAIT("ld.acquire.sys", SECOND_FLAG, 1) READ)},
        {"that does not acquire", RAW, THREE_GPUS(WRITE RELEASE, RELAXED_GET "st.release.sys.u32 [%gpu2], 1;",
            WAIT("ld.acquire.sys", SECOND_FLAG, 1) READ)},
        {"through an update", CLEAN, THREE_GPUS(WRITE RELEASE, RELAXED_GET "red.sys.add.u32 [%gpu1], 1;",
            RELAXED_GET WAIT("ld.relaxed.sys", FLAG, 2) "ld.acquire.sys.u32 %r1, [%gpu1];" READ)},
        {"not through a store", RAW, THREE_GPUS(WRITE RELEASE, RELAXED_GET "st.relaxed.sys.u32 [%gpu1], 2;",
            WAIT("ld.relaxed.sys", FLAG, 2) "ld.acquire.sys.u32 %r1, [%gpu1];" READ)},
        {"red never acquires", RAW, TWO_GPUS(WRITE RELEASE "st.relaxed.sys.u32 [%gpu2], 1;",
            WAIT("ld.relaxed.sys", SECOND_FLAG, 1) "red.sys.add.u32 [%gpu1], 1; fence.sc.sys;" READ)},
        {"a lock", CLEAN, {.parties = {{{LOCK READ WRITE "st.release.gpu.u32 [%gpu1], 0;"}, 1, 40, 3}}}},
        {"a lock without release", RACE, {.parties = {{{LOCK READ WRITE "st.relaxed.gpu.u32 [%gpu1], 0;"}, 1, 1, 2}}}},
        /* The writer is at 2 before the reader looks, but the reader has waited only for 1. */
        {"a counter that runs ahead", RAW, TWO_GPUS(
            RELEASE WRITE "st.release.sys.u32 [%gpu1], 2; fence.sc.sys; st.relaxed.sys.u32 [%gpu2], 1;",
            WAIT("ld.relaxed.sys", SECOND_FLAG, 1) ACQUIRE READ)});
}

#define OWN_SLOT "add.u64 %d0, %gpu1, %at;"
#define NEXT_SLOT "xor.b64 %d1, %at, 16; add.u64 %d0, %gpu1, %d1;"
#define WRITE_SLOT "st.v2.u64 [%d0+256], {0, 0};"
#define READ_SLOT "ld.v2.u64 {%d2, %d3}, [%d0+256];"
#define OWN_WORD "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], 1;"
#define NEXT_WORD "xor.b32 %r2, %r2, 4; ld.shared.u32 %r0, [%r2];"

Test(litmus, barriers)
{
    JUDGE(
        {"bar.sync", CLEAN, ONE_BLOCK(64, THREAD(0, WRITE) BAR THREAD(33, READ))},
        {"none between warps", RACE, TWO_THREADS(WRITE, READ)},
        {"none between lanes", RAW, ONE_BLOCK(32, OWN_SLOT WRITE_SLOT NEXT_SLOT READ_SLOT)},
        {"a lane follows itself", CLEAN, ONE_BLOCK(64, OWN_SLOT WRITE_SLOT READ_SLOT WRITE_SLOT)},
        {"all write one word", WAW, ONE_BLOCK(2, WRITE)},
        {"all read, the first writes", WAR, ONE_BLOCK(32, READ THREAD(0, WRITE))},
        {"all read, the last writes", "thread 31 and others of its warp", ONE_BLOCK(32, READ THREAD(31, READ WRITE))},
        {"all read, the last releases", WAR, {.parties = {{{READ THREAD(31, RELEASE)}, 0, 32}, {{ACQUIRE WRITE}, 1}}}},
        {"two read and meet", CLEAN, ONE_BLOCK(32, ONLY("setp.lt.u32 %p2, %t, 2", READ "bar.warp.sync 3;") THREAD(1, WRITE))},
        {"a thread that has exited", RAW, ONE_BLOCK(32, THREAD(5, WRITE "exit;") "barrier.sync 0;" READ)},
        {"after an earlier barrier", CLEAN, ONE_BLOCK(40, THREAD(5, WRITE) BAR THREAD(5, "exit;") "barrier.sync 0;" READ)},
        {"shared memory", "in shared memory", ONE_BLOCK(32, OWN_WORD NEXT_WORD)},
        {"bar.warp.sync", CLEAN, ONE_BLOCK(32, OWN_WORD "bar.warp.sync -1;" NEXT_WORD)},
        {"shfl orders no memory", RAW, ONE_BLOCK(32, OWN_WORD "shfl.sync.idx.b32 %r3, %t, 0, 31, -1;" NEXT_WORD)},
        {"blocks have their own shared memory", CLEAN, {.parties = {{{OWN_WORD}, 0, 32, 3}}}},
        {"not between blocks", RACE, TWO_BLOCKS(WRITE BAR, BAR READ)},
        {"named", CLEAN, ONE_BLOCK(96, WARP(0, THREAD(0, WRITE) "bar.arrive 1, 64;") WARP(2, "bar.sync 1, 64;" READ))},
        {"after arriving", RACE, ONE_BLOCK(64, WARP(0, "bar.arrive 1, 64;" THREAD(0, WRITE)) WARP(1, "bar.sync 1, 64;" READ))},
        {"arriving learns nothing", RACE, ONE_BLOCK(64, WARP(0, THREAD(0, WRITE) "bar.sync 1, 64;") WARP(1, "bar.arrive 1, 64;" READ))},
        {"a warp left out", RACE, ONE_BLOCK(96, THREAD(0, WRITE) WARP(1, "bar.sync 1, 64;") WARP(2, "bar.sync 1, 64;" READ))},
        {"teams", CLEAN, TWO_TEAMS(OWN_SLOT WRITE_SLOT BAR THREAD(70, RELEASE), THREAD(5, ACQUIRE) BAR OWN_SLOT READ_SLOT)},
        {"none before the release", RACE, TWO_TEAMS(OWN_SLOT WRITE_SLOT THREAD(70, RELEASE), THREAD(5, ACQUIRE) BAR OWN_SLOT READ_SLOT)},
        {"none after the acquire", RACE, TWO_TEAMS(OWN_SLOT WRITE_SLOT BAR THREAD(70, RELEASE), THREAD(5, ACQUIRE) OWN_SLOT READ_SLOT)});
}

#define MULTI_WRITE "multimem.st.f32 [%multi+256], 1.0;"
#define MULTI_READ "multimem.ld_reduce.add.f32 %r0, [%multi+256];"
#define NO_ALIAS_FENCE "with no fence.proxy.alias between"

Test(litmus, aliases)
{
    JUDGE(
        {"fence in the writer", CLEAN, TWO_GPUS(MULTI_WRITE ALIAS RELEASE, ACQUIRE READ)},
        {"fence in the reader", CLEAN, TWO_GPUS(MULTI_WRITE RELEASE, ACQUIRE ALIAS READ)},
        {"no fence", NO_ALIAS_FENCE, TWO_GPUS(MULTI_WRITE RELEASE, ACQUIRE READ)},
        {"no fence before the switch reads", NO_ALIAS_FENCE, TWO_GPUS(WRITE RELEASE, ACQUIRE MULTI_READ)},
        {"no fence before reuse", NO_ALIAS_FENCE, TWO_GPUS(MULTI_READ RELEASE, ACQUIRE WRITE)},
        {"fence off the path", NO_ALIAS_FENCE, TWO_GPUS(ALIAS MULTI_WRITE RELEASE ALIAS, ALIAS ACQUIRE READ)},
        {"fence alone", RAW, TWO_GPUS(MULTI_WRITE ALIAS RELAXED_SET, RELAXED_GET ALIAS READ)},
        {"one view needs none", CLEAN, TWO_GPUS(MULTI_WRITE RELEASE, ACQUIRE MULTI_READ)},
        {"one thread", NO_ALIAS_FENCE, ONE_BLOCK(1, WRITE MULTI_READ)},
        {"one thread with a fence", CLEAN, ONE_BLOCK(1, WRITE ALIAS MULTI_READ)},
        {"a kernel boundary", CLEAN, {.parties = {{{WRITE, MULTI_READ}}}}},
        {"a barrier in the switch", CLEAN, TWO_GPUS(WRITE "multimem.red.release.sys.add.u32 [%multi], 1;",
            "multimem.red.release.sys.add.u32 [%multi], 1;" WAIT("ld.acquire.sys", FLAG, 2) ALIAS MULTI_READ)});
}

Test(litmus, kernel_boundaries)
{
    JUDGE(
        {"one stream", CLEAN, {.parties = {{{BLOCK(1, WRITE), READ}, .blocks = 2}}}},
        {"two streams", RAW, TWO_KERNELS(WRITE RELAXED_SET, RELAXED_GET READ)},
        {"a start is no release", RAW, {.parties = {{{WRITE, RELAXED_SET}, 0}, {{ACQUIRE READ}, 1}}}},
        {"an end is no acquire", RAW, {.parties = {{{WRITE RELEASE}, 0}, {{RELAXED_GET, READ}, 1}}}},
        {"both carry order", CLEAN, {.parties = {{{WRITE, RELEASE}, 0}, {{ACQUIRE, READ}, 1}}}},
        {"through a third", CLEAN, {.parties = {{{WRITE RELEASE}, 0},
            {{ACQUIRE, "st.release.sys.u32 [%gpu2], 1;"}, 1}, {{WAIT("ld.acquire.sys", SECOND_FLAG, 1) READ}, 2}}}});
}

#define CACHED_READ "ld.global.nc.u32 %r0, [" DATA "];"
#define NOT_COHERENT "The load is not coherent"

Test(litmus, loads_that_are_not_coherent)
{
    JUDGE(
        {"after an acquire", NOT_COHERENT, TWO_GPUS(WRITE RELEASE, ACQUIRE CACHED_READ)},
        {"after the thread's own write", NOT_COHERENT, ONE_BLOCK(1, WRITE CACHED_READ)},
        {"ldu", NOT_COHERENT, ONE_BLOCK(1, WRITE "ldu.global.u32 %r0, [" DATA "];")},
        {"before it", CLEAN, ONE_BLOCK(1, CACHED_READ WRITE)},
        {"in the next kernel", CLEAN, {.parties = {{{WRITE RELEASE}, 0}, {{ACQUIRE, CACHED_READ}, 1}}}});
}

/* The specification orders these, by observation and by the order of fence.sc. The checker follows
 * neither, and docs/races.md says so. */
Test(litmus, false_alarms)
{
    JUDGE(
        {"a weak access to a flag that was seen", WAW, TWO_GPUS(RELEASE, ACQUIRE SET("st"))},
        {"fence.sc and a flag in different threads", RAW, TWO_TEAMS(THREAD(0, WRITE "fence.sc.sys;") BAR THREAD(1, RELAXED_SET),
            THREAD(0, RELAXED_GET "fence.sc.sys;" READ))});
}
/* clang-format on */

static void await_and_read(struct engine_task *task)
{
    while (*rig_word(RIG_ADDRESS(RIG_HOST)) == 0)
        sched_yield();
    engine_task_acquires(task, RIG_ADDRESS(RIG_HOST), 4, 1);
    engine_task_reads(task, RIG_ADDRESS(1) + 250, 100);
}

static void write_and_post(struct engine_task *task)
{
    engine_task_writes(task, RIG_ADDRESS(1) + 250, 100);
    engine_task_releases(task, RIG_ADDRESS(1), 4, 1);
    *rig_word(RIG_ADDRESS(1)) = 1;
}

static void read_and_complete(struct engine_task *task)
{
    await_and_read(task);
    engine_task_releases(task, RIG_ADDRESS(1), 4, 1);
    *rig_word(RIG_ADDRESS(1)) = 1;
}

static void await_and_write(struct engine_task *task)
{
    await_and_read(task);
    write_and_post(task);
}

/* clang-format off */
#define POST(store) store ".u32 [%host], 1;"
#define WITH_PROXY(proxy, body) {.parties = {{{body}, .gpu = 1}, {.stand_in = (proxy), .gpu = 1}}}

Test(litmus, towards_a_proxy)
{
    JUDGE(
        {"posting", CLEAN, WITH_PROXY(await_and_read, WRITE POST("st.release.sys"))},
        {"no release", RAW, WITH_PROXY(await_and_read, WRITE POST("st.relaxed.sys"))},
        {"gpu fence", RAW, WITH_PROXY(await_and_read, WRITE "membar.gl;" POST("st.relaxed.sys"))},
        {"receiving", CLEAN, WITH_PROXY(write_and_post, ACQUIRE READ)},
        {"no acquire", "write by a stand-in", WITH_PROXY(write_and_post, RELAXED_GET READ)},
        {"gpu acquire", RACE, WITH_PROXY(write_and_post, GET("ld.acquire.gpu") READ)},
        {"posting from a later kernel", RAW,
            {.parties = {{{WRITE, POST("st.relaxed.sys")}, .gpu = 1}, {.stand_in = await_and_read, .gpu = 1}}}},
        {"reusing what was sent", CLEAN, WITH_PROXY(read_and_complete, WRITE POST("st.release.sys") ACQUIRE WRITE)},
        {"no acquire before reuse", WAR, WITH_PROXY(read_and_complete, WRITE POST("st.release.sys") RELAXED_GET WRITE)},
        {"giving a credit", CLEAN, WITH_PROXY(await_and_write, READ POST("st.release.sys"))},
        {"no release before a credit", WAR, WITH_PROXY(await_and_write, READ POST("st.relaxed.sys"))});
}

/* clang-format on */

/* A proxy that the checker cannot see: it answers in host memory, and waits for a count there. */
enum { ANSWER_AT = 64, DONE_AT = 128, BUFFER_AT = 256 };

static void await_word(uint64_t address, uint32_t value)
{
    while (*rig_word(address) != value)
        gpusim_stalled(NULL);
}

static void nic_access(enum rig_area area, bool writes)
{
    struct gpusim_region region;
    gpusim_resolve(1, RIG_ADDRESS(area), &region);
    engine_nic_accesses(&region, RIG_ADDRESS(area) + BUFFER_AT, 1024, writes);
}

static void lend_twice(enum rig_area area, bool nic_writes)
{
    for (uint32_t turn = 1; turn <= 2; turn++) {
        if (nic_writes)
            nic_access(area, true);
        *rig_word(RIG_ADDRESS(RIG_HOST) + ANSWER_AT) = turn;
        await_word(RIG_ADDRESS(RIG_HOST) + DONE_AT, turn);
        if (!nic_writes)
            nic_access(area, false);
    }
}

#define PROXY(name, area, nic_writes)          \
    static void name(struct engine_task *task) \
    {                                          \
        (void)task;                            \
        await_word(RIG_ADDRESS(RIG_HOST), 1);  \
        lend_twice((area), (nic_writes));      \
    }
PROXY(sends, 1, false)
PROXY(receives, 1, true)
PROXY(sends_pinned, RIG_HOST, false)
PROXY(receives_pinned, RIG_HOST, true)

/* clang-format off */
#define REQUEST THREAD(0, POST("st.relaxed.sys"))
#define FILL(area) "add.u64 %d0, " area ", %at; st.u32 [%d0+256], 1;"
#define EMPTY(area) "add.u64 %d0, " area ", %at; ld.u32 %r0, [%d0+256];"
#define TURN(n, load, work, release) THREAD(0, WAIT(load, "%host+64", n)) BAR work \
    release THREAD(0, "st.relaxed.sys.u32 [%host+128], " #n ";")
#define FENCED BAR THREAD(0, "fence.acq_rel.sys;")
#define GOOD_TURN(n, work) TURN(n, "ld.acquire.sys", work, FENCED)
#define BEHIND(proxy, count, ...) \
    {.parties = {{{__VA_ARGS__}, .gpu = 1, .threads = 64, .blocks = (count)}, {.stand_in = (proxy)}}}
#define TURNS(proxy, load, work, release) \
    BEHIND(proxy, 1, REQUEST TURN(1, load, work, release) TURN(2, load, work, release))
#define NIC_READ_FIRST "first: a weak read by a NIC"
#define NIC_READS "then:  a weak read by a NIC"
#define NIC_WROTE_FIRST "first: a weak write by a NIC"
#define NIC_WRITES "then:  a weak write by a NIC"

Test(litmus, sending_through_a_nic)
{
    JUDGE(
        {"correct", CLEAN, TURNS(sends, "ld.acquire.sys", FILL("%gpu1"), FENCED)},
        {"pinned", CLEAN, TURNS(sends_pinned, "ld.acquire.sys", FILL("%host"), FENCED)},
        {"two blocks", CLEAN, BEHIND(sends, 2, REQUEST BLOCK(1, GOOD_TURN(1, FILL("%gpu1"))) BLOCK(0, GOOD_TURN(2, FILL("%gpu1"))))},
        {"two launches", CLEAN, BEHIND(sends, 1, REQUEST GOOD_TURN(1, FILL("%gpu1")), GOOD_TURN(2, FILL("%gpu1")))},
        {"filled by an earlier launch", CLEAN, BEHIND(sends, 1, FILL("%gpu1"), REQUEST GOOD_TURN(1, "") GOOD_TURN(2, ""))},
        {"no fence", NIC_READS, TURNS(sends, "ld.acquire.sys", FILL("%gpu1"), BAR)},
        {"no fence, pinned", NIC_READS, TURNS(sends_pinned, "ld.acquire.sys", FILL("%host"), BAR)},
        {"no barrier", RACE, TURNS(sends, "ld.acquire.sys", FILL("%gpu1"), THREAD(0, "fence.acq_rel.sys;"))},
        {"gpu fence", NIC_READS, TURNS(sends, "ld.acquire.sys", FILL("%gpu1"), BAR "fence.acq_rel.gpu;")},
        {"no acquire", NIC_READ_FIRST, TURNS(sends, "ld.relaxed.sys", FILL("%gpu1"), FENCED)});
}

Test(litmus, receiving_through_a_nic)
{
    JUDGE(
        {"correct", CLEAN, TURNS(receives, "ld.acquire.sys", EMPTY("%gpu1"), FENCED)},
        {"pinned", CLEAN, TURNS(receives_pinned, "ld.acquire.sys", EMPTY("%host"), FENCED)},
        {"a fence that acquires", CLEAN, TURNS(receives, "ld.relaxed.sys", FENCED BAR EMPTY("%gpu1"), FENCED)},
        {"two blocks", CLEAN, BEHIND(receives, 2, REQUEST BLOCK(1, GOOD_TURN(1, EMPTY("%gpu1"))) BLOCK(0, GOOD_TURN(2, EMPTY("%gpu1"))))},
        {"two launches", CLEAN, BEHIND(receives, 1, REQUEST GOOD_TURN(1, EMPTY("%gpu1")), GOOD_TURN(2, EMPTY("%gpu1")))},
        {"no acquire", NIC_WROTE_FIRST, TURNS(receives, "ld.relaxed.sys", EMPTY("%gpu1"), FENCED)},
        {"no acquire, pinned", NIC_WROTE_FIRST, TURNS(receives_pinned, "ld.relaxed.sys", EMPTY("%host"), FENCED)},
        {"gpu acquire", NIC_WROTE_FIRST, TURNS(receives, "ld.acquire.gpu", EMPTY("%gpu1"), FENCED)},
        {"an acquire of an unwritten word", NIC_WROTE_FIRST,
            TURNS(receives, "ld.relaxed.sys", "ld.acquire.sys.u32 %r1, [%host+32];" EMPTY("%gpu1"), FENCED)},
        {"no fence", NIC_WRITES, TURNS(receives, "ld.acquire.sys", EMPTY("%gpu1"), BAR)});
}

Test(litmus, report_names_both_accesses)
{
    static const struct scenario racy = {.parties = {
        {{".loc 1 7 1\n.loc 2 30 5, function_name $name, inlined_at 1 7 1\n" BLOCK(1, THREAD(34, WRITE RELAXED_SET))},
         .gpu = 2, .threads = 64, .blocks = 2},
        {{RELAXED_GET "\n.loc 1 21 1\n" READ}, .gpu = 3}}};
    cr_assert_str_eq(rig_run(&racy, (struct gpusim_options){.races = true})->error,
        "data race: read after write at 0x20000100 in the memory of GPU 1\n"
        "  first: a weak write by kernel k on GPU 2, block 1, thread 34: st.u32 at inlined.cuh:30, inlined at rig.cu:7\n"
        "  then:  a weak read by kernel k on GPU 3, block 0, thread 0: ld.u32 at rig.cu:21\n"
        "  No barrier, kernel boundary, or release and acquire orders them.");
}
/* clang-format on */
