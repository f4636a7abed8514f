/* What running kernels tell the part that follows happens-before, for --races and --stats. */
#ifndef GPUSIM_ENGINE_ORDER_H
#define GPUSIM_ENGINE_ORDER_H

#include "tests/gpusim/engine/access.h"

enum fence_effect {
    FENCE_ACQUIRES = 1,
    FENCE_RELEASES = 2,
    FENCE_SEQUENTIAL = 4,
    FENCE_ALIASES = 8,
};

void order_launch_starts(struct launch *launch, const struct engine_clock *clock);
void order_launch_ends(struct launch *launch, struct engine_clock *clock);
void order_block_starts(struct block *block);
void order_block_ends(struct block *block);

void order_barrier_reached(struct warp *warp, unsigned id, bool waits);
void order_barrier_opens(struct block *block, unsigned id);
void order_lanes_meet(struct warp *warp, lanes_t lanes);
void order_fence(struct warp *warp, lanes_t lanes, enum scope scope, unsigned effects);
/* Precedes a store or an atomic with .release. */
void order_release(struct warp *warp, lanes_t lanes, enum scope scope);

/* Follows a load. For a flag it may put an older value in `bytes`, as the memory model allows. */
void order_load(const struct access *access, uint8_t *bytes);
/* Precedes a store. `bytes` is valid if the store is strong. */
void order_store(const struct access *access, const uint8_t *bytes);

/* These surround each element of an atomic, with order_update() before each attempt. */
void order_update_begins(const struct access *access, unsigned lane, unsigned offset);
void order_update(const struct access *access, unsigned lane, unsigned offset, uint64_t old,
                  uint64_t value);
void order_update_ends(const struct access *access, unsigned lane, unsigned offset);
void order_updated(const struct access *access, bool changed);

#endif
