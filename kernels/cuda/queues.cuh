/* The team primitives for queues. The stewards are the warp that has no share in copying. */
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/order.cuh"

PORTABLE struct board *team_board()
{
    __shared__ struct board board;
    return &board;
}

PORTABLE bool team_is_steward()
{
    return !is_worker();
}

PORTABLE uint32_t team_steward()
{
    return place_in_warp();
}

PORTABLE uint32_t team_stewards()
{
    return WARP_THREADS;
}

/* Deals the tiles of all transfers to the warps in turn. */
PORTABLE void team_transfer(struct team *, const struct transfer *transfers, uint32_t count)
{
    if (!is_worker())
        return;
    uint32_t tile = warp_index();
#pragma unroll 1
    for (const struct transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        if (!transfer->position)
            continue;
        uint32_t bytes = transfer->bytes, tiles = (bytes + TILE_BYTES - 1) / TILE_BYTES;
        for (; tile < tiles; tile += WORKER_WARPS) {
            uint32_t at = tile * TILE_BYTES;
            copy_tile(transfer->to + at, transfer->from + at,
                      minimum<uint32_t>(bytes - at, TILE_BYTES), Scaler());
        }
        tile -= tiles;
    }
}

PORTABLE bool stewards_any(bool mine)
{
    return warp_any(mine);
}

/* They must give up together, or the next vote would lack some of them. */
PORTABLE bool stewards_keep_waiting(struct team *team, uint32_t *polls)
{
    return waited(team, !warp_any(!keep_waiting(team->domain, polls)));
}

PORTABLE void steward_release()
{
    /* The preceding barrier put the workers' copies before this fence, and the fence puts them
     * before the posts, for any GPU that acquires one. */
    fence_system();
}

PORTABLE void steward_post(char *address, uint64_t value)
{
    store_relaxed(address, value);
}

PORTABLE uint64_t steward_peek(const char *address)
{
    return load_acquire(address);
}
