/* The team primitives that move bulk data. */
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/order.cuh"

struct Route {
    char *to; /* NULL to skip the part */
    const char *from;
};

/* Copies the parts of the `count` ranks after this one, where the last of all is this rank itself.
 * Tiles are dealt so that neighbouring warps serve different ranks. */
template <typename RouteOf>
PORTABLE void copy_parts(const struct team *team, uint32_t count, struct parts parts, Scaler scaler,
                         RouteOf route_of)
{
    if (!is_worker())
        return;
    for (uint32_t tile = warp_index();; tile += WORKER_WARPS) {
        uint32_t at = tile / count * TILE_BYTES;
        if (at >= parts.bytes)
            return;
        uint32_t rank = rank_after(team, 1 + tile % count), bytes = part_bytes(parts, rank);
        Route route = route_of(rank);
        if (at < bytes)
            copy_tile(route.to + at, route.from + at, minimum<uint32_t>(bytes - at, TILE_BYTES),
                      scaler);
    }
}

PORTABLE void team_copy(struct team *team, char *output, const char *input, uint32_t bytes)
{
    struct parts whole = {0, bytes, bytes};
    copy_parts(team, 1, whole, Scaler::of(team->work->reduction),
               [&](uint32_t) { return Route{output, input}; });
}

PORTABLE void team_scatter(struct team *team, struct inbox to, char *own, const char *input,
                           struct parts parts)
{
    uint32_t me = team->domain->rank, count = team->domain->layout.ranks - (own ? 0 : 1);
    copy_parts(team, count, parts, Scaler::of(team->work->reduction), [&](uint32_t rank) {
        return Route{rank == me ? own : inbox_entry(team, to, rank, me),
                     input + rank * parts.stride};
    });
}

PORTABLE void team_stage(struct team *team, struct inbox to, const char *input, struct parts parts)
{
    uint32_t me = team->domain->rank, count = team->domain->layout.ranks;
    copy_parts(team, count, parts, Scaler::of(team->work->reduction), [&](uint32_t rank) {
        return Route{inbox_entry(team, to, me, rank), input + rank * parts.stride};
    });
}

PORTABLE void team_gather(struct team *team, char *output, struct inbox from, struct parts parts,
                          bool with_own)
{
    uint32_t me = team->domain->rank, count = team->domain->layout.ranks - (with_own ? 0 : 1);
    copy_parts(team, count, parts, Scaler(), [&](uint32_t rank) {
        return Route{output + rank * parts.stride, inbox_entry(team, from, me, rank)};
    });
}

enum {
    REDUCE_VECTORS = 2, /* per thread at a time */
    WORKER_STRIDE = WORKER_THREADS * VECTOR_BYTES,
};

/* Reduces the vector at offset `at` of every source, and with `both` the one a stride later. */
template <typename Total, typename SourceOf>
PORTABLE void reduce_vectors(const struct team *team, SourceOf source_of, uint32_t at, bool both,
                             Vector (&results)[REDUCE_VECTORS])
{
    /* Sources that are loaded together. Bytes widen to so many values that fewer loads fit. */
    constexpr uint32_t BATCH = sizeof(Total) > 2 * sizeof(Word) ? 2 : 4;
    const struct reduction &reduction = team->work->reduction;
    uint32_t ranks = team->domain->layout.ranks;
    Total firsts[REDUCE_VECTORS], seconds[REDUCE_VECTORS];
#pragma unroll 1
    for (uint32_t base = 0; base < ranks; base += BATCH) {
        Vector terms[BATCH][REDUCE_VECTORS] = {};
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            if (base + i < ranks) {
                const char *source = source_of(base + i) + at;
                terms[i][0] = load_vector(source);
                terms[i][1] = load_vector(both ? source + WORKER_STRIDE : source);
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            for (uint32_t v = 0; v < REDUCE_VECTORS && base + i < ranks; v++) {
                firsts[v].add(terms[i][v].first, reduction);
                seconds[v].add(terms[i][v].second, reduction);
            }
        }
    }
    for (uint32_t v = 0; v < REDUCE_VECTORS; v++)
        results[v] = {firsts[v].result(reduction), seconds[v].result(reduction)};
}

/* The last vector may run past `bytes` into the entries' padding, which nobody copies out. */
PORTABLE void team_reduce(struct team *team, struct inbox to, char *own_output, struct inbox from,
                          const char *own_input, uint32_t bytes)
{
    if (!is_worker())
        return;
    uint32_t me = team->domain->rank, ranks = team->domain->layout.ranks;
    auto source_of = [&](uint32_t rank) {
        return rank == me ? own_input : inbox_entry(team, from, me, rank);
    };
    for (uint32_t at = threadIdx.x * VECTOR_BYTES; at < bytes;
         at += REDUCE_VECTORS * WORKER_STRIDE) {
        bool both = at + WORKER_STRIDE < bytes;
        Vector results[REDUCE_VECTORS];
        with_accumulator(team->work->reduction, [&](auto empty) {
            reduce_vectors<decltype(empty)>(team, source_of, at, both, results);
        });
        for (uint32_t distance = 1; distance <= ranks; distance++) {
            uint32_t rank = rank_after(team, distance);
            char *target = (rank == me ? own_output : inbox_entry(team, to, rank, me)) + at;
            store_vector(target, results[0]);
            if (both)
                store_vector(target + WORKER_STRIDE, results[1]);
        }
    }
}

#if __CUDA_ARCH__ >= 900

template <Vector SUM(const char *)>
PORTABLE void reduce_in_switch(char *to, const char *from, uint32_t bytes)
{
    enum { IN_FLIGHT = 4 };
    for (uint32_t at = threadIdx.x * VECTOR_BYTES; at < bytes; at += IN_FLIGHT * WORKER_STRIDE) {
        Vector sums[IN_FLIGHT] = {};
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++)
            if (at + i * WORKER_STRIDE < bytes)
                sums[i] = SUM(from + at + i * WORKER_STRIDE);
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++)
            if (at + i * WORKER_STRIDE < bytes)
                multicast_store(to + at + i * WORKER_STRIDE, sums[i]);
    }
}

PORTABLE void team_multicast_reduce(struct team *team, struct inbox to, struct inbox from,
                                    uint32_t bytes)
{
    if (!is_worker())
        return;
    const struct domain *domain = team->domain;
    char *results = domain->multicast + inbox_offset(to, domain->rank);
    const char *inputs = domain->multicast + inbox_offset(from, domain->rank);
    switch (team->work->reduction.format) {
    case FORMAT_F16: return reduce_in_switch<multicast_sum_f16>(results, inputs, bytes);
    case FORMAT_BF16: return reduce_in_switch<multicast_sum_bf16>(results, inputs, bytes);
    default: return reduce_in_switch<multicast_sum_f32>(results, inputs, bytes);
    }
}

#else

/* Older GPUs report no multicast, so no plan leads here. */
PORTABLE void team_multicast_reduce(struct team *, struct inbox, struct inbox, uint32_t)
{
    asm volatile("trap;");
}

#endif
