/* Reading and writing user buffers, which may start and end anywhere. No byte outside them is
 * touched, not even by a load. */
#pragma once

#include "kernels/cuda/arithmetic.cuh"
#include "kernels/cuda/members.cuh"

/* ---- Words: the first `bytes` bytes of one, where 8 or more means all ---- */

static __device__ __noinline__ Word load_bytes(const char *address, uint32_t bytes)
{
    uint64_t bits = 0;
#pragma unroll
    for (uint32_t i = 0; i < sizeof(Word); i++)
        bits |= (uint64_t)(i < bytes ? load_byte(address + i) : 0) << 8 * i;
    return split(bits);
}

static __device__ __noinline__ void store_bytes(char *address, Word word, uint32_t bytes)
{
    uint64_t bits = join(word.low, word.high);
#pragma unroll
    for (uint32_t i = 0; i < sizeof(Word); i++)
        if (i < bytes)
            store_byte(address + i, bits >> 8 * i);
}

PORTABLE bool is_whole_word(const char *address, uint32_t bytes)
{
    return __builtin_expect(bytes >= sizeof(Word) && (uintptr_t)address % sizeof(Word) == 0, true);
}

PORTABLE Word load_user_word(const char *address, uint32_t bytes)
{
    return is_whole_word(address, bytes) ? load_word(address) : load_bytes(address, bytes);
}

PORTABLE void store_user_word(char *address, Word word, uint32_t bytes)
{
    if (is_whole_word(address, bytes))
        store_word(address, word);
    else
        store_bytes(address, word, bytes);
}

/* What a copy does to the words that pass through it: nothing, unless it is made from a scale. */
struct Scaler {
    bool active = false;
    enum format format = FORMAT_U8;
    Word scalar = {};

    PORTABLE Scaler of(const struct reduction &reduction)
    {
        const struct scale &scale = reduction.scale;
        return {scale.scaling != SCALING_NONE, reduction.format,
                scale.scaling == SCALING_BY_POINTER
                    ? load_bytes((const char *)scale.scalar, reduction.element_bytes)
                    : split(scale.scalar)};
    }

    PORTABLE Scaler of(const struct team *team, struct parts parts)
    {
        return parts.terms ? of(team->work->reduction) : Scaler();
    }

    __device__ __forceinline__ Word apply(Word word) const
    {
        return scale_word(word, scalar, format);
    }
};

/* ---- Tiles: up to TILE_BYTES, copied by one warp ---- */

enum { WARP_STRIDE = WARP_THREADS * VECTOR_BYTES };

/* All loads are issued before the first store, to keep them in flight together. Here and
 * elsewhere, registers that a load may skip are zeroed: left undefined, they count as live through
 * the whole kernel, which then spills. */
template <uint32_t IN_FLIGHT, bool FULL, typename Change>
PORTABLE void copy_vectors(char *to, const char *from, uint32_t bytes, Change change)
{
    Vector vectors[IN_FLIGHT] = {};
    unrolled<IN_FLIGHT>([&](auto i) {
        if (FULL || i.value * WARP_STRIDE < bytes)
            vectors[i.value] = load_vector<i.value * WARP_STRIDE>(from);
    });
    unrolled<IN_FLIGHT>([&](auto i) {
        if (FULL || i.value * WARP_STRIDE < bytes)
            store_vector<i.value * WARP_STRIDE>(to, change(vectors[i.value]));
    });
}

/* The 16 bytes that begin `shift` bytes into `low` and run on into `high`. */
PORTABLE Vector funnel(Vector low, Vector high, uint32_t shift)
{
    uint32_t w[] = {low.first.low,  low.first.high,  low.second.low,  low.second.high,
                    high.first.low, high.first.high, high.second.low, high.second.high};
    for (int i = 0; i < 6; i++)
        w[i] = shift & 8 ? w[i + 2] : w[i];
    for (int i = 0; i < 5; i++)
        w[i] = shift & 4 ? w[i + 1] : w[i];
    for (int i = 0; i < 4; i++)
        asm("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(w[i]) : "r"(w[i + 1]), "r"(8 * shift));
    return {{w[0], w[1]}, {w[2], w[3]}};
}

/* Stores aligned vectors, each cut from the two aligned vectors of the source that it straddles.
 * The head and the tail, under 32 bytes each, go one byte per thread. */
static __device__ __noinline__ void copy_misaligned(char *to, const char *from, uint32_t bytes)
{
    enum { IN_FLIGHT = 4 };
    uint32_t head = (0 - (uintptr_t)to) % VECTOR_BYTES;
    uint32_t shift = (uintptr_t)(from + head) % VECTOR_BYTES;
    if (head < shift)
        head += VECTOR_BYTES;
    uint32_t edges = head + (shift ? VECTOR_BYTES - shift : 0);
    uint32_t body = bytes > edges ? (bytes - edges) / VECTOR_BYTES * VECTOR_BYTES : 0;

#pragma unroll 1
    for (uint32_t at = place_in_warp() * VECTOR_BYTES; at < body; at += IN_FLIGHT * WARP_STRIDE) {
        const char *source = from + head + at - shift;
        Vector low[IN_FLIGHT] = {}, high[IN_FLIGHT] = {};
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            if (at + i * WARP_STRIDE < body)
                low[i] = load_vector(source + i * WARP_STRIDE);
            if (at + i * WARP_STRIDE < body && shift)
                high[i] = load_vector(source + i * WARP_STRIDE + VECTOR_BYTES);
        }
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++)
            if (at + i * WARP_STRIDE < body)
                store_vector(to + head + at + i * WARP_STRIDE, funnel(low[i], high[i], shift));
    }

    uint32_t in_head = place_in_warp(), in_tail = head + body + place_in_warp();
    if (in_head < head && in_head < bytes)
        store_byte(to + in_head, load_byte(from + in_head));
    if (in_tail < bytes)
        store_byte(to + in_tail, load_byte(from + in_tail));
}

PORTABLE bool is_aligned(const char *to, const char *from, uint32_t bytes)
{
    return ((uintptr_t)to | (uintptr_t)from | bytes) % VECTOR_BYTES == 0;
}

/* Scaling needs whole elements, which byte-wide edges would split, so misaligned tiles go by words.
 */
static __device__ __noinline__ void scale_tile(char *to, const char *from, uint32_t bytes,
                                               Scaler scaler)
{
    enum { IN_FLIGHT = 4 };
    if (is_aligned(to, from, bytes)) {
#pragma unroll 1
        for (uint32_t at = place_in_warp() * VECTOR_BYTES; at < bytes;
             at += IN_FLIGHT * WARP_STRIDE)
            copy_vectors<IN_FLIGHT, false>(to + at, from + at, bytes - at, [&](Vector vector) {
                return Vector{scaler.apply(vector.first), scaler.apply(vector.second)};
            });
        return;
    }
    for (uint32_t at = place_in_warp() * sizeof(Word); at < bytes;
         at += WARP_THREADS * sizeof(Word))
        store_user_word(to + at, scaler.apply(load_user_word(from + at, bytes - at)), bytes - at);
}

PORTABLE void copy_tile(char *to, const char *from, uint32_t bytes, Scaler scaler)
{
    uint32_t at = place_in_warp() * VECTOR_BYTES;
    auto unchanged = [](Vector vector) { return vector; };
    if (scaler.active)
        scale_tile(to, from, bytes, scaler);
    else if (!is_aligned(to, from, bytes))
        copy_misaligned(to, from, bytes);
    else if (bytes == TILE_BYTES)
        copy_vectors<TILE_VECTORS_PER_THREAD, true>(to + at, from + at, bytes, unchanged);
    else if (at < bytes)
        copy_vectors<TILE_VECTORS_PER_THREAD, false>(to + at, from + at, bytes - at, unchanged);
}
