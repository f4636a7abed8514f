/* Conversions between f32 and the narrow floating-point formats, for processors that lack them.
 * They have no branches, so that loops over them vectorise. */
#ifndef TUTTI_KERNELS_MINIFLOAT_H
#define TUTTI_KERNELS_MINIFLOAT_H

#include "src/base/portable.h"

#ifndef __CUDACC__
#include <string.h>
#endif

enum {
    F32_MANTISSA_BITS = 23,
    F32_BIAS = 127,
    F32_INFINITY = 0x7f800000,
    F32_MAGNITUDE = 0x7fffffff,
};

/* Codes are magnitudes: the bits below the sign. */
struct minifloat {
    uint32_t exponent_bits;
    uint32_t mantissa_bits;
    uint32_t first_special; /* the lowest code that is not a finite number */
    uint32_t overflow;      /* what too large a number becomes */
};

PORTABLE struct minifloat minifloat_f16(void)
{
    struct minifloat format = {5, 10, 0x7c00, 0x7c00};
    return format;
}

/* The 8-bit formats saturate, as the GPU's instructions do. E4M3 has no infinity. */
PORTABLE struct minifloat minifloat_e4m3(void)
{
    struct minifloat format = {4, 3, 0x7f, 0x7e};
    return format;
}

PORTABLE struct minifloat minifloat_e5m2(void)
{
    struct minifloat format = {5, 2, 0x7c, 0x7b};
    return format;
}

PORTABLE uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PORTABLE float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The difference between f32's exponent bias and the format's. */
PORTABLE uint32_t minifloat_rebias(struct minifloat format)
{
    return F32_BIAS - ((1u << (format.exponent_bits - 1)) - 1);
}

/* The power of two whose last place, in f32, is worth the format's smallest subnormal. */
PORTABLE float minifloat_subnormal_anchor(struct minifloat format)
{
    uint32_t exponent = minifloat_rebias(format) + 1 + F32_MANTISSA_BITS - format.mantissa_bits;
    return float_from_bits(exponent << F32_MANTISSA_BITS);
}

PORTABLE float minifloat_widen(struct minifloat format, uint32_t bits)
{
    uint32_t sign_place = format.exponent_bits + format.mantissa_bits;
    uint32_t code = bits & ((1u << sign_place) - 1);
    uint32_t aligned = code << (F32_MANTISSA_BITS - format.mantissa_bits);
    float anchor = minifloat_subnormal_anchor(format);

    uint32_t subnormal = float_bits(float_from_bits(float_bits(anchor) + code) - anchor);
    uint32_t normal = aligned + (minifloat_rebias(format) << F32_MANTISSA_BITS);
    uint32_t finite = code >> format.mantissa_bits ? normal : subnormal;
    uint32_t magnitude = code < format.first_special ? finite : aligned | F32_INFINITY;
    return float_from_bits((bits >> sign_place) << 31 | magnitude);
}

/* Drops `dropped` low bits, rounding to nearest and ties to even. */
PORTABLE uint32_t shift_rounding(uint32_t bits, uint32_t dropped)
{
    return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

PORTABLE uint32_t minifloat_narrow(struct minifloat format, float value)
{
    uint32_t sign_place = format.exponent_bits + format.mantissa_bits;
    uint32_t magnitude = float_bits(value) & F32_MAGNITUDE;
    uint32_t rebias = minifloat_rebias(format) << F32_MANTISSA_BITS;
    float anchor = minifloat_subnormal_anchor(format);

    uint32_t subnormal = float_bits(float_from_bits(magnitude) + anchor) - float_bits(anchor);
    uint32_t normal = shift_rounding(magnitude - rebias, F32_MANTISSA_BITS - format.mantissa_bits);
    uint32_t code = magnitude < rebias + (1u << F32_MANTISSA_BITS) ? subnormal : normal;
    code = code < format.first_special ? code : format.overflow;
    uint32_t nan = (1u << sign_place) - 1;
    return magnitude > F32_INFINITY ? nan : (float_bits(value) >> 31) << sign_place | code;
}

PORTABLE float bf16_widen(uint32_t bits)
{
    return float_from_bits(bits << 16);
}

PORTABLE uint32_t bf16_narrow(float value)
{
    uint32_t bits = float_bits(value);
    return (bits & F32_MAGNITUDE) > F32_INFINITY ? 0x7fff : shift_rounding(bits, 16);
}

#endif
