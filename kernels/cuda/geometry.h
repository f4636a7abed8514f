/* What the kernels and their launcher must agree on. */
#ifndef TUTTI_KERNELS_CUDA_GEOMETRY_H
#define TUTTI_KERNELS_CUDA_GEOMETRY_H

#include "algorithms/work.h"

enum {
    WARP_THREADS = 32,

    /* The last warp of a block is its stewards, who signal and wait while the workers copy. Bulk
     * data has few workers, so that each has the registers for many loads in flight. */
    WORKER_WARPS = 8,
    WORKER_THREADS = WORKER_WARPS * WARP_THREADS,
    BULK_THREADS = WORKER_THREADS + WARP_THREADS,

    /* A flag-in-data kernel has as many as its chunk has tiles. */
    MOST_FLAG_WARPS = 16,
    MOST_FLAG_THREADS = (MOST_FLAG_WARPS + 1) * WARP_THREADS,

    /* A router's kernel has no stewards. */
    ROUTER_WARPS = 16,
    ROUTER_THREADS = ROUTER_WARPS * WARP_THREADS,

    /* A tile is what one warp moves at a time, to or from one rank. */
    TILE_VECTORS_PER_THREAD = 16,
    TILE_BYTES = WARP_THREADS * TILE_VECTORS_PER_THREAD * VECTOR_BYTES,
    TILE_LINES = 2 * WARP_THREADS,

    /* A brief exchange has a warp for each queue. Longer shares are worth dealing to several. */
    MOST_BRIEF_THREADS = 16 * WARP_THREADS,
    MOST_BRIEF_BYTES = 2 * TILE_BYTES,
};

/* A kernel of one algorithm takes only the front of a batch, since launching costs by the byte. */
enum { SHORT_BATCH_BYTES = 4096 };

/* What one warp does for init: it copies whole, aligned vectors to each of some targets. */
struct setup_copy {
    const char *from;
    uint32_t bytes;
    uint32_t targets;
    bool multicast; /* their addresses are */
    char *to[MAX_DOMAIN_RANKS];
};

#endif
