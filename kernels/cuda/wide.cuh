/* Tiles of narrow floats to f32 and back, for sums that must not round on their way. The wide side
 * is in an arena, and may run on into its padding. */
#pragma once

#include "kernels/cuda/copy.cuh"

using F32 = Plain<float>;

/* Calls `action` with the format and the offset of each word that is this thread's. */
template <typename Action>
PORTABLE void for_each_narrow_word(enum format format, uint32_t bytes, Action action)
{
    with_format(format, [&](auto chosen) {
        using Format = decltype(chosen);
        if constexpr (!IS_INTEGER<typename Format::Value> && Format::COUNT > F32::COUNT) {
#pragma unroll 1
            for (uint32_t at = place_in_warp() * sizeof(Word); at < bytes;
                 at += WARP_THREADS * sizeof(Word))
                action(chosen, at);
        }
    });
}

template <typename Format> PORTABLE uint32_t wide_offset(uint32_t at, int element)
{
    return at * (Format::COUNT / F32::COUNT) + element * sizeof(float);
}

static __device__ __noinline__ void widen_tile(char *to, const char *from, uint32_t bytes,
                                               Scaler scaler)
{
    for_each_narrow_word(scaler.format, bytes, [&](auto chosen, uint32_t at) {
        using Format = decltype(chosen);
        Word word = load_user_word(from + at, bytes - at);
        auto values = Format::widen(scaler.active ? scaler.apply(word) : word);
        for (int i = 0; i < Format::COUNT; i += F32::COUNT)
            store_word(to + wide_offset<Format>(at, i),
                       F32::narrow({{values.at[i], values.at[i + 1]}}));
    });
}

static __device__ __noinline__ void narrow_tile(char *to, const char *from, uint32_t bytes,
                                                enum format format)
{
    for_each_narrow_word(format, bytes, [&](auto chosen, uint32_t at) {
        using Format = decltype(chosen);
        Values<float, Format::COUNT> values;
        for (int i = 0; i < Format::COUNT; i += F32::COUNT) {
            auto pair = F32::widen(load_word(from + wide_offset<Format>(at, i)));
            values.at[i] = pair.at[0];
            values.at[i + 1] = pair.at[1];
        }
        store_user_word(to + at, Format::narrow(values), bytes - at);
    });
}
