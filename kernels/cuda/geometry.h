/* What the kernels and their launcher must agree on. */
#ifndef TUTTI_KERNELS_CUDA_GEOMETRY_H
#define TUTTI_KERNELS_CUDA_GEOMETRY_H

#include "algorithms/work.h"

enum {
    WARP_THREADS = 32,
    WORKER_WARPS = 16,
    WORKER_THREADS = WORKER_WARPS * WARP_THREADS,

    /* A bulk kernel has one more warp, which signals and waits while the workers copy. A
     * flag-in-data kernel has only workers, and as few as its chunk needs. */
    BULK_THREADS = WORKER_THREADS + WARP_THREADS,

    /* A tile is what one warp moves at a time, to or from one rank. */
    TILE_VECTORS_PER_THREAD = 8,
    TILE_BYTES = WARP_THREADS * TILE_VECTORS_PER_THREAD * VECTOR_BYTES,
    TILE_LINES_PER_THREAD = 2,
    TILE_LINES = WARP_THREADS * TILE_LINES_PER_THREAD,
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
