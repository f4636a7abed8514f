/* The team primitives that move bulk data. */
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/order.cuh"

struct Route {
    char *to;
    const char *from;
};

/* Copies the parts of the `count` ranks after this one, where the last of all is this rank itself.
 * Neighbouring warps serve different ranks, and each row of tiles shifts by one, so that all warps
 * stay busy when some parts are empty. */
template <typename RouteOf>
PORTABLE void copy_parts(const struct team *team, uint32_t count, struct parts parts, Scaler scaler,
                         RouteOf route_of)
{
    if (!is_worker())
        return;
    for (uint32_t tile = warp_index();; tile += WORKER_WARPS) {
        uint32_t row = tile / count, at = row * TILE_BYTES; /* NOLINT(*DivideZero): 2+ ranks */
        if (at >= parts.bytes)
            return;
        uint32_t rank = rank_after(team, 1 + (tile + row) % count), bytes = part_bytes(parts, rank);
        Route route = route_of(rank);
        if (at < bytes)
            copy_tile(route.to + at, route.from + at, minimum<uint32_t>(bytes - at, TILE_BYTES),
                      scaler);
    }
}

PORTABLE void copy_whole(char *to, const char *from, uint32_t bytes, Scaler scaler)
{
    if (!is_worker())
        return;
    for (uint32_t at = warp_index() * TILE_BYTES; at < bytes; at += WORKER_WARPS * TILE_BYTES)
        copy_tile(to + at, from + at, minimum<uint32_t>(bytes - at, TILE_BYTES), scaler);
}

PORTABLE void team_copy(struct team *, char *to, const char *from, uint32_t bytes)
{
    copy_whole(to, from, bytes, Scaler());
}

PORTABLE void team_copy_input(struct team *team, char *to, const char *input, uint32_t bytes)
{
    copy_whole(to, input, bytes, Scaler::of(team->work->reduction));
}

PORTABLE void team_scatter(struct team *team, struct inbox to, char *own, struct parts input)
{
    uint32_t me = team->domain->rank, count = team->domain->layout.ranks - (own ? 0 : 1);
    copy_parts(team, count, input, Scaler::of(team, input), [&](uint32_t rank) {
        return Route{rank == me ? own : inbox_entry(team, to, rank, me), part_address(input, rank)};
    });
}

PORTABLE void team_gather(struct team *team, struct parts output, struct inbox from, bool with_own)
{
    uint32_t me = team->domain->rank, count = team->domain->layout.ranks - (with_own ? 0 : 1);
    copy_parts(team, count, output, Scaler(), [&](uint32_t rank) {
        return Route{part_address(output, rank), inbox_entry(team, from, me, rank)};
    });
}

enum {
    REDUCE_VECTORS = 2, /* per thread at a time */
    WORKER_STRIDE = WORKER_THREADS * VECTOR_BYTES,
};

/* One thread's first vector in each entry of an inbox. */
struct InboxTerms {
    const char *first;
    const char *own;
    uint32_t pitch;
    uint32_t own_rank;
    uint32_t count;
    uint32_t second; /* the distance to its second vector, or 0 to take the first again */

    __device__ __forceinline__ const char *address(uint32_t rank) const
    {
        const char *entry = first + (size_t)rank * pitch;
        return rank == own_rank ? own : entry;
    }

    PORTABLE struct reduction for_term(uint32_t, struct reduction reduction)
    {
        return reduction;
    }
};

struct Results {
    Vector at[REDUCE_VECTORS];
};

template <typename Total, typename Terms>
PORTABLE Results reduce_as(Terms terms, const struct reduction &reduction)
{
    /* Entries that are loaded together. Bytes widen to so many values that fewer loads fit, and
     * only the common sums are worth the longest code. */
    constexpr uint32_t BATCH = sizeof(Total) > 2 * sizeof(Word) ? 2 : Total::IS_FLOAT_SUM ? 8 : 4;
    Total firsts[REDUCE_VECTORS], seconds[REDUCE_VECTORS];
#pragma unroll 1
    for (uint32_t base = 0; base < terms.count; base += BATCH) {
        Vector loaded[BATCH][REDUCE_VECTORS] = {};
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            if (base + i < terms.count) {
                const char *source = terms.address(base + i);
                loaded[i][0] = load_vector(source);
                loaded[i][1] = load_vector(source + terms.second);
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            for (uint32_t v = 0; v < REDUCE_VECTORS && base + i < terms.count; v++) {
                firsts[v].add(loaded[i][v].first, Terms::for_term(base + i, reduction));
                seconds[v].add(loaded[i][v].second, Terms::for_term(base + i, reduction));
            }
        }
    }
    Results results;
    for (uint32_t v = 0; v < REDUCE_VECTORS; v++)
        results.at[v] = {firsts[v].result(reduction), seconds[v].result(reduction)};
    return results;
}

/* With a loop for every type and operation this is most of the code, so the kernels share it. */
template <typename Terms>
static __device__ __noinline__ Results reduce_vectors(Terms terms, struct reduction reduction)
{
    Results results;
    with_accumulator(reduction,
                     [&](auto empty) { results = reduce_as<decltype(empty)>(terms, reduction); });
    return results;
}

PORTABLE void store_results(char *target, const Results &results, bool both)
{
    store_vector(target, results.at[0]);
    if (both)
        store_vector<WORKER_STRIDE>(target, results.at[1]);
}

/* The last vector may run past `bytes` into the entries' padding, which nobody copies out. */
PORTABLE void team_reduce(struct team *team, struct inbox to, uint32_t root, char *own_output,
                          struct inbox from, const char *own_input, uint32_t bytes)
{
    if (!is_worker())
        return;
    uint32_t me = team->domain->rank, ranks = team->domain->layout.ranks;
    for (uint32_t at = threadIdx.x * VECTOR_BYTES; at < bytes;
         at += REDUCE_VECTORS * WORKER_STRIDE) {
        bool both = at + WORKER_STRIDE < bytes;
        Results results =
            reduce_vectors(InboxTerms{inbox_entry(team, from, me, 0) + at, own_input + at,
                                      from.pitch, me, ranks, both ? WORKER_STRIDE : 0u},
                           team->work->reduction);
        auto push_to = [&](uint32_t rank) {
            store_results((rank == me ? own_output : inbox_entry(team, to, rank, me)) + at, results,
                          both);
        };
        if (root != NO_ROOT)
            push_to(root);
        else
            for (uint32_t distance = 1; distance <= ranks; distance++)
                push_to(rank_after(team, distance));
    }
}

#if __CUDA_ARCH__ >= 900

template <Vector SUM(const char *)>
PORTABLE void reduce_in_switch(char *to, const char *from, uint32_t bytes)
{
    enum { IN_FLIGHT = 8 };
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
