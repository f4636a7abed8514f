#include "tests/gpusim/engine/races.h"

#include <stdlib.h>

/* A stamp's first half is task:32 block:16 warp:5 lane:5 crowd:2 multicast:1 writes:1 scope:2, and
 * its second time:26 size:3 element_size:3 site:16 bytes:16, with sizes as logarithms. The lane is
 * the one that would have had byte 0 if neighbouring lanes had neighbouring addresses, so that the
 * lanes that share a cell usually share a stamp. In a crowd, other lanes read the same bytes. */
enum { WHO, WHAT };
enum { WRITES = 4, MULTICAST = 8, CROWD = 16, BYTES = 0xffff };
enum { LANE_AT = 6, WARP_AT = 11, TIME_AT = 38 };
#define WITHIN_WARP ((uint64_t)(LANES - 1) << LANE_AT | CROWD)

INLINE stamp_t stamp_of(const struct touch *t)
{
    const struct event *e = &t->event;
    uint64_t time = smaller(e->time, low_bits(64 - TIME_AT));
    return (stamp_t){(uint64_t)e->task << 32 | e->block << 16 | e->warp << WARP_AT |
                         (t->multicast ? MULTICAST : 0) | (t->kind >= TOUCH_WRITE ? WRITES : 0) |
                         t->scope,
                     time << TIME_AT | (uint64_t)__builtin_ctz(t->size) << 35 |
                         (uint64_t)__builtin_ctz(t->element_size) << 32 | t->site << 16};
}

INLINE struct event event_of(stamp_t s)
{
    return (struct event){s[WHO] >> 32, s[WHO] >> 16 & 0xffff, s[WHO] >> WARP_AT & 31,
                          s[WHAT] >> TIME_AT};
}

INLINE enum scope scope_of(stamp_t s)
{
    return s[WHO] & 3;
}

INLINE unsigned size_shift(stamp_t s)
{
    return s[WHAT] >> 35 & 7;
}

INLINE unsigned element_shift(stamp_t s)
{
    return s[WHAT] >> 32 & 7;
}

/* The lanes that touched some of the stamp's bytes. */
INLINE lanes_t lanes_behind(stamp_t s, unsigned bytes)
{
    lanes_t lanes = 0;
    for (unsigned shift = size_shift(s); bytes;) {
        unsigned step = (unsigned)__builtin_ctz(bytes) >> shift;
        lanes |= LANE(((s[WHO] >> LANE_AT) + step) % LANES);
        bytes &= ~0U << ((step + 1) << shift);
    }
    return lanes;
}

static char *describe(stamp_t s, unsigned bytes)
{
    static const char *const strengths[] = {"a weak", "a block-scope", "a GPU-scope",
                                            "a system-scope"};
    struct event e = event_of(s);
    const struct task_entry *entry = ledger_task(e.task);
    const char *name = entry ? ledger_text(entry->name) : "a much earlier task";
    char *access =
        ptx_format("%s %s%s by %s", strengths[scope_of(s)], s[WHO] & MULTICAST ? "multicast " : "",
                   s[WHO] & WRITES ? "write" : "read", name);
    if (ledger_gpu_of(e.task) == GPUSIM_HOST)
        return access;
    char *text = ptx_format("%s, block %u, thread %u%s: %s", access, e.block,
                            e.warp * LANES + __builtin_ctz(lanes_behind(s, bytes)),
                            s[WHO] & CROWD ? " and others of its warp" : "",
                            ledger_text(s[WHAT] >> 16 & 0xffff));
    free(access);
    return text;
}

static const char *what_is_missing(const struct touch *t, stamp_t now, stamp_t before)
{
    lanes_t lanes = lanes_behind(before, now[WHAT] & before[WHAT] & BYTES);
    bool ordered = now[WHO] >> WARP_AT == before[WHO] >> WARP_AT ||
                   !(lanes & ~actor_knows(t->actor, t->learned, event_of(before), false));
    if (t->kind == TOUCH_CACHED_READ)
        return "The load is not coherent, so the write must precede its kernel.";
    if (ordered && (now[WHO] ^ before[WHO]) & MULTICAST)
        return "They use different views of the memory, with no fence.proxy.alias between.";
    return "No barrier, kernel boundary, or release and acquire orders them.";
}

static _Noreturn __attribute__((noinline)) void report(const struct touch *t, stamp_t now,
                                                       stamp_t before, uint64_t address)
{
    unsigned bytes = now[WHAT] & before[WHAT] & BYTES;
    address = address / CELL_BYTES * CELL_BYTES + __builtin_ctz(bytes);
    gpusim_fatal("data race: %s after %s at %#llx in %s\n  first: %s\n  then:  %s\n  %s",
                 now[WHO] & WRITES ? "write" : "read", before[WHO] & WRITES ? "write" : "read",
                 (unsigned long long)(t->shared ? address - t->base : address),
                 t->shared ? "shared memory"
                 : t->backing->gpu == GPUSIM_HOST
                     ? "host memory"
                     : ptx_format("the memory of GPU %d", t->backing->gpu),
                 describe(before, bytes), describe(now, bytes), what_is_missing(t, now, before));
}

/* What is known of the warp behind a stamp. Neighbouring cells mostly have the same. */
struct verdict {
    uint64_t who;
    uint64_t what;
    lanes_t ordered;
    bool own_warp; /* through the same view, so that each lane follows itself */
    bool conflicts;
};

static __attribute__((noinline)) struct verdict judge(const struct touch *t, stamp_t now,
                                                      stamp_t before)
{
    struct event e = event_of(before);
    struct verdict v = {.who = before[WHO] & ~WITHIN_WARP,
                        .what = before[WHAT] >> 32,
                        .conflicts = (now[WHO] | before[WHO]) & WRITES};
    if (t->kind == TOUCH_CACHED_READ && v.conflicts) {
        v.ordered = actor_knows(t->actor, NULL, e, false);
        return v;
    }
    if (v.conflicts && t->scope && scope_of(before) && element_shift(now) == element_shift(before))
        v.conflicts = smaller(t->scope, scope_of(before)) <
                      actor_distance(t->actor, t->event.block, e.task, e.block);
    bool other_view = (now[WHO] ^ before[WHO]) & MULTICAST;
    v.own_warp = now[WHO] >> WARP_AT == before[WHO] >> WARP_AT && !other_view;
    if (!v.conflicts && before[WHO] & WRITES && t->kind != TOUCH_WRITE)
        v.ordered = ALL_LANES; /* an update follows the write that it reads; a load need not care */
    else
        v.ordered = actor_knows(t->actor, t->learned, e, v.conflicts && other_view);
    return v;
}

INLINE bool follows(const struct verdict *v, unsigned lane, stamp_t before, unsigned bytes)
{
    if (v->ordered == ALL_LANES)
        return true;
    lanes_t known = v->ordered | (v->own_warp ? LANE(lane) : 0);
    lanes_t behind = lanes_behind(before, bytes);
    return !(behind & ~known) && (!(before[WHO] & CROWD) || known & ~behind);
}

/* A cell forgets when it is full: rather a read than a write, and rather the older. */
static __attribute__((noinline)) int choose_victim(const struct touch *t, const struct cell *cell)
{
    int victim = 0;
    uint64_t lowest = UINT64_MAX;
    for (int i = 0; i < STAMPS; i++) {
        stamp_t s = cell->stamps[i];
        uint64_t worth = (uint64_t)!actor_follows(t->actor, s[WHO] >> 32) << 33 |
                         (uint64_t)((s[WHO] & WRITES) != 0) << 32 | s[WHAT] >> TIME_AT;
        if (worth < lowest) {
            lowest = worth;
            victim = i;
        }
    }
    return victim;
}

/* Checks an access against one stamp, and returns whether it takes that stamp's place: whether
 * anything that races with the old access will race with the new one too. */
INLINE bool check_stamp(const struct touch *t, struct verdict *v, stamp_t *now, stamp_t before,
                        unsigned lane, uint64_t address)
{
    unsigned common = before[WHAT] & (*now)[WHAT] & BYTES;
    if (!common)
        return false;
    if (v->who != (before[WHO] & ~WITHIN_WARP) || v->what != before[WHAT] >> 32)
        *v = judge(t, *now, before);
    if (follows(v, lane, before, common))
        return (*now)[WHO] & WRITES || !(before[WHO] & WRITES);
    if (v->conflicts)
        report(t, *now, before, address);
    bool crowds = v->own_warp && !(((*now)[WHO] | before[WHO]) & WRITES) &&
                  before[WHAT] >> 32 == (*now)[WHAT] >> 32;
    (*now)[WHO] |= crowds ? CROWD : 0;
    return crowds;
}

INLINE void check_cell(const struct touch *t, struct verdict verdicts[STAMPS], stamp_t now,
                       unsigned lane, uint64_t address)
{
    struct cell *cell = cell_of(t->backing, t->base, address);
    uint64_t bytes = now[WHAT] & BYTES;
    stamp_t stamps[STAMPS];
    bool replaced[STAMPS], placed = false;
#pragma GCC unroll 3
    for (int i = 0; i < STAMPS; i++) {
        stamps[i] = cell->stamps[i];
        replaced[i] = check_stamp(t, &verdicts[i], &now, stamps[i], lane, address);
        stamps[i][WHAT] &= replaced[i] ? ~bytes : UINT64_MAX;
    }
#pragma GCC unroll 3
    for (int i = 0; i < STAMPS; i++) {
        bool joins = stamps[i][WHO] == now[WHO] && stamps[i][WHAT] >> 16 == now[WHAT] >> 16;
        if (!placed && (joins || !(stamps[i][WHAT] & BYTES))) {
            now[WHAT] |= stamps[i][WHAT] & BYTES;
            cell->stamps[i] = now;
            placed = true;
        } else if (replaced[i]) {
            cell->stamps[i] = stamps[i];
        }
    }
    if (!placed)
        cell->stamps[choose_victim(t, cell)] = now;
}

void races_check_lanes(const struct touch *touch, lanes_t lanes, const uint64_t *addresses)
{
    struct verdict verdicts[STAMPS] = {0};
    stamp_t common = stamp_of(touch);
    unsigned shift = __builtin_ctz(touch->size);
    FOR_LANES (lane, lanes) {
        unsigned offset = addresses[lane] % CELL_BYTES;
        stamp_t own = {(lane - (offset >> shift)) % LANES << LANE_AT, low_bits(touch->size)
                                                                          << offset};
        check_cell(touch, verdicts, common | own, lane, addresses[lane]);
    }
}

void races_check_range(const struct touch *touch, uint64_t address, uint64_t size)
{
    struct verdict verdicts[STAMPS] = {0};
    stamp_t common = stamp_of(touch);
    for (uint64_t end = address + size, count; address < end; address += count) {
        count = smaller(CELL_BYTES - address % CELL_BYTES, end - address);
        stamp_t own = {0, low_bits(count) << address % CELL_BYTES};
        check_cell(touch, verdicts, common | own, 0, address);
    }
}
