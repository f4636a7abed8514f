/* The hostile schedule: whatever the memory model allows and x86 would never do by itself. */
#ifndef GPUSIM_ENGINE_HOSTILE_H
#define GPUSIM_ENGINE_HOSTILE_H

#include "tests/gpusim/engine/access.h"

/* These may each hold up the rank, the block or the warp. */
void hostile_launch_starts(struct launch *launch);
void hostile_block_starts(struct block *block);
bool hostile_grants_turn(struct block *block);
void hostile_after_access(const struct access *access);

/* The index of a random member of a set. */
unsigned hostile_pick(struct launch *launch, uint32_t set);

/* A block's remote stores wait in a buffer, in pieces of 8 bytes, and leave it in any order.
 * Returns false for a store that is not remote. */
bool hostile_delay_store(const struct access *access, const uint8_t *bytes);
/* Completes the block's delayed stores: all, or those to the addresses of an access. */
void hostile_flush(struct block *block);
void hostile_flush_overlap(const struct access *access);

#endif
