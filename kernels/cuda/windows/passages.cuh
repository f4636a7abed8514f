/* The primitives for windows: a member is a thread, and a crew is a warp. Each byte is loaded and
 * stored by one thread, so a passage works in place and needs no barrier. */
#pragma once

#include "algorithms/windows/gates.h"
#include "kernels/cuda/order.cuh"
#include "kernels/cuda/windows/ends.cuh"

enum { TEAM_THREADS = TEAM_CREWS * CREW_MEMBERS };
static_assert((int)CREW_MEMBERS == (int)WARP_THREADS, "a crew is a warp");

/* Among the crews of all lanes of a passage. */
struct Crew {
    uint32_t index, count;

    PORTABLE Crew of(const struct team *team, const struct passage *passage)
    {
        return {team->lane * TEAM_CREWS + warp_index(), passage->lanes * TEAM_CREWS};
    }
};

template <int N, typename Source, typename Sink>
PORTABLE void move_rows(Source source, const char *from, Sink sink, char *to, uint64_t at,
                        uint64_t end, uint32_t step)
{
#pragma unroll 1
    for (; at < end; at += step) {
        Vector row[N];
        source.load(from + at, row);
        sink.store(to + at, row);
    }
}

/* Whole tiles, and then single vectors from the last crew on, which has had the fewest tiles. */
template <typename Source, typename Sink>
PORTABLE void move_body(Crew crew, Source source, const char *from, Sink sink, char *to,
                        uint64_t bytes)
{
    constexpr uint32_t TILE = Source::VECTORS * CREW_STRIDE;
    uint64_t tiled = begins_vector(from) && begins_vector(to) ? bytes / TILE * TILE : 0;
    uint32_t in_row = place_in_warp() * VECTOR_BYTES;
    move_rows<Source::VECTORS>(source, from, sink, to, crew.index * TILE + in_row, tiled,
                               crew.count * TILE);
    move_rows<1>(source, from, sink, to,
                 tiled + (crew.count - 1 - crew.index) * CREW_STRIDE + in_row, bytes,
                 crew.count * CREW_STRIDE);
}

/* One crew has the head and the tail, with an element for each member. */
template <int ELEMENT_BYTES, typename Move>
PORTABLE void move_edges(Crew crew, const struct passage *passage, Move move)
{
    if (crew.index > 0)
        return;
    uint32_t byte = place_in_warp() * ELEMENT_BYTES;
    if (byte < passage->head + passage->tail)
        move((int64_t)byte - passage->head + (byte < passage->head ? 0 : (int64_t)passage->body));
}

PORTABLE Targets targets_of(const struct transit *transit, const struct passage *passage)
{
    return {transit->stride, transit->domain.layout.ranks, passage->first_target, passage->targets};
}

template <typename Format>
PORTABLE void sum_on_gpu(Crew crew, const struct transit *transit, const struct passage *passage)
{
    using Sum = PeerSum<Format>;
    Sum sum = {transit->stride, transit->domain.layout.ranks, (typename Sum::Value)passage->weight};
    Targets targets = targets_of(transit, passage);
    if (!passage->multicast)
        move_body(crew, sum, passage->from, targets, passage->to, passage->body);
    move_edges<Sum::ELEMENT_BYTES>(crew, passage, [&](int64_t at) {
        uint64_t bits = sum.load_element(passage->from + at);
        targets.for_each(passage->to + at, [&](char *to) {
            for (int i = 0; i < Sum::ELEMENT_BYTES; i++)
                store_byte(to + i, bits >> 8 * i);
        });
    });
}

PORTABLE void copy_edges(Crew crew, const struct passage *passage, const char *from,
                         Targets targets)
{
    move_edges<1>(crew, passage, [&](int64_t at) {
        uint32_t byte = load_byte(from + at);
        targets.for_each(passage->to + at, [&](char *to) { store_byte(to, byte); });
    });
}

#if __CUDA_ARCH__ >= 900

template <enum format FORMAT>
PORTABLE void sum_as(Crew crew, const struct transit *transit, const struct passage *passage)
{
    const char *from = passage->from + transit->to_multicast;
    if (passage->collective == COLLECTIVE_ALLREDUCE)
        move_body(crew, SwitchSum<FORMAT>(), from, Switch(), passage->to + transit->to_multicast,
                  passage->body);
    else
        move_body(crew, SwitchSum<FORMAT>(), from, Targets{0, 1, 0, 1}, passage->to, passage->body);
}

PORTABLE void sum_in_switch(Crew crew, const struct transit *transit, const struct passage *passage)
{
    switch (passage->format) {
    case FORMAT_F16: return sum_as<FORMAT_F16>(crew, transit, passage);
    case FORMAT_BF16: return sum_as<FORMAT_BF16>(crew, transit, passage);
    default: return sum_as<FORMAT_F32>(crew, transit, passage);
    }
}

PORTABLE void spread_by_switch(Crew crew, const struct transit *transit,
                               const struct passage *passage)
{
    move_body(crew, Copy(), passage->from, Switch(), passage->to + transit->to_multicast,
              passage->body);
}

#else

/* Older GPUs report no multicast, so no plan leads here. */
PORTABLE void sum_in_switch(Crew, const struct transit *, const struct passage *)
{
    asm volatile("trap;");
}

PORTABLE void spread_by_switch(Crew, const struct transit *, const struct passage *)
{
    asm volatile("trap;");
}

#endif

PORTABLE void team_sum(struct team *team, const struct transit *transit,
                       const struct passage *passage)
{
    Crew crew = Crew::of(team, passage);
    if (passage->multicast) {
        sum_in_switch(crew, transit, passage);
        if (crew.index > 0) /* only the edges are left, which the switch cannot sum */
            return;
    }
    switch (passage->format) {
    case FORMAT_F16: return sum_on_gpu<Packed<F16x2>>(crew, transit, passage);
    case FORMAT_BF16: return sum_on_gpu<Packed<Bf16x2>>(crew, transit, passage);
    case FORMAT_F32: return sum_on_gpu<Plain<float>>(crew, transit, passage);
    default: return sum_on_gpu<Plain<double>>(crew, transit, passage);
    }
}

PORTABLE void team_spread(struct team *team, const struct transit *transit,
                          const struct passage *passage)
{
    Crew crew = Crew::of(team, passage);
    Targets targets = targets_of(transit, passage);
    if (passage->multicast)
        spread_by_switch(crew, transit, passage);
    else
        move_body(crew, Copy(), passage->from, targets, passage->to, passage->body);
    copy_edges(crew, passage, passage->from, targets);
}

/* Neighbouring crews begin with different ranks, which spreads the stores over the links, and each
 * rank's first tile goes to another crew, which keeps all of them busy when blocks are short. */
PORTABLE void team_deal(struct team *team, const struct transit *transit,
                        const struct passage *passage)
{
    Crew crew = Crew::of(team, passage);
    uint32_t ranks = transit->domain.layout.ranks, shift = crew.count / ranks;
    uint32_t rank = (passage->first_target + crew.index) % ranks;
    uint64_t block = passage->head + passage->body + passage->tail;
#pragma unroll 1
    for (uint32_t left = ranks; left > 0; left--, rank = rank + 1 < ranks ? rank + 1 : 0) {
        Crew shifted = {(crew.index + rank * shift) % crew.count, crew.count};
        Targets target = {transit->stride, ranks, rank, 1};
        const char *from = passage->from + rank * block;
        move_body(shifted, Copy(), from, target, passage->to, passage->body);
        copy_edges(shifted, passage, from, target);
    }
}
