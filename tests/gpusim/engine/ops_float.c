/* Floating-point arithmetic. The usual forms have vector handlers; one slow handler does the rest.
 * Approximate instructions give the correctly rounded result, which their error bounds allow. */
#include <fenv.h>
#include <math.h>

#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"

#define F32_OF(function) f32_result(function(as_f32(a), as_f32(b), as_f32(c)))
#define F64_OF(function) f64_bits(function(as_f64(a), as_f64(b), as_f64(c)))
#define HALF_OF(format, function, at)                                                            \
    (to_##format(                                                                                \
         function(from_##format(a >> (at)), from_##format(b >> (at)), from_##format(c >> (at)))) \
     << (at))

/* An f32 holds more than twice the digits of a half, so rounding twice does no harm. */
#define FAMILY(name, for_half, for_f32, for_f64)                                                \
    LANEWISE(name##_f16, uint32_t, HALF_OF(f16, for_half, 0))                                   \
    LANEWISE(name##_bf16, uint32_t, HALF_OF(bf16, for_half, 0))                                 \
    LANEWISE(name##_f16x2, uint32_t, HALF_OF(f16, for_half, 0) | HALF_OF(f16, for_half, 16))    \
    LANEWISE(name##_bf16x2, uint32_t, HALF_OF(bf16, for_half, 0) | HALF_OF(bf16, for_half, 16)) \
    LANEWISE(name##_f32, uint32_t, F32_OF(for_f32))                                             \
    LANEWISE(name##_f64, uint64_t, F64_OF(for_f64))                                             \
    static handler_t *const name[TYPE_COUNT] = {                                                \
        [F16] = name##_f16,       [BF16] = name##_bf16, [F16X2] = name##_f16x2,                 \
        [BF16X2] = name##_bf16x2, [F32] = name##_f32,   [F64] = name##_f64};

#define SUM(a, b, c) ((a) + (b))
#define DIFFERENCE(a, b, c) ((a) - (b))
#define PRODUCT(a, b, c) ((a) * (b))
#define QUOTIENT(a, b, c) ((a) / (b))
#define MIN_F32(a, b, c) f32_min(a, b)
#define MAX_F32(a, b, c) f32_max(a, b)
#define MIN_F64(a, b, c) f64_min(a, b)
#define MAX_F64(a, b, c) f64_max(a, b)
#define MIN_OR_NAN(a, b, c) (__builtin_isunordered(a, b) ? NAN : f32_min(a, b))
#define MAX_OR_NAN(a, b, c) (__builtin_isunordered(a, b) ? NAN : f32_max(a, b))

/* clang-format off */
FAMILY(add, SUM, SUM, SUM)
FAMILY(subtract, DIFFERENCE, DIFFERENCE, DIFFERENCE)
FAMILY(multiply, PRODUCT, PRODUCT, PRODUCT)
FAMILY(fuse, fma_to_odd, fmaf, fma)
FAMILY(minimum, MIN_F32, MIN_F32, MIN_F64)
FAMILY(maximum, MAX_F32, MAX_F32, MAX_F64)
FAMILY(minimum_or_nan, MIN_OR_NAN, MIN_OR_NAN, MIN_F64)
FAMILY(maximum_or_nan, MAX_OR_NAN, MAX_OR_NAN, MAX_F64)
LANEWISE(divide_f32, uint32_t, F32_OF(QUOTIENT))
LANEWISE(divide_f64, uint64_t, F64_OF(QUOTIENT))
/* clang-format on */

/* The operands are volatile so that nothing moves across a change of the rounding mode. */
#define DEFINE_COMPUTE(name, type, suffix)                                                        \
    static type name(enum operation operation, volatile type a, volatile type b, volatile type c) \
    {                                                                                             \
        switch (operation) {                                                                      \
        case OP_ADD: return a + b;                                                                \
        case OP_SUB: return a - b;                                                                \
        case OP_MUL: return a * b;                                                                \
        case OP_FMA: return fma##suffix(a, b, c);                                                 \
        case OP_DIV: return a / b;                                                                \
        case OP_RCP: return 1 / a;                                                                \
        case OP_SQRT: return sqrt##suffix(a);                                                     \
        case OP_MIN: return f64_min(a, b);                                                        \
        case OP_MAX: return f64_max(a, b);                                                        \
        case OP_ABS: return fabs##suffix(a);                                                      \
        case OP_NEG: return -a;                                                                   \
        case OP_COPYSIGN: return copysign##suffix(b, a);                                          \
        case OP_RSQRT: return 1 / sqrt##suffix(a);                                                \
        case OP_EX2: return exp2##suffix(a);                                                      \
        case OP_LG2: return log2##suffix(a);                                                      \
        case OP_SIN: return sin##suffix(a);                                                       \
        case OP_COS: return cos##suffix(a);                                                       \
        default: return tanh##suffix(a);                                                          \
        }                                                                                         \
    }
DEFINE_COMPUTE(compute_f32, float, f)
DEFINE_COMPUTE(compute_f64, double, )

static double compute(const struct instr *in, enum type type, const double x[3])
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    if (type_bytes(type) == 2 && in->operation == OP_FMA)
        return fma_to_odd((float)x[0], (float)x[1], (float)x[2]);
    if (in->real.rounding != ROUND_NEAREST)
        fesetround(modes[in->real.rounding]);
    volatile double result =
        type == F64 ? compute_f64(in->operation, x[0], x[1], x[2])
                    : compute_f32(in->operation, (float)x[0], (float)x[1], (float)x[2]);
    if (in->real.rounding != ROUND_NEAREST)
        fesetround(FE_TONEAREST);
    return result;
}

static uint64_t any_form(const struct instr *in, uint64_t a, uint64_t b, uint64_t c)
{
    enum type type = ptx_types[in->type].element;
    uint64_t inputs[] = {a, b, c}, packed = 0;
    for (unsigned at = 0; at < type_bits(in->type); at += type_bits(type)) {
        double x[3];
        for (int i = 0; i < 3; i++) {
            uint64_t bits = inputs[i] >> at & low_bits(type_bits(type));
            x[i] = float_value(type, in->real.flush ? float_flush(type, bits) : bits);
        }
        double result = in->real.keep_nan && isunordered(x[0], x[1]) ? NAN : compute(in, type, x);
        packed |= float_finish(type, result, in->real) << at;
    }
    return packed;
}
LANE_BY_LANE(any_form_lanes, any_form)

static handler_t *fast_handler(const struct instr *in)
{
    const struct float_form *form = &in->real;
    if (form->rounding != ROUND_NEAREST || form->flush || form->saturate || form->relu)
        return NULL;
    switch (in->operation) {
    case OP_ADD: return add[in->type];
    case OP_SUB: return subtract[in->type];
    case OP_MUL: return multiply[in->type];
    case OP_FMA: return fuse[in->type];
    case OP_MIN: return (form->keep_nan ? minimum_or_nan : minimum)[in->type];
    case OP_MAX: return (form->keep_nan ? maximum_or_nan : maximum)[in->type];
    case OP_DIV: return in->type == F32 ? divide_f32 : in->type == F64 ? divide_f64 : NULL;
    default: return NULL;
    }
}

static int input_count(enum operation operation)
{
    switch (operation) {
    case OP_FMA: return 3;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_MIN:
    case OP_MAX:
    case OP_COPYSIGN: return 2;
    default: return 1;
    }
}

static handler_t *decode_float(struct statement *s, int operation)
{
    if (!add[peek_type(s)])
        return NULL;
    struct instr *in = s->in;
    enum type type = in->type = take_type(s), element = ptx_types[type].element;
    bool half = type_bytes(element) == 2, extreme = operation == OP_MIN || operation == OP_MAX;
    bool sum_or_product = operation == OP_ADD || operation == OP_SUB || operation == OP_MUL;
    int rounding = extreme ? -1 : take_choice(s, half ? "rn" : "rn rz rm rp");
    if (operation >= OP_DIV)
        take_choice(s, "approx full");
    in->operation = operation;
    in->real = (struct float_form){
        .rounding = rounding < 0 ? ROUND_NEAREST : rounding,
        .flush = take_modifier(s, "ftz"),
        .saturate = (sum_or_product || operation == OP_FMA) && take_modifier(s, "sat"),
        .relu = operation == OP_FMA && half && take_modifier(s, "relu"),
        .keep_nan = extreme && type != F64 && take_modifier(s, "NaN"),
    };
    if (element == BF16 && sum_or_product)
        statement_needs(s, 90);
    int inputs = input_count(operation);
    BIND(s, type, type, inputs > 1 ? type : NO_TYPE, inputs > 2 ? type : NO_TYPE);
    return fast_handler(in) ? fast_handler(in) : any_form_lanes;
}

const struct opcode float_opcodes[] = {
    {"add", decode_float, OP_ADD},           {"sub", decode_float, OP_SUB},
    {"mul", decode_float, OP_MUL},           {"fma", decode_float, OP_FMA},
    {"mad", decode_float, OP_FMA},           {"div", decode_float, OP_DIV},
    {"min", decode_float, OP_MIN},           {"max", decode_float, OP_MAX},
    {"abs", decode_float, OP_ABS},           {"neg", decode_float, OP_NEG},
    {"rcp", decode_float, OP_RCP},           {"sqrt", decode_float, OP_SQRT},
    {"rsqrt", decode_float, OP_RSQRT},       {"ex2", decode_float, OP_EX2},
    {"lg2", decode_float, OP_LG2},           {"sin", decode_float, OP_SIN},
    {"cos", decode_float, OP_COS},           {"tanh", decode_float, OP_TANH},
    {"copysign", decode_float, OP_COPYSIGN}, {0},
};
