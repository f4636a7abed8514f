/* Which stretch of which buffer goes to each rank: what makes one collective of a one-hop algorithm
 * differ from another. */
#ifndef TUTTI_ALGORITHMS_BLOCKS_H
#define TUTTI_ALGORITHMS_BLOCKS_H

#include "algorithms/plan.h"

uint32_t blocks_needed(enum algorithm algorithm, uint32_t ranks);

/* Writes the blocks that follow the work. Several calls must all have roots, and different ones. */
void blocks_fill(struct work *work, uint32_t ranks, uint32_t rank, const struct call *const *calls,
                 uint32_t count);

#endif
