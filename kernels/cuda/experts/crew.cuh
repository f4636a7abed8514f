/* The primitives for routing: a member is a thread, and a crew is a warp. */
#pragma once

#include "algorithms/experts/crew.h"
#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/order.cuh"
#include "kernels/scaling.h"

static_assert((int)ROUTER_WARPS <= (int)MAX_CREWS, "each warp has its terms");

#define WHOLE_WARP 0xffffffffu

PORTABLE uint32_t team_crew()
{
    return warp_index();
}

PORTABLE uint32_t team_crews()
{
    return ROUTER_WARPS;
}

PORTABLE uint32_t crew_member()
{
    return place_in_warp();
}

PORTABLE uint32_t crew_members()
{
    return WARP_THREADS;
}

PORTABLE void member_count(uint32_t *counter)
{
    atomicAdd(counter, 1);
}

PORTABLE void member_keep_least(uint64_t *least, uint64_t value)
{
    atomicMin((unsigned long long *)least, value);
}

PORTABLE uint32_t count_earlier(uint32_t members)
{
    return __popc(members & ((1u << place_in_warp()) - 1));
}

PORTABLE uint32_t crew_number(uint32_t *counters, uint32_t key)
{
    uint32_t alike = __match_any_sync(WHOLE_WARP, key), earlier = count_earlier(alike);
    uint32_t first = key == NO_KEY ? 0 : counters[key];
    warp_barrier(); /* all have read the counter before one writes it */
    if (key != NO_KEY && earlier == 0)
        counters[key] = first + __popc(alike);
    warp_barrier(); /* and the next call reads what was written */
    return first + earlier;
}

PORTABLE uint32_t crew_append(struct term *terms, uint32_t count, struct term mine)
{
    uint32_t bringing = warp_ballot(mine.row != nullptr);
    warp_barrier(); /* all have finished the sum that used these terms before */
    if (mine.row)
        terms[count + count_earlier(bringing)] = mine;
    warp_barrier();
    return count + __popc(bringing);
}

PORTABLE void crew_copy(char *to, const char *from, uint32_t bytes)
{
    enum { IN_FLIGHT = 8 };
#pragma unroll 1
    for (uint32_t at = place_in_warp() * VECTOR_BYTES; at < bytes; at += IN_FLIGHT * WARP_STRIDE)
        copy_vectors<IN_FLIGHT, false>(to + at, from + at, bytes - at,
                                       [](Vector vector) { return vector; });
}

PORTABLE void crew_zero(char *to, uint32_t bytes)
{
#pragma unroll 1
    for (uint32_t at = place_in_warp() * VECTOR_BYTES; at < bytes; at += WARP_STRIDE)
        store_vector(to + at, Vector{});
}

/* Half a warp holds a group. */
PORTABLE float group_magnitude(const Floats &values)
{
    float magnitude = LEAST_MAGNITUDE;
    for (int i = 0; i < VECTOR_ELEMENTS; i++)
        magnitude = fmaxf(magnitude, fabsf(values.at[i]));
    for (int distance = 1; distance < SCALE_GROUP / VECTOR_ELEMENTS; distance *= 2)
        magnitude = fmaxf(magnitude, warp_swap(magnitude, distance));
    return magnitude;
}

PORTABLE void crew_cast(char *to, char *scales, const char *from, uint32_t at, uint32_t bytes,
                        enum token_format format)
{
    enum { IN_FLIGHT = STRETCH_BYTES / WARP_STRIDE };
    uint32_t own = at + place_in_warp() * VECTOR_BYTES, end = at + bytes;
    Vector vectors[IN_FLIGHT] = {};
#pragma unroll
    for (uint32_t i = 0; i < IN_FLIGHT; i++)
        if (own + i * WARP_STRIDE < end)
            vectors[i] = load_vector(from + own + i * WARP_STRIDE);
#pragma unroll
    for (uint32_t i = 0; i < IN_FLIGHT; i++) {
        Floats values = widen_vector<Bf16x2>(vectors[i]);
        struct group_scale group = group_scale_for(group_magnitude(values), format);
        if (own + i * WARP_STRIDE >= end)
            continue;
        uint32_t element = (own + i * WARP_STRIDE) / sizeof(uint16_t);
        for (int j = 0; j < VECTOR_ELEMENTS; j++)
            values.at[j] *= group.multiplier;
        store_word(to + element, Packed<Fp8x4<FORMAT_E4M3>>::narrow(values));
        if (element % SCALE_GROUP == 0)
            store_group_scale(scales, element / SCALE_GROUP, group.scale, format);
    }
}

/* Two vectors of four terms are in flight together. */
PORTABLE void crew_sum(char *to, const struct term *terms, uint32_t count, uint32_t at,
                       uint32_t bytes)
{
    enum { WIDE = 2, DEEP = 4 };
    uint32_t end = at + bytes;
#pragma unroll 1
    for (at += place_in_warp() * VECTOR_BYTES; at < end; at += WIDE * WARP_STRIDE) {
        Floats sums[WIDE] = {};
#pragma unroll 1
        for (uint32_t first = 0; first < count; first += DEEP) {
            Vector vectors[DEEP][WIDE] = {};
#pragma unroll
            for (uint32_t t = 0; t < DEEP; t++)
                for (uint32_t v = 0; v < WIDE; v++)
                    if (first + t < count && at + v * WARP_STRIDE < end)
                        vectors[t][v] = load_vector(terms[first + t].row + at + v * WARP_STRIDE);
#pragma unroll
            for (uint32_t t = 0; t < DEEP; t++) {
                if (first + t >= count)
                    break;
                float weight = terms[first + t].weight;
                for (uint32_t v = 0; v < WIDE; v++) {
                    Floats values = widen_vector<Bf16x2>(vectors[t][v]);
                    for (int i = 0; i < VECTOR_ELEMENTS; i++)
                        sums[v].at[i] = __fadd_rn(sums[v].at[i], __fmul_rn(weight, values.at[i]));
                }
            }
        }
#pragma unroll
        for (uint32_t v = 0; v < WIDE; v++)
            if (at + v * WARP_STRIDE < end)
                store_vector(to + at + v * WARP_STRIDE, narrow_vector<Bf16x2>(sums[v]));
    }
}
