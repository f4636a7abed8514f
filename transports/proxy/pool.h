/* The memory that a rank's NICs read and write. All ranks lay it out alike.
 *
 *   per stripe:  CELLS cells for each rank, which that rank may fill unasked with small messages
 *   per lane:    SLOTS slots to send from | SLOTS slots in which granted messages land
 *
 * The cells shrink as the ranks grow in number, so the pool does not grow with them. */
#ifndef TUTTI_TRANSPORTS_PROXY_POOL_H
#define TUTTI_TRANSPORTS_PROXY_POOL_H

#include "src/base/layout.h"

enum {
    SLOTS = PORT_DEPTH, /* so a collective never waits for one that it holds itself */
    CELLS = 64,
    CELLS_PER_MESSAGE = 4, /* at most */
    SLOTS_WORTH_OF_CELLS = 128,
};

struct pool {
    uint32_t ranks, lanes;
    uint32_t stripes; /* lane i uses the NIC of stripe i % stripes */
    uint32_t slot_bytes;
    uint32_t cell_bytes; /* 0 where there are too many ranks for any */
};

/* `slot_bytes` is the longest message. Slots and cells have room for an envelope on top. */
static inline struct pool pool_make(uint32_t ranks, uint32_t lanes, uint32_t stripes,
                                    uint32_t slot_bytes)
{
    uint64_t share = (uint64_t)SLOTS_WORTH_OF_CELLS * slot_bytes / stripes / ranks;
    uint32_t cell = smaller(share / CELLS, slot_bytes / 4 / CELLS_PER_MESSAGE);
    cell -= cell % VECTOR_BYTES;
    return (struct pool){ranks, lanes, stripes, slot_bytes + CACHE_LINE_BYTES,
                         cell ? cell + ENVELOPE_BYTES : 0};
}

/* The cells that a message takes, or 0 if it is not small. */
static inline uint32_t pool_cells_for(const struct pool *pool, uint32_t bytes)
{
    if (pool->cell_bytes == 0 || bytes > CELLS_PER_MESSAGE * pool->cell_bytes)
        return 0;
    return divide_up(larger(bytes, 1), pool->cell_bytes);
}

static inline uint64_t pool_cell(const struct pool *pool, uint32_t stripe, uint32_t sender,
                                 uint32_t cell)
{
    return (((uint64_t)stripe * pool->ranks + sender) * CELLS + cell) * pool->cell_bytes;
}

static inline uint64_t pool_slot(const struct pool *pool, uint32_t lane, bool sends, uint32_t slot)
{
    return pool_cell(pool, pool->stripes, 0, 0) +
           ((2 * (uint64_t)lane + !sends) * SLOTS + slot) * pool->slot_bytes;
}

static inline uint64_t pool_bytes(const struct pool *pool)
{
    return pool_slot(pool, pool->lanes, true, 0);
}

#endif
