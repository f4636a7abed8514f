/* Reducing and scaling words of elements. */
#pragma once

#include "kernels/cuda/formats.cuh"

/* ---- One value. A float's minimum ignores NaN, and takes -0 as less than +0. ---- */

template <typename Value> constexpr bool IS_INTEGER = Value(0.5) == 0;

template <typename Value> PORTABLE Value add_weighted(Value sum, Value term, double)
{
    return sum + term;
}

PORTABLE float add_weighted(float sum, float term, double weight)
{
    return __builtin_fmaf(term, (float)weight, sum);
}

PORTABLE double add_weighted(double sum, double term, double weight)
{
    return __builtin_fma(term, weight, sum);
}

template <typename Value> PORTABLE Value minimum(Value a, Value b)
{
    return a < b ? a : b;
}

PORTABLE float minimum(float a, float b)
{
    asm("min.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

PORTABLE double minimum(double a, double b)
{
    asm("min.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
    return a;
}

template <typename Value, enum combine COMBINE> PORTABLE Value identity()
{
    if constexpr (COMBINE == COMBINE_PRODUCT)
        return 1;
    else if constexpr (IS_INTEGER<Value>)
        return COMBINE == COMBINE_SUM ? 0 : ~Value(0);
    else
        return COMBINE == COMBINE_SUM ? -0.0f : float_from_bits(F32_MAGNITUDE); /* NaN */
}

/* ---- One word. The rare operations are calls, to keep the common loops short. ---- */

static __device__ __noinline__ Word divide_word(Word sums, uint32_t element_bytes, bool is_signed,
                                                uint32_t divisor)
{
    uint64_t bits = join(sums.low, sums.high), quotients = 0;
    for (uint32_t shift = 0; shift < 64; shift += 8 * element_bytes)
        quotients |= reduction_divide(bits >> shift, element_bytes, is_signed, divisor) << shift;
    return split(quotients);
}

/* Multiplies every element by the first one of `scalar`. */
static __device__ __noinline__ Word scale_word(Word word, Word scalar, enum format format)
{
    with_format(format, [&](auto chosen) {
        using Format = decltype(chosen);
        auto values = Format::widen(word);
        auto factor = Format::widen(scalar).at[0];
        for (int i = 0; i < Format::COUNT; i++)
            values.at[i] *= factor;
        word = Format::narrow(values);
    });
    return word;
}

/* The running reduction of one word. */
template <typename Format, enum combine COMBINE> struct Accumulator {
    using Value = typename Format::Value;
    static constexpr bool IS_FLOAT_SUM =
        COMBINE == COMBINE_SUM && !IS_INTEGER<Value> && sizeof(Value) == sizeof(float);
    Values<Value, Format::COUNT> totals;

    __device__ __forceinline__ Accumulator()
    {
        for (Value &total : totals.at)
            total = identity<Value, COMBINE>();
    }

    PORTABLE Word flipped(Word word, const struct reduction &reduction)
    {
        if constexpr (COMBINE == COMBINE_MIN)
            return {word.low ^ (uint32_t)reduction.flip,
                    word.high ^ (uint32_t)(reduction.flip >> 32)};
        else
            return word;
    }

    __device__ __forceinline__ void add(Word word, const struct reduction &reduction)
    {
        auto terms = Format::widen(flipped(word, reduction));
        for (int i = 0; i < Format::COUNT; i++) {
            if constexpr (COMBINE == COMBINE_SUM)
                totals.at[i] = add_weighted(totals.at[i], terms.at[i], reduction.weight);
            else if constexpr (COMBINE == COMBINE_PRODUCT)
                totals.at[i] *= terms.at[i];
            else
                totals.at[i] = minimum(totals.at[i], terms.at[i]);
        }
    }

    __device__ __forceinline__ Word result(const struct reduction &reduction) const
    {
        Word word = flipped(Format::narrow(totals), reduction);
        if constexpr (COMBINE == COMBINE_SUM && IS_INTEGER<Value>)
            if (reduction.divisor > 1)
                return divide_word(word, reduction.element_bytes, reduction.is_signed,
                                   reduction.divisor);
        return word;
    }
};

/* Calls `action` with an empty accumulator for the reduction. Choosing here, outside the loops,
 * lets one kernel serve every type and operation. */
template <typename Action>
PORTABLE void with_accumulator(const struct reduction &reduction, Action action)
{
    with_format(reduction.format, [&](auto chosen) {
        using Format = decltype(chosen);
        if (reduction.combine == COMBINE_SUM)
            action(Accumulator<Format, COMBINE_SUM>());
        else if (reduction.combine == COMBINE_PRODUCT)
            action(Accumulator<Format, COMBINE_PRODUCT>());
        else
            action(Accumulator<Format, COMBINE_MIN>());
    });
}
