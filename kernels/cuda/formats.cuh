/* Element formats: how each opens a word into the values that it computes with, and closes it. */
#pragma once

#include "algorithms/reduction.h"
#include "kernels/cuda/ptx.cuh"
#include "kernels/minifloat.h"

template <typename Value, int COUNT> struct Values {
    Value at[COUNT];
};

/* A format whose 32-bit halves can be handled apart, by `Half`. */
template <typename Half> struct Packed {
    using Value = typename Half::Value;
    static constexpr int COUNT = 2 * Half::COUNT;

    PORTABLE Values<Value, COUNT> widen(Word word)
    {
        Values<Value, COUNT> values;
        Half::widen(word.low, values.at);
        Half::widen(word.high, values.at + Half::COUNT);
        return values;
    }

    PORTABLE Word narrow(const Values<Value, COUNT> &values)
    {
        return {Half::narrow(values.at), Half::narrow(values.at + Half::COUNT)};
    }
};

/* A format of one element per half or per word, which is its own value. */
template <typename Element> struct Plain {
    using Value = Element;
    static constexpr int COUNT = sizeof(Word) / sizeof(Element);

    PORTABLE Values<Value, COUNT> widen(Word word)
    {
        Values<Value, COUNT> values;
        memcpy(&values, &word, sizeof word);
        return values;
    }

    PORTABLE Word narrow(const Values<Value, COUNT> &values)
    {
        Word word;
        memcpy(&word, &values, sizeof word);
        return word;
    }
};

struct U8x4 {
    using Value = uint32_t;
    static constexpr int COUNT = 4;

    PORTABLE void widen(uint32_t bits, uint32_t *values)
    {
        for (int i = 0; i < COUNT; i++)
            values[i] = bits >> 8 * i & 0xff;
    }

    PORTABLE uint32_t narrow(const uint32_t *values)
    {
        uint32_t bits = 0;
        for (int i = 0; i < COUNT; i++)
            bits |= (values[i] & 0xff) << 8 * i;
        return bits;
    }
};

struct F16x2 {
    using Value = float;
    static constexpr int COUNT = 2;

    PORTABLE void widen(uint32_t bits, float *values)
    {
        asm("{ .reg .b16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
            : "=f"(values[0]), "=f"(values[1])
            : "r"(bits));
    }

    PORTABLE uint32_t narrow(const float *values)
    {
        uint32_t bits;
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(values[1]), "f"(values[0]));
        return bits;
    }
};

struct Bf16x2 {
    using Value = float;
    static constexpr int COUNT = 2;

    PORTABLE void widen(uint32_t bits, float *values)
    {
        asm("shl.b32 %0, %1, 16;" : "=f"(values[0]) : "r"(bits));
        asm("and.b32 %0, %1, 0xffff0000;" : "=f"(values[1]) : "r"(bits));
    }

    PORTABLE uint32_t narrow(const float *values)
    {
        uint32_t bits;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(values[1]), "f"(values[0]));
        return bits;
    }
};

/* A vector of either of those two. */
enum { VECTOR_ELEMENTS = sizeof(Vector) / sizeof(uint16_t) };
using Floats = Values<float, VECTOR_ELEMENTS>;

template <typename Pair> PORTABLE Floats widen_vector(Vector vector)
{
    Floats values;
    Pair::widen(vector.first.low, values.at);
    Pair::widen(vector.first.high, values.at + 2);
    Pair::widen(vector.second.low, values.at + 4);
    Pair::widen(vector.second.high, values.at + 6);
    return values;
}

template <typename Pair> PORTABLE Vector narrow_vector(const Floats &values)
{
    return {{Pair::narrow(values.at), Pair::narrow(values.at + 2)},
            {Pair::narrow(values.at + 4), Pair::narrow(values.at + 6)}};
}

template <enum format FORMAT> struct Fp8x4 {
    using Value = float;
    static constexpr int COUNT = 4;

#if __CUDA_ARCH__ >= 890
    PORTABLE void widen(uint32_t bits, float *values)
    {
        for (int i = 0; i < COUNT; i += 2) {
            uint16_t pair = bits >> 8 * i;
            uint32_t halves;
            if constexpr (FORMAT == FORMAT_E4M3)
                asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
            else
                asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(pair));
            F16x2::widen(halves, values + i);
        }
    }

    PORTABLE uint32_t narrow(const float *values)
    {
        uint32_t bits = 0;
        for (int i = 0; i < COUNT; i += 2) {
            float low = values[i], high = values[i + 1];
            uint16_t pair;
            if constexpr (FORMAT == FORMAT_E4M3)
                asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
            else
                asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
            bits |= (uint32_t)pair << 8 * i;
        }
        return bits;
    }
#else
    PORTABLE struct minifloat description()
    {
        return FORMAT == FORMAT_E4M3 ? minifloat_e4m3() : minifloat_e5m2();
    }

    /* Calls, because these conversions are long and would be inlined hundreds of times. */
    static __device__ __noinline__ Values<float, COUNT> widen_all(uint32_t bits)
    {
        Values<float, COUNT> values;
        for (int i = 0; i < COUNT; i++)
            values.at[i] = minifloat_widen(description(), bits >> 8 * i & 0xff);
        return values;
    }

    static __device__ __noinline__ uint32_t narrow_one(float value)
    {
        return minifloat_narrow(description(), value);
    }

    PORTABLE void widen(uint32_t bits, float *values)
    {
        Values<float, COUNT> all = widen_all(bits);
        for (int i = 0; i < COUNT; i++)
            values[i] = all.at[i];
    }

    PORTABLE uint32_t narrow(const float *values)
    {
        uint32_t bits = 0;
        for (int i = 0; i < COUNT; i++)
            bits |= narrow_one(values[i]) << 8 * i;
        return bits;
    }
#endif
};

/* Calls `action` with a value of the type that implements `format`. All threads branch alike. */
template <typename Action> PORTABLE void with_format(enum format format, Action action)
{
    switch (format) {
    case FORMAT_U8: return action(Packed<U8x4>());
    case FORMAT_U32: return action(Plain<uint32_t>());
    case FORMAT_U64: return action(Plain<uint64_t>());
    case FORMAT_F16: return action(Packed<F16x2>());
    case FORMAT_BF16: return action(Packed<Bf16x2>());
    case FORMAT_F32: return action(Plain<float>());
    case FORMAT_F64: return action(Plain<double>());
    case FORMAT_E4M3: return action(Packed<Fp8x4<FORMAT_E4M3>>());
    default: return action(Packed<Fp8x4<FORMAT_E5M2>>());
    }
}
