/* Happens-before within a launch: barriers and fences. The start and the end of a kernel order it
 * with its stream, but neither is a fence: they make no release or acquire of a relaxed access. */
#include <stdlib.h>

#include "tests/gpusim/engine/tracking.h"

void order_launch_starts(struct launch *launch, const struct engine_clock *clock)
{
    const struct engine_launch *request = &launch->request;
    struct launch_order *order = launch->order = arena_zeroed(&launch->arena, sizeof *order);
    char *name = ptx_format("kernel %s on GPU %d", request->kernel->info.name, request->gpu);
    actor_begin(&order->actor, name, request->gpu, clock);
    free(name);
    order->races = gpusim_options()->races;
    /* Facts about its own blocks will not matter once it has ended. */
    knowledge_learn_one(&order->learned, (struct fact){order->actor.task, .block = WHOLE_TASK});
    counts_launch_starts(launch);
}

void order_launch_ends(struct launch *launch, struct engine_clock *clock)
{
    struct launch_order *order = launch->order;
    counts_launch_ends(launch);
    actor_end(&order->actor, order->learned, clock);
    knowledge_drop(order->learned);
}

void order_block_starts(struct block *block)
{
    struct launch *launch = block->launch;
    size_t shadow_bytes = round_up(launch->shared_size, CELL_BYTES) * GPUSIM_SHADOW_SCALE;
    if (!block->order) {
        block->order = arena_take(&launch->arena, sizeof *block->order);
        block->shared_shadow = arena_take(&launch->arena, shadow_bytes);
        for (uint32_t i = 0; i < launch->warp_count; i++)
            block->warps[i].order = arena_take(&launch->arena, sizeof(struct warp_order));
    }
    memset(block->shared_shadow, 0, shadow_bytes);
    *block->order = (struct block_order){.id = (uint16_t)block->number, .time = 1};
    for (uint32_t i = 0; i < launch->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        *warp->order = (struct warp_order){.view_count = 1, .views = {{ALL_LANES, NULL}}};
    }
}

void order_block_ends(struct block *block)
{
    struct launch_order *launch = block->launch->order;
    struct knowledge *learned = NULL, *last = NULL;
    counts_block_ends(block);
    for (uint32_t w = 0; w < block->launch->warp_count; w++) {
        struct warp_order *order = block->warps[w].order;
        for (uint32_t i = 0; i < order->view_count; i++) {
            if (order->views[i].learned != last)
                knowledge_merge(&learned, order->views[i].learned);
            knowledge_drop(last);
            last = order->views[i].learned;
        }
        for (size_t i = 0; i < order->snapshot_count; i++)
            knowledge_drop(order->snapshots[i].learned);
        free(order->pending);
        free(order->snapshots);
    }
    for (int id = 0; id < BARRIERS; id++)
        knowledge_drop(block->order->barriers[id].learned);
    knowledge_merge(&launch->learned, learned);
    knowledge_drop(learned);
    knowledge_drop(last);
}

const struct view *view_of(const struct warp *warp, unsigned lane)
{
    const struct view *view = warp->order->views;
    while (!(view->lanes & LANE(lane)))
        view++;
    return view;
}

/* Returns the view of the first of `lanes`, less any other lanes, and takes it out of `lanes`. */
static struct view *next_view(struct warp *warp, lanes_t *lanes)
{
    struct warp_order *order = warp->order;
    struct view *view = (struct view *)view_of(warp, __builtin_ctz(*lanes));
    if (view->lanes & ~*lanes)
        order->views[order->view_count++] =
            (struct view){view->lanes & ~*lanes, knowledge_share(view->learned)};
    view->lanes &= *lanes;
    *lanes &= ~view->lanes;
    return view;
}

static void set_view(struct warp_order *order, lanes_t lanes, struct knowledge *learned)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < order->view_count; i++) {
        struct view view = {order->views[i].lanes & ~lanes, order->views[i].learned};
        if (view.lanes)
            order->views[kept++] = view;
        else
            knowledge_drop(view.learned);
    }
    order->views[kept] = (struct view){lanes, knowledge_share(learned)};
    order->view_count = kept + 1;
}

void lanes_acquire(struct warp *warp, lanes_t lanes, const struct hearsay *hearsay)
{
    while (lanes)
        hearsay_learn(&next_view(warp, &lanes)->learned, hearsay);
}

/* All that some threads of the block have done so far. Their later accesses get a later time. */
static struct fact up_to_now(const struct block *block, uint32_t warps, lanes_t lanes)
{
    return (struct fact){block->launch->order->actor.task,
                         block->order->id,
                         block->order->time++,
                         warps,
                         lanes,
                         false};
}

/* Counting leaves out the floors of other threads: a reader that must skip ahead to the latest
 * value of a counter would be charged hops that it does not depend on. */
static void bring(struct barrier_order *meeting, const struct warp *warp, lanes_t lanes)
{
    const struct warp_order *order = warp->order;
    for (uint32_t i = 0; i < order->view_count; i++)
        if (order->views[i].lanes & lanes)
            knowledge_merge(&meeting->learned, order->views[i].learned);
    if (order->has_floors && !warp->launch->order->traffic)
        FOR_LANES (lane, lanes)
            meeting->floor = larger(meeting->floor, order->floors[lane]);
    meeting->stored |= order->stored;
    counts_gather(warp, lanes, &meeting->chain);
}

static void raise_floors(struct warp_order *order, lanes_t lanes, uint32_t floor)
{
    order->has_floors = true;
    FOR_LANES (lane, lanes)
        order->floors[lane] = larger(order->floors[lane], floor);
}

static void take_away(const struct barrier_order *meeting, struct warp *warp, lanes_t lanes)
{
    set_view(warp->order, lanes, meeting->learned);
    if (meeting->floor)
        raise_floors(warp->order, lanes, meeting->floor);
    if (meeting->stored)
        polls_end(warp->order, lanes);
    counts_spread(warp, lanes, meeting->chain);
}

void order_barrier_reached(struct warp *warp, unsigned id, bool waits)
{
    struct barrier_order *meeting = &warp->block->order->barriers[id];
    bring(meeting, warp, warp->live);
    warp->order->stored = false;
    /* Threads that have exited take no part. Whole warps that wait share one fact, later. */
    if (!waits || warp->live != ALL_LANES)
        knowledge_learn_one(&meeting->learned,
                            up_to_now(warp->block, LANE(warp->index), warp->live));
}

void order_barrier_opens(struct block *block, unsigned id)
{
    struct barrier_order *meeting = &block->order->barriers[id];
    uint32_t waiting = block->barriers[id].waiting, whole = 0;
    FOR_LANES (i, waiting)
        whole |= block->warps[i].live == ALL_LANES ? LANE(i) : 0;
    if (whole)
        knowledge_learn_one(&meeting->learned, up_to_now(block, whole, ALL_LANES));
    FOR_LANES (i, waiting)
        take_away(meeting, &block->warps[i], block->warps[i].live);
    knowledge_drop(meeting->learned);
    *meeting = (struct barrier_order){0};
}

void order_lanes_meet(struct warp *warp, lanes_t lanes)
{
    struct barrier_order meeting = {0};
    bring(&meeting, warp, lanes);
    knowledge_learn_one(&meeting.learned, up_to_now(warp->block, LANE(warp->index), lanes));
    take_away(&meeting, warp, lanes);
    knowledge_drop(meeting.learned);
}

static void acquire_pending(struct warp *warp, lanes_t lanes, enum scope scope)
{
    struct warp_order *order = warp->order;
    size_t kept = 0;
    for (size_t i = 0; i < order->pending_count; i++) {
        struct pending pending = order->pending[i];
        if (pending.hearsay.distance <= scope) {
            lanes_acquire(warp, pending.lanes & lanes, &pending.hearsay);
            pending.lanes &= ~lanes;
        }
        if (pending.lanes)
            order->pending[kept++] = pending;
    }
    order->pending_count = kept;
}

static void take_snapshots(struct warp *warp, lanes_t lanes, enum scope scope)
{
    struct warp_order *order = warp->order;
    size_t kept = 0;
    for (size_t i = 0; i < order->snapshot_count; i++) {
        struct snapshot old = order->snapshots[i];
        old.lanes &= old.scope <= scope ? ~lanes : ALL_LANES;
        if (old.lanes)
            order->snapshots[kept++] = old;
        else
            knowledge_drop(old.learned);
    }
    order->snapshot_count = kept;
    for (const struct view *v = order->views; v < order->views + order->view_count; v++)
        if (v->lanes & lanes)
            APPEND(order->snapshots, order->snapshot_count) = (struct snapshot){
                v->lanes & lanes, scope, warp->block->order->time, knowledge_share(v->learned)};
    order_release(warp, lanes, scope);
}

void order_release(struct warp *warp, lanes_t lanes, enum scope scope)
{
    warp->block->order->time++;
    counts_release(warp, lanes, scope);
}

/* Lanes that share a view and run this fence together learn of each other's accesses, which a GPU
 * does not promise. It saves giving every thread a view of its own. */
static void cross_aliases(struct warp *warp, lanes_t lanes)
{
    struct fact own = up_to_now(warp->block, LANE(warp->index), 0);
    while (lanes) {
        struct view *view = next_view(warp, &lanes);
        own.lanes = view->lanes;
        knowledge_learn_one(&view->learned, own);
        knowledge_mark_aliased(&view->learned);
    }
}

void order_fence(struct warp *warp, lanes_t lanes, enum scope scope, unsigned effects)
{
    if (effects & FENCE_ALIASES)
        cross_aliases(warp, lanes);
    if (effects & FENCE_ACQUIRES)
        acquire_pending(warp, lanes, scope);
    if (effects & FENCE_RELEASES)
        take_snapshots(warp, lanes, scope);
    if (effects & FENCE_SEQUENTIAL) {
        atomic_thread_fence(memory_order_seq_cst);
        raise_floors(warp->order, lanes, ledger_latest_signal());
    }
}
