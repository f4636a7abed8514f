#include "algorithms/reduction.h"

#include <string.h>

enum family { UNSIGNED, SIGNED, FLOATING };

static const struct {
    const char *name;
    uint32_t bytes;
    enum format format;
    enum family family;
} types[TYPE_COUNT] = {
    [TYPE_I8] = {"int8", 1, FORMAT_U8, SIGNED},
    [TYPE_U8] = {"uint8", 1, FORMAT_U8, UNSIGNED},
    [TYPE_I32] = {"int32", 4, FORMAT_U32, SIGNED},
    [TYPE_U32] = {"uint32", 4, FORMAT_U32, UNSIGNED},
    [TYPE_I64] = {"int64", 8, FORMAT_U64, SIGNED},
    [TYPE_U64] = {"uint64", 8, FORMAT_U64, UNSIGNED},
    [TYPE_F16] = {"float16", 2, FORMAT_F16, FLOATING},
    [TYPE_F32] = {"float32", 4, FORMAT_F32, FLOATING},
    [TYPE_F64] = {"float64", 8, FORMAT_F64, FLOATING},
    [TYPE_BF16] = {"bfloat16", 2, FORMAT_BF16, FLOATING},
    [TYPE_E4M3] = {"float8e4m3", 1, FORMAT_E4M3, FLOATING},
    [TYPE_E5M2] = {"float8e5m2", 1, FORMAT_E5M2, FLOATING},
};

size_t type_bytes(enum type type)
{
    return types[type].bytes;
}

const char *type_name(enum type type)
{
    return types[type].name;
}

/* Flipping an integer's sign bit orders it as unsigned, and flipping all its bits reverses the
 * order. A float's order is reversed by its sign bit alone. */
static uint64_t comparison_flip(enum type type, bool reversed)
{
    uint64_t signs = 0;
    for (uint32_t end = types[type].bytes; end <= 8; end += types[type].bytes)
        signs |= UINT64_C(1) << (8 * end - 1);
    if (types[type].family == FLOATING)
        return reversed ? signs : 0;
    return (types[type].family == SIGNED ? signs : 0) ^ (reversed ? UINT64_MAX : 0);
}

struct reduction reduction_make(enum type type, enum op op, uint32_t ranks)
{
    struct reduction reduction = {
        .format = types[type].format,
        .combine = COMBINE_SUM,
        .element_bytes = types[type].bytes,
        .is_signed = types[type].family == SIGNED,
        .divisor = 1,
        .weight = 1,
    };
    if (op == OP_PRODUCT) {
        reduction.combine = COMBINE_PRODUCT;
    } else if (op == OP_MAX || op == OP_MIN) {
        reduction.combine = COMBINE_MIN;
        reduction.flip = comparison_flip(type, op == OP_MAX);
    } else if (op == OP_AVERAGE && types[type].family == FLOATING) {
        reduction.weight =
            1.0 / ranks; /* weighing each term first keeps the sum from overflowing */
    } else if (op == OP_AVERAGE) {
        reduction.divisor = ranks;
    }
    return reduction;
}

bool reductions_alike(const struct reduction *a, const struct reduction *b)
{
    return a->format == b->format && a->combine == b->combine && a->is_signed == b->is_signed &&
           a->divisor == b->divisor && a->weight == b->weight && a->flip == b->flip;
}

/* The switch has 16-byte sums for three formats only. It cannot weigh terms, so an average must
 * scale its inputs beforehand, and that is exact only for a power of two in a format with the range
 * of f32. */
bool reduction_fit_switch(struct reduction *reduction)
{
    enum format format = reduction->format;
    if (reduction->combine != COMBINE_SUM ||
        (format != FORMAT_F16 && format != FORMAT_BF16 && format != FORMAT_F32))
        return false;
    if (reduction->weight == 1)
        return true;

    float weight = (float)reduction->weight;
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    bool power_of_two = (bits & 0x7fffff) == 0;
    if (!power_of_two || format == FORMAT_F16)
        return false;
    reduction->scale = (struct scale){SCALING_BY_VALUE, format == FORMAT_BF16 ? bits >> 16 : bits};
    reduction->weight = 1;
    return true;
}
