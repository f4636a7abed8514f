/* Plain loops over a tile of fixed length, which the compiler turns into vector instructions and
 * keeps in registers. */
#include "kernels/host/arithmetic.h"

#include "algorithms/work.h"
#include "kernels/minifloat.h"

#include <math.h>
#include <string.h>

#ifdef TUTTI_AVX2
#include <immintrin.h>
#endif

enum { TILE = 32, MAX_TILE_BYTES = TILE * sizeof(double) };

/* ---- Formats: a tile of stored elements to the values that they are computed in, and back ---- */

#define CONVERSIONS(name, stored_t, value_t, widened, narrowed)                \
    PORTABLE void name##_load(value_t values[restrict TILE], const char *tile) \
    {                                                                          \
        for (size_t i = 0; i < TILE; i++) {                                    \
            stored_t x;                                                        \
            memcpy(&x, tile + i * sizeof x, sizeof x);                         \
            values[i] = (widened);                                             \
        }                                                                      \
    }                                                                          \
    PORTABLE void name##_store(char *restrict tile, const value_t *values)     \
    {                                                                          \
        for (size_t i = 0; i < TILE; i++) {                                    \
            value_t x = values[i];                                             \
            stored_t stored = (narrowed);                                      \
            memcpy(tile + i * sizeof stored, &stored, sizeof stored);          \
        }                                                                      \
    }

#define MINIFLOAT_CONVERSIONS(name, stored_t)                                  \
    CONVERSIONS(name, stored_t, float, minifloat_widen(minifloat_##name(), x), \
                minifloat_narrow(minifloat_##name(), x))

CONVERSIONS(u8, uint8_t, uint8_t, x, x)
CONVERSIONS(u32, uint32_t, uint32_t, x, x)
CONVERSIONS(u64, uint64_t, uint64_t, x, x)
CONVERSIONS(f32, float, float, x, x)
CONVERSIONS(f64, double, double, x, x)
CONVERSIONS(bf16, uint16_t, float, bf16_widen(x), bf16_narrow(x))
MINIFLOAT_CONVERSIONS(e4m3, uint8_t)
MINIFLOAT_CONVERSIONS(e5m2, uint8_t)

#ifdef TUTTI_AVX2
PORTABLE void f16_load(float values[restrict TILE], const char *tile)
{
    for (size_t i = 0; i < TILE; i += 8)
        _mm256_storeu_ps(values + i, _mm256_cvtph_ps(_mm_loadu_si128((void *)(tile + 2 * i))));
}

PORTABLE void f16_store(char *restrict tile, const float *values)
{
    for (size_t i = 0; i < TILE; i += 8)
        _mm_storeu_si128((void *)(tile + 2 * i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT));
}
#else
MINIFLOAT_CONVERSIONS(f16, uint16_t)
#endif

/* ---- Combining a total `a` with a term `b` ---- */

/* Ignores NaN, and takes -0 as less than +0. */
#define FLOAT_BEFORE(b, a) (((b) < (a)) | ((a) != (a)) | (((b) == (a)) & (signbit(b) != 0)))

typedef void fold_fn(char *result, const char *const *sources, uint32_t count, size_t bytes,
                     const struct reduction *reduction);

/* `bytes` is a whole number of tiles. */
#define FOLD(function, name, value_t, first, combined, last)                                     \
    static void function(char *result, const char *const *sources, uint32_t count, size_t bytes, \
                         const struct reduction *reduction)                                      \
    {                                                                                            \
        const value_t constant = CONSTANT(value_t, reduction);                                   \
        const value_t for_partials = reduction->weight == 1 ? constant : 1;                      \
        const uint32_t partials = reduction->partials;                                           \
        for (size_t at = 0; at < bytes; at += TILE * reduction->element_bytes) {                 \
            value_t totals[TILE], terms[TILE];                                                   \
            __attribute__((unused)) value_t k = partials > 0 ? for_partials : constant;          \
            name##_load(terms, sources[0] + at);                                                 \
            for (size_t i = 0; i < TILE; i++) {                                                  \
                value_t b = terms[i];                                                            \
                totals[i] = (first);                                                             \
            }                                                                                    \
            for (uint32_t source = 1; source < count; source++) {                                \
                k = source < partials ? for_partials : constant;                                 \
                name##_load(terms, sources[source] + at);                                        \
                for (size_t i = 0; i < TILE; i++) {                                              \
                    value_t a = totals[i], b = terms[i];                                         \
                    totals[i] = (combined);                                                      \
                }                                                                                \
            }                                                                                    \
            for (size_t i = 0; i < TILE; i++) {                                                  \
                value_t a = totals[i];                                                           \
                totals[i] = (last);                                                              \
            }                                                                                    \
            name##_store(result + at, totals);                                                   \
        }                                                                                        \
    }

/* A fold's `k`: for integers the bits to flip; for floats the weight of a term, which for a minimum
 * is the sign that turns it into a maximum. */
#define CONSTANT(value_t, reduction)                  \
    ((value_t)0.5 == 0   ? (value_t)(reduction)->flip \
     : (reduction)->flip ? (value_t) - 1              \
                         : (value_t)(reduction)->weight)

#define COMMON_FOLDS(name, value_t)                \
    FOLD(name##_sum, name, value_t, b, (a + b), a) \
    FOLD(name##_product, name, value_t, b, (a * b), a)

#define INTEGER_FOLDS(name, value_t)                                                \
    COMMON_FOLDS(name, value_t)                                                     \
    FOLD(name##_min, name, value_t, b ^ k, (value_t)(b ^ k) < a ? b ^ k : a, a ^ k) \
    FOLD(name##_average, name, value_t, b, (a + b),                                 \
         reduction_divide(a, sizeof a, reduction->is_signed, reduction->divisor))

#define FLOAT_FOLDS(name, value_t, fused)                                               \
    COMMON_FOLDS(name, value_t)                                                         \
    FOLD(name##_min, name, value_t, (b * k), FLOAT_BEFORE(b *k, a) ? b *k : a, (a * k)) \
    FOLD(name##_average, name, value_t, (b * k), fused(b, k, a), a)

INTEGER_FOLDS(u8, uint8_t)
INTEGER_FOLDS(u32, uint32_t)
INTEGER_FOLDS(u64, uint64_t)
FLOAT_FOLDS(f16, float, fmaf)
FLOAT_FOLDS(bf16, float, fmaf)
FLOAT_FOLDS(f32, float, fmaf)
FLOAT_FOLDS(f64, double, fma)
FLOAT_FOLDS(e4m3, float, fmaf)
FLOAT_FOLDS(e5m2, float, fmaf)

enum { FOLD_AVERAGE = COMBINE_COUNT, FOLD_COUNT };

#define FOLDS(name) {name##_sum, name##_product, name##_min, name##_average}

static fold_fn *const folds[FORMAT_COUNT][FOLD_COUNT] = {
    [FORMAT_U8] = FOLDS(u8),   [FORMAT_U32] = FOLDS(u32),   [FORMAT_U64] = FOLDS(u64),
    [FORMAT_F16] = FOLDS(f16), [FORMAT_BF16] = FOLDS(bf16), [FORMAT_F32] = FOLDS(f32),
    [FORMAT_F64] = FOLDS(f64), [FORMAT_E4M3] = FOLDS(e4m3), [FORMAT_E5M2] = FOLDS(e5m2),
};

/* ---- Arrays of any length ---- */

static void reduce(char *result, const char *const *sources, uint32_t count, size_t bytes,
                   const struct reduction *reduction)
{
    bool averages = reduction->divisor != 1 || reduction->weight != 1;
    fold_fn *fold = folds[reduction->format][averages ? FOLD_AVERAGE : (int)reduction->combine];
    size_t tile_bytes = TILE * reduction->element_bytes;
    size_t tail = bytes & (tile_bytes - 1), body = bytes - tail;
    fold(result, sources, count, body, reduction);
    if (tail == 0)
        return;

    char padded[MAX_TERMS][MAX_TILE_BYTES];
    const char *tails[MAX_TERMS];
    for (uint32_t source = 0; source < count; source++) {
        memset(padded[source], 0, tile_bytes);
        tails[source] = memcpy(padded[source], sources[source] + body, tail);
    }
    fold(padded[0], tails, count, tile_bytes, reduction);
    memcpy(result + body, padded[0], tail);
}

/* A product with an array of the scalar. */
static void scale(char *result, const char *source, size_t bytes, const struct reduction *reduction)
{
    const void *scalar = reduction->scale.scaling == SCALING_BY_POINTER
                             ? (const void *)(uintptr_t)reduction->scale.scalar
                             : &reduction->scale.scalar;
    char factors[16 * MAX_TILE_BYTES];
    memcpy(factors, scalar, reduction->element_bytes);
    for (size_t filled = reduction->element_bytes; filled < smaller(bytes, sizeof factors);
         filled *= 2)
        memcpy(factors + filled, factors, filled);

    struct reduction product = *reduction;
    product.combine = COMBINE_PRODUCT;
    for (size_t at = 0; at < bytes; at += sizeof factors)
        reduce(result + at, (const char *[]){source + at, factors}, 2,
               smaller(bytes - at, sizeof factors), &product);
}

static void widen(char *wide, const char *source, size_t bytes, const struct reduction *reduction)
{
    size_t size = reduction->element_bytes;
    for (size_t at = 0; at < bytes; at += TILE * size) {
        size_t length = smaller(bytes - at, TILE * size);
        char tile[MAX_TILE_BYTES] = {0};
        float values[TILE];
        memcpy(tile, source + at, length);
        switch (reduction->format) {
        case FORMAT_F16: f16_load(values, tile); break;
        case FORMAT_BF16: bf16_load(values, tile); break;
        case FORMAT_E4M3: e4m3_load(values, tile); break;
        default: e5m2_load(values, tile); break;
        }
        memcpy(wide + at / size * sizeof(float), values, length / size * sizeof(float));
    }
}

static void narrow(char *result, const char *wide, size_t bytes, const struct reduction *reduction)
{
    size_t size = reduction->element_bytes;
    for (size_t at = 0; at < bytes; at += TILE * size) {
        size_t length = smaller(bytes - at, TILE * size);
        char tile[MAX_TILE_BYTES];
        float values[TILE] = {0};
        memcpy(values, wide + at / size * sizeof(float), length / size * sizeof(float));
        switch (reduction->format) {
        case FORMAT_F16: f16_store(tile, values); break;
        case FORMAT_BF16: bf16_store(tile, values); break;
        case FORMAT_E4M3: e4m3_store(tile, values); break;
        default: e5m2_store(tile, values); break;
        }
        memcpy(result + at, tile, length);
    }
}

static void add_squares(float *strands, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float *strand = &strands[i / (VECTOR_BYTES / NORM_ELEMENT_BYTES) % NORM_STRANDS];
        *strand = fmaf(values[i], values[i], *strand);
    }
}

#ifdef TUTTI_AVX2
const struct arithmetic arithmetic_avx2 = {"AVX2", reduce, scale, widen, narrow, add_squares};
#else
const struct arithmetic arithmetic_portable = {"portable C", reduce, scale,
                                               widen,        narrow, add_squares};

const struct arithmetic *arithmetic_best(void)
{
#ifdef __x86_64__
    /* Every processor with both of these has F16C too. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &arithmetic_avx2;
#endif
    return &arithmetic_portable;
}
#endif
