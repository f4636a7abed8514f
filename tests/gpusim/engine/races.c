#include "tests/gpusim/engine/races.h"

#include <stdlib.h>

/* A stamp's first half is task:32 block:16 warp:5 lane:5 unused:2 multicast:1 writes:1 scope:2, and
 * its second time:26 size:3 element_size:3 site:16 bytes:16, with sizes as logarithms. The lane is
 * the one that would have had byte 0 if neighbouring lanes had neighbouring addresses, so that the
 * lanes that share a cell usually share a stamp. */
enum { WHO, WHAT };
enum { WRITES = 4, MULTICAST = 8, LANE_AT = 6, WARP_AT = 11, TIME_AT = 38, BYTES = 0xffff };

INLINE stamp_t stamp_of(const struct touch *t)
{
    const struct event *e = &t->event;
    uint64_t time = smaller(e->time, low_bits(64 - TIME_AT));
    return (stamp_t){(uint64_t)e->task << 32 | e->block << 16 | e->warp << WARP_AT |
                         (t->multicast ? MULTICAST : 0) | (t->writes ? WRITES : 0) | t->scope,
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
    char *text = ptx_format("%s, block %u, thread %u: %s", access, e.block,
                            e.warp * LANES + __builtin_ctz(lanes_behind(s, bytes)),
                            ledger_text(s[WHAT] >> 16 & 0xffff));
    free(access);
    return text;
}

static _Noreturn __attribute__((noinline)) void report(const struct touch *t, stamp_t now,
                                                       stamp_t before, uint64_t address)
{
    unsigned bytes = now[WHAT] & before[WHAT] & BYTES;
    bool lacks_only_alias_fence = (now[WHO] ^ before[WHO]) & MULTICAST &&
                                  (now[WHO] >> WARP_AT == before[WHO] >> WARP_AT ||
                                   !(lanes_behind(before, bytes) &
                                     ~actor_knows(t->actor, t->learned, event_of(before), false)));
    address = address / CELL_BYTES * CELL_BYTES + __builtin_ctz(bytes);
    gpusim_fatal("data race: %s after %s at %#llx in %s\n  first: %s\n  then:  %s\n  %s",
                 t->writes ? "write" : "read", before[WHO] & WRITES ? "write" : "read",
                 (unsigned long long)(t->shared ? address - t->base : address),
                 t->shared ? "shared memory"
                 : t->backing->gpu == GPUSIM_HOST
                     ? "host memory"
                     : ptx_format("the memory of GPU %d", t->backing->gpu),
                 describe(before, bytes), describe(now, bytes),
                 lacks_only_alias_fence
                     ? "They use different views of the memory, with no fence.proxy.alias between."
                     : "No barrier, kernel boundary, or release and acquire orders them.");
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
    bool other_view = (now[WHO] ^ before[WHO]) & MULTICAST;
    bool conflicts = (now[WHO] | before[WHO]) & WRITES;
    if (conflicts && t->scope && scope_of(before) && element_shift(now) == element_shift(before))
        conflicts = smaller(t->scope, scope_of(before)) <
                    actor_distance(t->actor, t->event.block, e.task, e.block);
    return (struct verdict){
        .who = before[WHO] & ~((uint64_t)31 << LANE_AT),
        .what = before[WHAT] >> 32,
        .ordered = conflicts || !(before[WHO] & WRITES)
                       ? actor_knows(t->actor, t->learned, e, conflicts && other_view)
                       : 0,
        .own_warp = now[WHO] >> WARP_AT == before[WHO] >> WARP_AT && !other_view,
        .conflicts = conflicts,
    };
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

INLINE void check_cell(const struct touch *t, struct verdict verdicts[STAMPS], stamp_t now,
                       unsigned lane, uint64_t address)
{
    struct cell *cell = cell_of(t->backing, t->base, address);
    unsigned bytes = now[WHAT] & BYTES;
    int home = -1;
#pragma GCC unroll 3
    for (int i = 0; i < STAMPS; i++) {
        stamp_t before = cell->stamps[i];
        unsigned common = before[WHAT] & bytes;
        bool obsolete = false;
        if (common) {
            struct verdict *v = &verdicts[i];
            if (v->who != (before[WHO] & ~((uint64_t)31 << LANE_AT)) ||
                v->what != before[WHAT] >> 32)
                *v = judge(t, now, before);
            bool ordered =
                v->ordered == ALL_LANES ||
                !(lanes_behind(before, common) & ~(v->ordered | (v->own_warp ? LANE(lane) : 0)));
            if (v->conflicts && !ordered)
                report(t, now, before, address);
            obsolete = t->writes || (!(before[WHO] & WRITES) && (ordered || v->own_warp));
        }
        if (obsolete)
            before[WHAT] &= ~(uint64_t)bytes;
        bool joins = before[WHO] == now[WHO] && before[WHAT] >> 16 == now[WHAT] >> 16;
        if (home < 0 && (joins || !(before[WHAT] & BYTES))) {
            now[WHAT] |= before[WHAT] & BYTES;
            cell->stamps[home = i] = now;
        } else if (obsolete) {
            cell->stamps[i] = before;
        }
    }
    if (home < 0)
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
