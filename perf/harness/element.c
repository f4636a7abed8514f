#include "perf/harness/element.h"

#include <math.h>

const struct element_type element_types[ncclNumTypes] = {
    [ncclInt8] = {"int8", 1, true, 0},         [ncclUint8] = {"uint8", 1, false, 0},
    [ncclInt32] = {"int32", 4, true, 0},       [ncclUint32] = {"uint32", 4, false, 0},
    [ncclInt64] = {"int64", 8, true, 0},       [ncclUint64] = {"uint64", 8, false, 0},
    [ncclFloat16] = {"half", 2, true, 10},     [ncclFloat32] = {"float", 4, true, 23},
    [ncclFloat64] = {"double", 8, true, 52},   [ncclBfloat16] = {"bfloat16", 2, true, 7},
    [ncclFloat8e4m3] = {"f8e4m3", 1, true, 3}, [ncclFloat8e5m2] = {"f8e5m2", 1, true, 2},
};

const char *const op_names[OP_COUNT + 1] = {
    [ncclSum] = "sum", [ncclProd] = "prod",    [ncclMax] = "max",  [ncclMin] = "min",
    [ncclAvg] = "avg", [OP_MULSUM] = "mulsum", [OP_NONE] = "none",
};

uint64_t element_from_real(const struct element_type *type, double value)
{
    enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };
    int sign_bit = 8 * (int)type->size - 1;
    int bias = (1 << (sign_bit - type->fraction_bits - 1)) - 1;
    int dropped = DOUBLE_FRACTION_BITS - type->fraction_bits;
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 63 << sign_bit;
    uint64_t magnitude = bits << 1 >> 1;
    uint64_t rebias = (uint64_t)(DOUBLE_BIAS - bias) << DOUBLE_FRACTION_BITS;

    if (magnitude == 0)
        return sign;
    if (magnitude < rebias + (1ULL << DOUBLE_FRACTION_BITS)) /* subnormal in the type */
        return sign | (uint64_t)llrint(ldexp(fabs(value), bias - 1 + type->fraction_bits));
    /* A carry out of the fraction raises the exponent, as it should. */
    return sign | (magnitude - rebias + (1ULL << dropped >> 1)) >> dropped;
}

uint64_t element_extend(const struct element_type *type, uint64_t bits)
{
    size_t unused = 64 - 8 * type->size;
    bits <<= unused;
    return type->is_signed ? (uint64_t)((int64_t)bits >> unused) : bits >> unused;
}
