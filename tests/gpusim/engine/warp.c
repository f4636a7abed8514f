/* Scheduling within a block. Of a warp's lanes, those furthest behind run first, so that they meet
 * the others again; lanes that spin sleep for a turn, so that all the others move. */
#include "tests/gpusim/engine/warp.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/gpusim.h"

enum { BRANCHES_PER_TURN = 4096, MAX_QUIET_POLLS = 512 };

void warp_thread_id(const struct warp *warp, unsigned lane, uint32_t id[3])
{
    const uint32_t *extent = warp->launch->request.block;
    uint32_t thread = warp->index * LANES + lane;
    id[0] = thread % extent[0];
    id[1] = thread / extent[0] % extent[1];
    id[2] = thread / extent[0] / extent[1];
}

char *warp_describe(const struct warp *warp, const struct code *code, const struct instr *in,
                    lanes_t lanes)
{
    const struct engine_launch *request = &warp->launch->request;
    char *place = code_describe(code, in);
    char *text = ptx_format(
        "kernel %s on GPU %d, block %llu, thread %u: %s", request->kernel->info.name, request->gpu,
        (unsigned long long)warp->block->number, warp->index * LANES + __builtin_ctz(lanes), place);
    free(place);
    return text;
}

void warp_fail(const struct warp *warp, const struct instr *in, lanes_t lanes, const char *format,
               ...)
{
    char problem[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    gpusim_fatal("%s\n  in %s", problem, warp_describe(warp, warp->frame->code, in, lanes));
}

static void grow_local(struct warp *warp, uint32_t size)
{
    uint8_t *local = arena_take(&warp->launch->arena, (size_t)size * LANES);
    for (size_t lane = 0; lane < LANES && warp->local_size; lane++)
        memcpy(local + lane * size, warp->local + lane * warp->local_size, warp->local_size);
    warp->local = local;
    warp->local_size = size;
}

struct frame *warp_frame(struct warp *warp, const struct code *code)
{
    for (struct frame *frame = warp->frames; frame; frame = frame->next)
        if (frame->code == code)
            return frame;
    struct frame *frame = arena_take(&warp->launch->arena, sizeof *frame);
    frame->code = code;
    frame->registers = arena_take(&warp->launch->arena, code->register_bytes);
    frame->local_base = warp->local_size;
    frame->depth = frame->inside = 0;
    frame->next = warp->frames;
    warp->frames = frame;
    if (code->local_bytes)
        grow_local(warp, round_up(warp->local_size + code->local_bytes, 16));
    return frame;
}

static void add_group(struct warp *warp, struct group added)
{
    for (uint32_t i = 0; i < warp->group_count; i++) {
        struct group *group = &warp->groups[i];
        if (group->pc == added.pc && group->state == added.state) {
            group->lanes |= added.lanes;
            return;
        }
    }
    warp->groups[warp->group_count++] = added;
}

void warp_park(struct warp *warp, lanes_t lanes, const struct instr *pc, struct frame *frame,
               enum group_state state)
{
    warp->lanes &= ~lanes;
    warp->stop = 0;
    add_group(warp, (struct group){pc, frame, lanes, state});
}

void warp_wake(struct warp *warp, lanes_t lanes, enum group_state state)
{
    for (uint32_t i = warp->group_count; i-- > 0;) {
        struct group *group = &warp->groups[i];
        if (group->state != state || !(group->lanes & lanes))
            continue;
        struct group woken = {group->pc, group->frame, group->lanes & lanes, GROUP_READY};
        group->lanes &= ~lanes;
        if (!group->lanes)
            *group = warp->groups[--warp->group_count];
        add_group(warp, woken);
        warp->block->ready_warps |= LANE(warp->index);
        warp->stop = 0;
    }
}

void warp_exit(struct warp *warp, lanes_t lanes)
{
    warp->lanes &= ~lanes;
    warp->live &= ~lanes;
    warp->stop = 0;
    warp->block->progressed = true;
    if (!warp->live)
        warp->block->live_warps &= ~LANE(warp->index);
    gatherings_note_exit(warp);
    barriers_note_exit(warp);
}

void warp_polled(struct warp *warp, enum sight sight)
{
    /* The count catches a loop over more addresses than can be watched. */
    if (sight == SIGHT_SAME || ++warp->quiet_polls > MAX_QUIET_POLLS) {
        warp->spinning = true;
    } else if (sight == SIGHT_CHANGED || !warp->watches_clock) {
        warp->block->progressed = true;
        warp->watches_clock = false;
    }
}

static bool runs_before(const struct group *a, const struct group *b)
{
    if (a->frame->depth != b->frame->depth)
        return a->frame->depth > b->frame->depth;
    return (uintptr_t)a->pc < (uintptr_t)b->pc;
}

static bool pick_group(struct warp *warp)
{
    struct group *best = NULL;
    for (struct group *group = warp->groups; group < warp->groups + warp->group_count; group++)
        if (group->state == GROUP_READY && (!best || runs_before(group, best)))
            best = group;
    if (!best)
        return false;
    warp->pc = best->pc;
    warp->frame = best->frame;
    warp->registers = best->frame->registers;
    warp->lanes = best->lanes;
    *best = warp->groups[--warp->group_count];

    warp->stop = UINTPTR_MAX;
    for (struct group *group = warp->groups; group < warp->groups + warp->group_count; group++)
        if (group->state == GROUP_READY && group->frame == warp->frame)
            warp->stop = smaller(warp->stop, (uintptr_t)group->pc);
    return true;
}

static void run_group(struct warp *warp)
{
    lanes_t running = warp->lanes;
    do {
        const struct instr *in = warp->pc++;
        lanes_t lanes = running;
        warp->steps++;
        if (in->guard) {
            lanes &= *(const lanes_t *)(warp->registers + in->guard) ^ in->guard_flip;
            if (!lanes)
                continue;
        }
        in->run(warp, in, lanes);
    } while ((uintptr_t)warp->pc < warp->stop);

    if (warp->order)
        for (int lane = 0; lane < LANES; lane++)
            warp->executed[lane] += running & lane_bits[lane] ? warp->steps : 0;
    warp->steps = 0;
    if (warp->lanes)
        add_group(warp, (struct group){warp->pc, warp->frame, warp->lanes, GROUP_READY});
}

void block_start(struct block *block, uint64_t number)
{
    const struct launch *launch = block->launch;
    const uint32_t *grid = launch->request.grid;
    block->number = number;
    block->progressed = true;
    block->id[0] = number % grid[0];
    block->id[1] = number / grid[0] % grid[1];
    block->id[2] = number / grid[0] / grid[1];
    block->live_warps = block->ready_warps = low_bits(launch->warp_count);
    memset(block->barriers, 0, sizeof block->barriers);
    for (uint32_t i = 0; i < launch->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        struct frame *frame = warp_frame(warp, launch->code);
        for (struct frame *used = warp->frames; used; used = used->next)
            used->inside = 0;
        warp->live = low_bits(smaller(LANES, launch->threads - i * LANES));
        warp->groups[0] = (struct group){launch->code->instrs, frame, warp->live, GROUP_READY};
        warp->group_count = 1;
        warp->spinning = warp->watches_clock = false;
        warp->quiet_polls = warp->paused_turns = 0;
        warp->watches.count = 0;
        memset(warp->executed, 0, sizeof warp->executed);
    }
}

static void check_for_deadlock(const struct block *block)
{
    FOR_LANES (i, block->live_warps) {
        const struct warp *warp = &block->warps[i];
        for (uint32_t g = 0; g < warp->group_count; g++)
            if (warp->groups[g].state == GROUP_READY || warp->groups[g].state == GROUP_ASLEEP)
                return;
    }
    char *report = ptx_format("barrier deadlock: every thread of a block waits for another");
    const struct instr *last = NULL;
    FOR_LANES (i, block->live_warps) {
        const struct warp *warp = &block->warps[i];
        for (const struct group *g = warp->groups; g < warp->groups + warp->group_count; g++) {
            if (g->pc == last)
                continue;
            char *place = warp_describe(warp, g->frame->code, g->pc - 1, g->lanes);
            char *longer = ptx_format("%s\n  in %s", report, place);
            free(place);
            free(report);
            report = longer;
            last = g->pc;
        }
    }
    gpusim_fatal("%s", report);
}

bool block_wants_turn(struct block *block)
{
    bool wanted = block->progressed;
    FOR_LANES (i, wanted ? 0 : block->live_warps)
        wanted |= watches_changed(&block->warps[i].watches);
    return wanted;
}

/* The blocks of a grid do not fit in the cache together, and fetching a warp's registers in one
 * sweep is several times quicker than missing on them one by one. */
static void prefetch_registers(const struct warp *warp)
{
    const struct frame *frame = warp->groups[0].frame;
    for (size_t at = 0; at < frame->code->register_bytes; at += 64)
        __builtin_prefetch(frame->registers + at, 1, 2);
}

void block_take_turn(struct block *block)
{
    struct launch *launch = block->launch;
    block->progressed = false;
    FOR_LANES (i, block->live_warps) {
        struct warp *warp = &block->warps[i];
        warp->budget = BRANCHES_PER_TURN;
        warp_wake(warp, ALL_LANES, GROUP_ASLEEP);
        if (warp->paused_turns == 1)
            block->ready_warps |= LANE(i);
        warp->paused_turns -= warp->paused_turns > 0;
        block->progressed |= warp->paused_turns > 0;
    }
    for (uint32_t cold = launch->last_block == block ? 0 : ALL_LANES; block->ready_warps;) {
        unsigned index = launch->hostile ? hostile_pick(launch, block->ready_warps)
                                         : (unsigned)__builtin_ctz(block->ready_warps);
        struct warp *warp = &block->warps[index];
        if (cold & LANE(index))
            prefetch_registers(warp);
        cold &= ~LANE(index);
        while (!warp->paused_turns && pick_group(warp))
            run_group(warp);
        block->ready_warps &= ~LANE(index);
    }
    launch->last_block = block;
    if (block->live_warps)
        check_for_deadlock(block);
}
