/* PTX's types, and exact conversions between its number formats. */
#ifndef GPUSIM_ENGINE_TYPES_H
#define GPUSIM_ENGINE_TYPES_H

#include "tests/gpusim/engine/support.h"

/* clang-format off */
enum type {
    NO_TYPE, PRED,
    B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, U16X2, S16X2,
    F16, BF16, F32, F64, E4M3, E5M2, F16X2, BF16X2, E4M3X2, E5M2X2, E4M3X4, E5M2X4,
    TYPE_COUNT,
};
/* clang-format on */

enum type_kind { KIND_OTHER, KIND_BITS, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT };

struct type_info {
    const char *name;
    uint8_t bytes;
    enum type_kind kind;
    enum type element; /* of a packed type; otherwise the type itself */
    uint8_t exponent_bits;
    uint8_t fraction_bits;
};

extern const struct type_info ptx_types[TYPE_COUNT];

enum type ptx_type_named(struct text name);

INLINE unsigned type_bytes(enum type type)
{
    return ptx_types[type].bytes;
}

INLINE unsigned type_bits(enum type type)
{
    return 8 * type_bytes(type);
}

INLINE bool type_is_float(enum type type)
{
    return ptx_types[type].kind == KIND_FLOAT;
}

INLINE bool type_is_signed(enum type type)
{
    return ptx_types[type].kind == KIND_SIGNED;
}

INLINE bool type_is_integer(enum type type)
{
    return ptx_types[type].kind == KIND_SIGNED || ptx_types[type].kind == KIND_UNSIGNED;
}

/* Widens the low bits of `value` as an integer type asks. */
INLINE uint64_t type_extend(enum type type, uint64_t value)
{
    uint64_t sign = type_is_signed(type) ? UINT64_C(1) << (type_bits(type) - 1) : 0;
    return ((value & low_bits(type_bits(type))) ^ sign) - sign;
}

enum rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP };

/* The modifiers of a floating-point instruction. */
struct float_form {
    uint8_t rounding; /* enum rounding */
    bool to_integer;
    bool flush;
    bool saturate;
    bool finite;
    bool relu;
    bool keep_nan;
};

/* Every format fits in a double. */
double float_value(enum type type, uint64_t bits);
/* With `finite`, what would overflow becomes the largest finite value. A NaN becomes canonical. */
uint64_t float_round(enum type type, double value, enum rounding rounding, bool finite);
uint64_t float_round_integer(enum type type, bool negative, uint64_t magnitude,
                             enum rounding rounding);
/* Replaces a subnormal by a zero of its sign. */
uint64_t float_flush(enum type type, uint64_t bits);
/* Rounds a result and applies the other modifiers. */
uint64_t float_finish(enum type type, double value, struct float_form form);

/* The common conversions once more, without branches, so that loops over lanes vectorise. */

INLINE float as_f32(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE double as_f64(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE uint64_t f64_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE uint32_t f32_result(float value)
{
    return __builtin_isnan(value) ? 0x7fffffff : f32_bits(value);
}

/* The magnitude of an f32, rounded to nearest in a format with these fields and no upper limit. */
INLINE uint32_t narrow_magnitude(float value, int exponent_bits, int fraction_bits)
{
    uint32_t magnitude = f32_bits(value) & 0x7fffffff;
    uint32_t rebias = 128 - (1U << (exponent_bits - 1)), dropped = 23 - fraction_bits;
    uint32_t half = (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
    uint32_t normal = (magnitude - (rebias << 23) + half) >> dropped;
    /* Adding a number whose last place is the format's least subnormal does the rounding. */
    uint32_t anchor = (rebias + dropped + 1) << 23;
    uint32_t subnormal = f32_bits(as_f32(magnitude) + as_f32(anchor)) - anchor;
    return magnitude < (rebias + 1) << 23 ? subnormal : normal;
}

INLINE uint32_t narrow(float value, int exponent_bits, int fraction_bits, uint32_t limit)
{
    int sign_at = exponent_bits + fraction_bits;
    uint32_t magnitude = narrow_magnitude(value, exponent_bits, fraction_bits);
    uint32_t bits = (magnitude < limit ? magnitude : limit) | f32_bits(value) >> 31 << sign_at;
    return __builtin_isnan(value) ? (1U << sign_at) - 1 : bits;
}

INLINE uint32_t to_f16(float value)
{
    return narrow(value, 5, 10, 0x7c00);
}

INLINE uint32_t to_bf16(float value)
{
    uint32_t bits = f32_bits(value);
    return __builtin_isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE uint32_t to_finite_e4m3(float value)
{
    return narrow(value, 4, 3, 0x7e);
}

INLINE uint32_t to_finite_e5m2(float value)
{
    return narrow(value, 5, 2, 0x7b);
}

INLINE float from_f16(uint32_t bits)
{
    uint32_t shifted = (bits & 0x7fff) << 13, rebiased = shifted + (112U << 23);
    uint32_t subnormal = f32_bits(as_f32(rebiased + (1U << 23)) - 0x1p-14F);
    uint32_t finite = shifted < 1U << 23 ? subnormal : rebiased;
    return as_f32((shifted >= 31U << 23 ? shifted | 0x7f800000 : finite) | (bits & 0x8000) << 16);
}

INLINE float from_bf16(uint32_t bits)
{
    return as_f32(bits << 16);
}

INLINE float from_e5m2(uint32_t bits)
{
    return from_f16(bits << 8);
}

INLINE float from_e4m3(uint32_t bits)
{
    float value = from_f16((bits & 0x7f) << 7 | (bits & 0x80) << 8) * 256;
    return (bits & 0x7f) == 0x7f ? as_f32(0x7fffffff) : value;
}

/* a * b + c for narrow floats, rounded to odd, so that rounding it again to nearest is exact. */
INLINE float fma_to_odd(float a, float b, float c)
{
    double product = (double)a * b, sum = product + c;
    double part = sum - product, error = (product - (sum - part)) + (c - part);
    float nearest = (float)sum;
    double rest = (sum - nearest) + error;
    uint32_t bits = f32_bits(nearest);
    bool inexact = (rest > 0) | (rest < 0), overshot = (rest < 0) != (bits >> 31);
    return as_f32(inexact ? (bits - overshot) | 1 : bits);
}

/* PTX's minimum and maximum: a NaN loses to a number, and -0 is below +0. */
#define FLOAT_MIN(a, b, is_negative) \
    (__builtin_isnan(b) | ((a) < (b)) | (((a) == (b)) & (is_negative)) ? (a) : (b))
#define FLOAT_MAX(a, b, is_negative) \
    (__builtin_isnan(b) | ((a) > (b)) | (((a) == (b)) & !(is_negative)) ? (a) : (b))

INLINE float f32_min(float a, float b)
{
    return FLOAT_MIN(a, b, f32_bits(a) >> 31);
}

INLINE float f32_max(float a, float b)
{
    return FLOAT_MAX(a, b, f32_bits(a) >> 31);
}

INLINE double f64_min(double a, double b)
{
    return FLOAT_MIN(a, b, f64_bits(a) >> 63);
}

INLINE double f64_max(double a, double b)
{
    return FLOAT_MAX(a, b, f64_bits(a) >> 63);
}

#endif
