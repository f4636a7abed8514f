/* The team primitives for queues. */
#pragma once

#include "kernels/cuda/bulk.cuh"
#include "kernels/cuda/wide.cuh"

PORTABLE struct board *team_board()
{
    __shared__ struct board board;
    return &board;
}

PORTABLE struct round *team_rounds()
{
    __shared__ struct round rounds[2];
    return rounds;
}

/* Deals each transfer's tiles to the warps in turn, starting one warp on from the last transfer
 * that had any. A warp looks at many transfers at once, since most have nothing for it. */
template <typename Action>
PORTABLE void for_each_tile(const struct transfer *transfers, uint32_t count, Action action)
{
    if (!is_worker())
        return;
#pragma unroll 1
    for (uint32_t base = 0; base < count; base += WARP_THREADS) {
        uint32_t seen = base + place_in_warp(), size = seen < count ? transfers[seen].bytes : 0;
        uint32_t filled = warp_ballot(size > 0);
        auto first_tile = [&](uint32_t place) {
            return (warp_index() - __popc(filled & ((1u << place) - 1))) % WORKER_WARPS;
        };
        uint32_t own = warp_ballot(first_tile(place_in_warp()) * TILE_BYTES < size);
        for (; own; own &= own - 1) {
            uint32_t place = __ffs((int)own) - 1, bytes = transfers[base + place].bytes;
#pragma unroll 1
            for (uint32_t at = first_tile(place) * TILE_BYTES; at < bytes;
                 at += WORKER_WARPS * TILE_BYTES)
                action(&transfers[base + place], at, minimum<uint32_t>(bytes - at, TILE_BYTES));
        }
    }
}

PORTABLE void team_transfer(struct team *, const struct transfer *transfers, uint32_t count)
{
    for_each_tile(transfers, count, [](const struct transfer *each, uint32_t at, uint32_t bytes) {
        copy_tile(each->to + at, each->from + at, bytes, Scaler());
    });
}

PORTABLE void team_transfer_inputs(struct team *team, const struct transfer *transfers,
                                   uint32_t count, uint32_t widening)
{
    for_each_tile(transfers, count, [&](const struct transfer *each, uint32_t at, uint32_t bytes) {
        Scaler scaler = Scaler::of(team->work->reduction);
        if (widening > 1)
            widen_tile(each->to + at * widening, each->from + at, bytes, scaler);
        else
            copy_tile(each->to + at, each->from + at, bytes, scaler);
    });
}

PORTABLE void team_transfer_outputs(struct team *team, const struct transfer *transfers,
                                    uint32_t count, uint32_t widening)
{
    if (widening == 1)
        return team_transfer(team, transfers, count);
    for_each_tile(transfers, count, [&](const struct transfer *each, uint32_t at, uint32_t bytes) {
        narrow_tile(each->to + at, each->from + at * widening, bytes, team->work->reduction.format);
    });
}

/* One thread's first vector in each source of a fold. */
struct ListedTerms {
    const char *const *sources;
    uint32_t at;
    uint32_t count;
    uint32_t second;

    __device__ __forceinline__ const char *address(uint32_t index) const
    {
        return sources[index] + at;
    }

    PORTABLE struct reduction for_term(uint32_t index, struct reduction reduction)
    {
        reduction.weight = index < reduction.partials ? 1 : reduction.weight;
        return reduction;
    }
};

PORTABLE void team_fold(struct team *, const struct fold *fold)
{
    if (!is_worker())
        return;
    for (uint32_t at = threadIdx.x * VECTOR_BYTES; at < fold->bytes;
         at += REDUCE_VECTORS * WORKER_STRIDE) {
        bool both = at + WORKER_STRIDE < fold->bytes;
        Results results = reduce_vectors(
            ListedTerms{fold->sources, at, fold->source_count, both ? WORKER_STRIDE : 0u},
            fold->reduction);
#pragma unroll 1
        for (uint32_t i = 0; i < fold->target_count; i++)
            if (fold->targets[i])
                store_results(fold->targets[i] + at, results, both);
    }
}

/* They must give up together, or the next vote would lack some of them. */
PORTABLE bool stewards_keep_waiting(struct team *team, struct wait *wait)
{
    return waited(team, !warp_any(!keep_waiting(team->domain, wait)));
}
