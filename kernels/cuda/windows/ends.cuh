/* The two ends of a passage. A source gives a thread N vectors, CREW_STRIDE apart, with all their
 * loads in flight together. The sink takes them. */
#pragma once

#include "algorithms/windows/transit.h"
#include "kernels/cuda/copy.cuh"

template <int N> PORTABLE void load_row(const char *address, Vector (&row)[N])
{
    unrolled<N>([&](auto i) { row[i.value] = load_vector<i.value * CREW_STRIDE>(address); });
}

template <int N> PORTABLE void store_row(char *address, const Vector (&row)[N])
{
    unrolled<N>([&](auto i) { store_vector<i.value * CREW_STRIDE>(address, row[i.value]); });
}

PORTABLE bool begins_vector(const char *address)
{
    return (uintptr_t)address % VECTOR_BYTES == 0;
}

/* ---- Sources ---- */

/* Of this GPU's memory, at any alignment if N is 1. */
struct Copy {
    static constexpr int VECTORS = SINGLE_LOAD_VECTORS;

    template <int N> __device__ __forceinline__ void load(const char *from, Vector (&row)[N]) const
    {
        if (N > 1 || begins_vector(from))
            load_row(from, row);
        else
            row[0] = {load_user_word(from, sizeof(Word)),
                      load_user_word(from + sizeof(Word), sizeof(Word))};
    }
};

/* In rank order and rounded once, so the bits are those of the arena's unicast sums. */
template <typename Format> struct PeerSum {
    static constexpr int VECTORS = PEER_SUM_VECTORS, TERMS_IN_FLIGHT = 8;
    static constexpr int ELEMENT_BYTES = sizeof(Word) / Format::COUNT;
    using Value = typename Format::Value;

    uint64_t stride;
    uint32_t ranks;
    Value weight;

    struct Total {
        Values<Value, Format::COUNT> sums;

        __device__ __forceinline__ Total()
        {
            for (Value &sum : sums.at)
                sum = -0.0f;
        }

        __device__ __forceinline__ void add(Word word, Value term_weight)
        {
            auto terms = Format::widen(word);
            for (int i = 0; i < Format::COUNT; i++)
                sums.at[i] = add_weighted(sums.at[i], terms.at[i], term_weight);
        }
    };

    template <typename Term, typename Load, typename Add>
    __device__ __forceinline__ void for_terms(const char *from, Load load_term, Add add) const
    {
#pragma unroll 1
        for (uint32_t first = 0; first < ranks; first += TERMS_IN_FLIGHT) {
            Term terms[TERMS_IN_FLIGHT] = {};
#pragma unroll
            for (uint32_t i = 0; i < TERMS_IN_FLIGHT; i++, from += stride)
                if (first + i < ranks)
                    load_term(from, terms[i]);
#pragma unroll
            for (uint32_t i = 0; i < TERMS_IN_FLIGHT; i++)
                if (first + i < ranks)
                    add(terms[i]);
        }
    }

    template <int N> __device__ __forceinline__ void load(const char *from, Vector (&row)[N]) const
    {
        Total firsts[N], seconds[N];
        for_terms<Vector[N]>(
            from, [](const char *address, Vector(&term)[N]) { load_row(address, term); },
            [&](const Vector(&term)[N]) {
                for (int v = 0; v < N; v++) {
                    firsts[v].add(term[v].first, weight);
                    seconds[v].add(term[v].second, weight);
                }
            });
        for (int v = 0; v < N; v++)
            row[v] = {Format::narrow(firsts[v].sums), Format::narrow(seconds[v].sums)};
    }

    __device__ __forceinline__ uint64_t load_element(const char *from) const
    {
        Total total;
        for_terms<uint64_t>(
            from,
            [](const char *address, uint64_t &bits) {
                for (int i = 0; i < ELEMENT_BYTES; i++)
                    bits |= (uint64_t)load_byte(address + i) << 8 * i;
            },
            [&](uint64_t bits) { total.add(split(bits), weight); });
        Word word = Format::narrow(total.sums);
        return join(word.low, word.high);
    }
};

#if __CUDA_ARCH__ >= 900

#define LOAD_SWITCH_SUM(type)                                                            \
    asm volatile("multimem.ld_reduce.weak.global.add" type " {%0, %1, %2, %3}, [%4+%5];" \
                 : VECTOR_OUT(v)                                                         \
                 : "l"(address), "n"(OFFSET))

/* From a multicast address. */
template <enum format FORMAT> struct SwitchSum {
    static constexpr int VECTORS = SINGLE_LOAD_VECTORS;

    template <uint32_t OFFSET> PORTABLE Vector load_one(const char *address)
    {
        Vector v;
        if constexpr (FORMAT == FORMAT_F16)
            LOAD_SWITCH_SUM(".acc::f32.v4.f16x2");
        else if constexpr (FORMAT == FORMAT_BF16)
            LOAD_SWITCH_SUM(".acc::f32.v4.bf16x2");
        else
            LOAD_SWITCH_SUM(".v4.f32");
        return v;
    }

    template <int N> __device__ __forceinline__ void load(const char *from, Vector (&row)[N]) const
    {
        unrolled<N>([&](auto i) { row[i.value] = load_one<i.value * CREW_STRIDE>(from); });
    }
};

#endif

/* ---- Sinks ---- */

/* Some ranks' copies of an address. With rank 0 alone it may be any address, and then if N is 1 at
 * any alignment. */
struct Targets {
    uint64_t stride;
    uint32_t ranks, first, count;

    template <typename Store>
    __device__ __forceinline__ void for_each(char *to, Store store_at) const
    {
        uint32_t rank = first;
#pragma unroll 1
        for (uint32_t left = count; left > 0; left--, rank = rank + 1 < ranks ? rank + 1 : 0)
            store_at(to + rank * stride);
    }

    template <int N> __device__ __forceinline__ void store(char *to, const Vector (&row)[N]) const
    {
        if (N > 1 || begins_vector(to)) {
            for_each(to, [&](char *address) { store_row(address, row); });
        } else {
            store_user_word(to, row[0].first, sizeof(Word));
            store_user_word(to + sizeof(Word), row[0].second, sizeof(Word));
        }
    }
};

#if __CUDA_ARCH__ >= 900

/* To a multicast address. */
struct Switch {
    template <uint32_t OFFSET> PORTABLE void store_one(char *address, Vector v)
    {
        asm volatile("multimem.st.weak.global.v4.f32 [%0+%1], {%2, %3, %4, %5};"
                     :
                     : "l"(address), "n"(OFFSET), VECTOR_IN(v));
    }

    template <int N> __device__ __forceinline__ void store(char *to, const Vector (&row)[N]) const
    {
        unrolled<N>([&](auto i) { store_one<i.value * CREW_STRIDE>(to, row[i.value]); });
    }
};

#endif
