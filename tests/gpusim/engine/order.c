/* No order is followed yet: without a clock, none of the hooks is ever called. */
#include "tests/gpusim/engine/order.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct engine_clock *engine_clock_new(void)
{
    if (gpusim_options()->races || gpusim_options()->stats)
        gpusim_fatal("the PTX engine cannot check races or count yet");
    return NULL;
}

struct engine_task *engine_task_begin(const char *name, int gpu, const struct engine_clock *clock)
{
    return NULL;
}

void order_launch_starts(struct launch *launch, const struct engine_clock *clock)
{
}

void order_launch_ends(struct launch *launch, struct engine_clock *clock)
{
}

void order_block_starts(struct block *block)
{
}

void order_block_ends(struct block *block)
{
}

void order_barrier_reached(struct warp *warp, unsigned id)
{
}

void order_barrier_opens(struct block *block, unsigned id)
{
}

void order_lanes_meet(struct warp *warp, lanes_t lanes)
{
}

void order_fence(struct warp *warp, lanes_t lanes, enum scope scope, unsigned effects)
{
}

void order_release(struct warp *warp, lanes_t lanes, enum scope scope)
{
}

void order_load(const struct access *access, uint8_t *bytes)
{
}

void order_store(const struct access *access, const uint8_t *bytes)
{
}

void order_update_begins(const struct access *access, unsigned lane, unsigned offset)
{
}

void order_update(const struct access *access, unsigned lane, unsigned offset, uint64_t old,
                  uint64_t value)
{
}

void order_update_ends(const struct access *access, unsigned lane, unsigned offset)
{
}

void order_updated(const struct access *access, bool changed)
{
}

void engine_flush_stats(void)
{
}

void engine_clock_free(struct engine_clock *clock)
{
}

void engine_clock_join(struct engine_clock *clock, const struct engine_clock *other)
{
}

void engine_host_observed(const struct engine_clock *clock)
{
}

void engine_host_enqueues(struct engine_clock *clock)
{
}

void engine_task_end(struct engine_task *task, struct engine_clock *clock)
{
}

void engine_task_reads(struct engine_task *task, uint64_t address, size_t size)
{
}

void engine_task_writes(struct engine_task *task, uint64_t address, size_t size)
{
}

void engine_task_releases(struct engine_task *task, uint64_t address, size_t size, uint64_t value)
{
}

void engine_task_acquires(struct engine_task *task, uint64_t address, size_t size, uint64_t value)
{
}
/* NOLINTEND(misc-unused-parameters) */
