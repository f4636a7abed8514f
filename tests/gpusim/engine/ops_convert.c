/* cvt. The usual forms have vector handlers; one slow handler does the rest. */
#include <math.h>

#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"

#define CONVERSION(name, to, from, expression) \
    LANEWISE_MIXED(name, to, from, from, uint32_t, expression)

/* Between integers: `first` keeps bits, `second` is the sign to extend, `third` trims the result.
 */
#define RESIZED(type) (((((type)a & (type)first) ^ (type)second) - (type)second) & (type)third)
/* Truncates towards zero; low and high are the type's limits, and past is high + 1. */
#define TRUNCATED(type, x, low, past, high) \
    ((x) >= (past) ? (high) : (x) > (low) ? (type)(x) : (x) <= (low) ? (type)(low) : 0)

/* clang-format off */
CONVERSION(resize_32_32, uint32_t, uint32_t, RESIZED(uint32_t))
CONVERSION(resize_32_64, uint32_t, uint64_t, RESIZED(uint32_t))
CONVERSION(resize_64_32, uint64_t, uint32_t, RESIZED(uint64_t))
CONVERSION(resize_64_64, uint64_t, uint64_t, RESIZED(uint64_t))
CONVERSION(f32_from_s32, uint32_t, int32_t, f32_bits((float)a))
CONVERSION(f32_from_u32, uint32_t, uint32_t, f32_bits((float)a))
CONVERSION(f32_from_s64, uint32_t, int64_t, f32_bits((float)a))
CONVERSION(f32_from_u64, uint32_t, uint64_t, f32_bits((float)a))
CONVERSION(f64_from_s32, uint64_t, int32_t, f64_bits(a))
CONVERSION(f64_from_u32, uint64_t, uint32_t, f64_bits(a))
CONVERSION(f64_from_s64, uint64_t, int64_t, f64_bits((double)a))
CONVERSION(f64_from_u64, uint64_t, uint64_t, f64_bits((double)a))
CONVERSION(s32_from_f32, uint32_t, uint32_t, TRUNCATED(int32_t, as_f32(a), -0x1p31F, 0x1p31F, INT32_MAX))
CONVERSION(u32_from_f32, uint32_t, uint32_t, TRUNCATED(uint32_t, as_f32(a), 0, 0x1p32F, UINT32_MAX))
CONVERSION(f64_from_f32, uint64_t, uint32_t, f64_bits(as_f32(a)))
CONVERSION(f32_from_f64, uint32_t, uint64_t, f32_result((float)as_f64(a)))
CONVERSION(f32_from_f16, uint32_t, uint32_t, f32_result(from_f16(a)))
CONVERSION(f32_from_bf16, uint32_t, uint32_t, a << 16)
CONVERSION(f16_from_f32, uint32_t, uint32_t, to_f16(as_f32(a)))
CONVERSION(bf16_from_f32, uint32_t, uint32_t, to_bf16(as_f32(a)))
CONVERSION(f16x2_from_f32, uint32_t, uint32_t, to_f16(as_f32(a)) << 16 | to_f16(as_f32(b)))
CONVERSION(bf16x2_from_f32, uint32_t, uint32_t, to_bf16(as_f32(a)) << 16 | to_bf16(as_f32(b)))
CONVERSION(e4m3x2_from_f32, uint32_t, uint32_t, to_finite_e4m3(as_f32(a)) << 8 | to_finite_e4m3(as_f32(b)))
CONVERSION(e5m2x2_from_f32, uint32_t, uint32_t, to_finite_e5m2(as_f32(a)) << 8 | to_finite_e5m2(as_f32(b)))
CONVERSION(e4m3x2_from_f16x2, uint32_t, uint32_t, to_finite_e4m3(from_f16(a >> 16)) << 8 | to_finite_e4m3(from_f16(a)))
CONVERSION(e5m2x2_from_f16x2, uint32_t, uint32_t, to_finite_e5m2(from_f16(a >> 16)) << 8 | to_finite_e5m2(from_f16(a)))
CONVERSION(f16x2_from_e4m3x2, uint32_t, uint32_t, to_f16(from_e4m3(a >> 8)) << 16 | to_f16(from_e4m3(a)))
CONVERSION(f16x2_from_e5m2x2, uint32_t, uint32_t, to_f16(from_e5m2(a >> 8)) << 16 | to_f16(from_e5m2(a)))

/* By result and source. They round to nearest, or towards zero to an integer. */
static handler_t *const fast_handlers[TYPE_COUNT][TYPE_COUNT] = {
    [S32] = {[F32] = s32_from_f32},
    [U32] = {[F32] = u32_from_f32},
    [F32] = {[S32] = f32_from_s32, [U32] = f32_from_u32, [S64] = f32_from_s64, [U64] = f32_from_u64,
             [F64] = f32_from_f64, [F16] = f32_from_f16, [BF16] = f32_from_bf16},
    [F64] = {[S32] = f64_from_s32, [U32] = f64_from_u32, [S64] = f64_from_s64, [U64] = f64_from_u64,
             [F32] = f64_from_f32},
    [F16] = {[F32] = f16_from_f32},
    [BF16] = {[F32] = bf16_from_f32},
    [F16X2] = {[F32] = f16x2_from_f32, [E4M3X2] = f16x2_from_e4m3x2, [E5M2X2] = f16x2_from_e5m2x2},
    [BF16X2] = {[F32] = bf16x2_from_f32},
    [E4M3X2] = {[F32] = e4m3x2_from_f32, [F16X2] = e4m3x2_from_f16x2},
    [E5M2X2] = {[F32] = e5m2x2_from_f32, [F16X2] = e5m2x2_from_f16x2},
};
/* clang-format on */

static uint64_t clamp_integer(enum type to, bool negative, uint64_t magnitude)
{
    uint64_t highest = low_bits(type_bits(to) - type_is_signed(to));
    if (!negative)
        return smaller(magnitude, highest);
    return type_is_signed(to) ? -smaller(magnitude, highest + 1) : 0;
}

static double round_to_integer(double value, enum rounding rounding)
{
    switch (rounding) {
    case ROUND_ZERO: return trunc(value);
    case ROUND_DOWN: return floor(value);
    case ROUND_UP: return ceil(value);
    default: return nearbyint(value);
    }
}

static uint64_t from_integer(enum type to, enum type from, uint64_t bits, struct float_form form)
{
    uint64_t value = type_extend(from, bits);
    bool negative = type_is_signed(from) && (int64_t)value < 0;
    uint64_t magnitude = negative ? -value : value;
    if (!type_is_float(to))
        return clamp_integer(to, negative, magnitude);
    if (form.saturate)
        return float_finish(to, negative ? 0 : (double)magnitude, form);
    return float_round_integer(to, negative, magnitude, form.rounding);
}

static uint64_t convert_one(enum type to, enum type from, uint64_t bits, struct float_form form)
{
    if (!type_is_float(from))
        return from_integer(to, from, bits, form);
    bits &= low_bits(type_bits(from));
    double value = float_value(from, form.flush && from == F32 ? float_flush(from, bits) : bits);
    if (form.to_integer)
        value = round_to_integer(value, form.rounding);
    form.flush &= to == F32;
    if (type_is_float(to))
        return float_finish(to, value, form);
    if (isnan(value))
        return from == F64 || type_bytes(to) == 8
                   ? type_extend(to, UINT64_C(1) << (type_bits(to) - 1))
                   : 0;
    return clamp_integer(to, value < 0, fabs(value) < 0x1p64 ? (uint64_t)fabs(value) : UINT64_MAX);
}

static uint64_t any_form(const struct instr *in, uint64_t a, uint64_t b, uint64_t unused)
{
    (void)unused;
    enum type to = ptx_types[in->type].element, from = ptx_types[in->source_type].element;
    if (to == in->type)
        return convert_one(to, from, a, in->real);
    if (from != in->source_type) {
        b = a;
        a >>= type_bits(from);
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): half of a pair has at most 32 bits */
    return convert_one(to, from, a, in->real) << type_bits(to) | convert_one(to, from, b, in->real);
}
LANE_BY_LANE(any_form_lanes, any_form)

static handler_t *resize_handler(struct instr *in)
{
    static handler_t *const handlers[] = {resize_32_32, resize_64_32, resize_32_64, resize_64_64};
    enum type to = in->type,
              kept = type_bits(to) <= type_bits(in->source_type) ? to : in->source_type;
    in->numbers[0] = low_bits(type_bits(kept));
    in->numbers[1] = type_is_signed(kept) ? UINT64_C(1) << (type_bits(kept) - 1) : 0;
    in->numbers[2] = type_is_signed(to) ? UINT64_MAX : low_bits(type_bits(to));
    return handlers[in->wide & 3];
}

static handler_t *fast_handler(const struct instr *in, bool fp8)
{
    const struct float_form *form = &in->real;
    enum rounding usual = type_is_float(in->type) ? ROUND_NEAREST : ROUND_ZERO;
    if (form->rounding != usual || form->flush || form->saturate || form->relu ||
        form->finite != fp8 || operand_is_wide(in, 0) != (type_bytes(in->type) == 8) ||
        operand_is_wide(in, 1) != (type_bytes(in->source_type) == 8))
        return NULL;
    return fast_handlers[in->type][in->source_type];
}

static bool is_fp8(enum type type)
{
    return type == E4M3X2 || type == E5M2X2;
}

static bool is_convertible(enum type type)
{
    return type_is_integer(type) || type == F16 || type == BF16 || type == F32 || type == F64;
}

static handler_t *decode_convert(struct statement *s, int variant)
{
    (void)variant;
    struct instr *in = s->in;
    enum type to = in->type = take_type(s), from = in->source_type = take_type(s);
    bool packed = ptx_types[to].element != to;
    if (packed ? !fast_handlers[to][from] : !is_convertible(to) || !is_convertible(from))
        return NULL;
    if (expect_arguments(s, packed && from == F32 ? 3 : 2))
        for (int i = 0; i < s->argument_count; i++)
            bind_argument(s, i, i, i == 0 ? to : from, BIND_WIDER | (i == 0));

    bool saturate = take_modifier(s, "sat");
    if (type_is_integer(to) && type_is_integer(from))
        return saturate ? any_form_lanes : resize_handler(in);
    int rounding = take_choice(s, "rn rz rm rp rni rzi rmi rpi");
    in->real = (struct float_form){
        .rounding = rounding < 0 ? ROUND_NEAREST : rounding % 4,
        .to_integer = rounding >= 4,
        .flush = take_modifier(s, "ftz"),
        .saturate = saturate && type_is_float(to),
        .finite = take_modifier(s, "satfinite"),
        .relu = take_modifier(s, "relu"),
    };
    if (is_fp8(to) || is_fp8(from))
        statement_needs(s, 89);
    if ((type_is_integer(to) && !in->real.to_integer) || (is_fp8(to) && !in->real.finite))
        return NULL;
    return fast_handler(in, is_fp8(to)) ? fast_handler(in, is_fp8(to)) : any_form_lanes;
}

const struct opcode convert_opcodes[] = {{"cvt", decode_convert, 0}, {0}};
