/* The primitives for a brief exchange: a crew is a warp. */
#pragma once

#include "algorithms/brief.h"
#include "kernels/cuda/queues.cuh"

PORTABLE uint32_t team_crew()
{
    return warp_index();
}

static __device__ __noinline__ void copy_tiles(char *to, const char *from, uint32_t bytes)
{
#pragma unroll 1
    for (uint32_t at = 0; at < bytes; at += TILE_BYTES)
        copy_tile(to + at, from + at, minimum<uint32_t>(bytes - at, TILE_BYTES), Scaler());
}

/* A tile's many loads would take longer to skip than a single vector takes to copy. */
PORTABLE void crew_copy(char *to, const char *from, uint32_t bytes)
{
    uint32_t at = place_in_warp() * VECTOR_BYTES;
    if (bytes > WARP_STRIDE || !is_aligned(to, from, bytes))
        copy_tiles(to, from, bytes);
    else if (at < bytes)
        store_vector(to + at, load_vector(from + at));
}
