#include "tests/gpusim/engine/types.h"

#include <math.h>

const struct type_info ptx_types[TYPE_COUNT] = {
    [NO_TYPE] = {"", 0, KIND_OTHER, NO_TYPE, 0, 0},
    [PRED] = {"pred", 0, KIND_OTHER, PRED, 0, 0},
    [B8] = {"b8", 1, KIND_BITS, B8, 0, 0},
    [B16] = {"b16", 2, KIND_BITS, B16, 0, 0},
    [B32] = {"b32", 4, KIND_BITS, B32, 0, 0},
    [B64] = {"b64", 8, KIND_BITS, B64, 0, 0},
    [B128] = {"b128", 16, KIND_BITS, B128, 0, 0},
    [U8] = {"u8", 1, KIND_UNSIGNED, U8, 0, 0},
    [U16] = {"u16", 2, KIND_UNSIGNED, U16, 0, 0},
    [U32] = {"u32", 4, KIND_UNSIGNED, U32, 0, 0},
    [U64] = {"u64", 8, KIND_UNSIGNED, U64, 0, 0},
    [S8] = {"s8", 1, KIND_SIGNED, S8, 0, 0},
    [S16] = {"s16", 2, KIND_SIGNED, S16, 0, 0},
    [S32] = {"s32", 4, KIND_SIGNED, S32, 0, 0},
    [S64] = {"s64", 8, KIND_SIGNED, S64, 0, 0},
    [U16X2] = {"u16x2", 4, KIND_OTHER, U16, 0, 0},
    [S16X2] = {"s16x2", 4, KIND_OTHER, S16, 0, 0},
    [F16] = {"f16", 2, KIND_FLOAT, F16, 5, 10},
    [BF16] = {"bf16", 2, KIND_FLOAT, BF16, 8, 7},
    [F32] = {"f32", 4, KIND_FLOAT, F32, 8, 23},
    [F64] = {"f64", 8, KIND_FLOAT, F64, 11, 52},
    [E4M3] = {"e4m3", 1, KIND_FLOAT, E4M3, 4, 3},
    [E5M2] = {"e5m2", 1, KIND_FLOAT, E5M2, 5, 2},
    [F16X2] = {"f16x2", 4, KIND_FLOAT, F16, 0, 0},
    [BF16X2] = {"bf16x2", 4, KIND_FLOAT, BF16, 0, 0},
    [E4M3X2] = {"e4m3x2", 2, KIND_FLOAT, E4M3, 0, 0},
    [E5M2X2] = {"e5m2x2", 2, KIND_FLOAT, E5M2, 0, 0},
    [E4M3X4] = {"e4m3x4", 4, KIND_FLOAT, E4M3, 0, 0},
    [E5M2X4] = {"e5m2x4", 4, KIND_FLOAT, E5M2, 0, 0},
};

enum type ptx_type_named(struct text name)
{
    for (enum type type = PRED; type < TYPE_COUNT; type++)
        if (text_is(name, ptx_types[type].name))
            return type;
    return NO_TYPE;
}

double float_value(enum type type, uint64_t bits)
{
    switch (type) {
    case F16: return from_f16(bits);
    case BF16: return from_bf16(bits);
    case E4M3: return from_e4m3(bits);
    case E5M2: return from_e5m2(bits);
    case F32: return as_f32(bits);
    default: return as_f64(bits);
    }
}

static uint64_t sign_bit(enum type type)
{
    return UINT64_C(1) << (type_bits(type) - 1);
}

/* E4M3 has no infinity; the pattern after its largest number is NaN. */
static uint64_t largest_finite(enum type type)
{
    const struct type_info *info = &ptx_types[type];
    return type == E4M3 ? 0x7e : (low_bits(info->exponent_bits) << info->fraction_bits) - 1;
}

/* Rounds mantissa * 2^exponent. */
static uint64_t round_exact(enum type type, bool negative, uint64_t mantissa, int exponent,
                            enum rounding rounding, bool finite)
{
    const struct type_info *info = &ptx_types[type];
    uint64_t sign = negative ? sign_bit(type) : 0;
    if (mantissa == 0)
        return sign;
    int leading = __builtin_clzll(mantissa);
    int biased = exponent + 63 - leading + (int)low_bits(info->exponent_bits - 1);
    int dropped = 63 - info->fraction_bits + (biased < 1 ? 1 - biased : 0);
    mantissa <<= leading;

    uint64_t kept = dropped < 64 ? mantissa >> dropped : 0, half = UINT64_C(1) << 63;
    uint64_t rest = dropped <= 64 ? mantissa << (64 - dropped) : 1;
    bool away = rounding == (negative ? ROUND_DOWN : ROUND_UP);
    if (rounding == ROUND_NEAREST ? rest > half || (rest == half && (kept & 1)) : away && rest)
        kept++;
    uint64_t magnitude = kept + ((uint64_t)(biased < 1 ? 0 : biased - 1) << info->fraction_bits);
    if (magnitude > largest_finite(type))
        magnitude = largest_finite(type) + (!finite && (away || rounding == ROUND_NEAREST));
    return sign | magnitude;
}

uint64_t float_round(enum type type, double value, enum rounding rounding, bool finite)
{
    uint64_t bits = f64_bits(value), fraction = bits & low_bits(52);
    bool negative = bits >> 63;
    int biased = (int)(bits >> 52 & 0x7ff);
    if (isnan(value))
        return type == F64 ? bits : sign_bit(type) - 1;
    if (isinf(value))
        return (negative ? sign_bit(type) : 0) | (largest_finite(type) + !finite);
    if (biased == 0)
        return round_exact(type, negative, fraction, -1074, rounding, finite);
    return round_exact(type, negative, fraction | UINT64_C(1) << 52, biased - 1075, rounding,
                       finite);
}

uint64_t float_round_integer(enum type type, bool negative, uint64_t magnitude,
                             enum rounding rounding)
{
    return round_exact(type, negative, magnitude, 0, rounding, false);
}

uint64_t float_flush(enum type type, uint64_t bits)
{
    bool subnormal = (bits & (sign_bit(type) - 1)) >> ptx_types[type].fraction_bits == 0;
    return subnormal ? bits & sign_bit(type) : bits;
}

uint64_t float_finish(enum type type, double value, struct float_form form)
{
    if (form.saturate)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (form.relu && value <= 0)
        value = 0;
    uint64_t bits = float_round(type, value, form.rounding, form.finite);
    return form.flush ? float_flush(type, bits) : bits;
}
