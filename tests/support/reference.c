#include "tests/support/reference.h"

#include <math.h>
#include <string.h>

static const struct description {
    const char *name;
    int bits;
    bool is_signed;
    int mantissa_bits; /* 0 for an integer */
    double largest;
} types[ncclNumTypes] = {
    [ncclInt8] = {"int8", 8, true},
    [ncclUint8] = {"uint8", 8},
    [ncclInt32] = {"int32", 32, true},
    [ncclUint32] = {"uint32", 32},
    [ncclInt64] = {"int64", 64, true},
    [ncclUint64] = {"uint64", 64},
    [ncclFloat16] = {"f16", 16, true, 10, 65504},
    [ncclFloat32] = {"f32", 32, true, 23, 0x1.fffffep127},
    [ncclFloat64] = {"f64", 64, true, 52},
    [ncclBfloat16] = {"bf16", 16, true, 7, 0x1.fep127},
    [ncclFloat8e4m3] = {"e4m3", 8, true, 3, 448},
    [ncclFloat8e5m2] = {"e5m2", 8, true, 2, 57344},
};

size_t element_bytes(ncclDataType_t type)
{
    return types[type].bits / 8;
}

bool is_float(ncclDataType_t type)
{
    return types[type].mantissa_bits > 0;
}

const char *reference_type_name(ncclDataType_t type)
{
    return types[type].name;
}

static element all_bits(ncclDataType_t type)
{
    return UINT64_MAX >> (64 - types[type].bits);
}

static element sign_bit(ncclDataType_t type)
{
    return UINT64_C(1) << (types[type].bits - 1);
}

static int bias(ncclDataType_t type)
{
    return (1 << (types[type].bits - types[type].mantissa_bits - 2)) - 1;
}

double float_value(ncclDataType_t type, element bits)
{
    double value;
    if (type == ncclFloat64)
        return *(double *)memcpy(&value, &bits, sizeof value);

    int width = types[type].mantissa_bits;
    int exponent = (int)((bits & ~sign_bit(type)) >> width);
    uint32_t mantissa = bits & ((1u << width) - 1);
    value = exponent ? ldexp(mantissa + (1u << width), exponent - bias(type) - width)
                     : ldexp(mantissa, 1 - bias(type) - width);
    if (value > types[type].largest)
        value = mantissa ? NAN : INFINITY;
    return bits & sign_bit(type) ? -value : value;
}

element float_element(ncclDataType_t type, double value)
{
    element bits;
    if (type == ncclFloat64)
        return *(element *)memcpy(&bits, &value, sizeof bits);
    if (isnan(value))
        return sign_bit(type) - 1;

    int width = types[type].mantissa_bits, least_exponent = 1 - bias(type);
    double beyond = ldexp(1, bias(type) + 1); /* has the code of infinity */
    double magnitude = fmin(fabs(value), types[type].bits == 8 ? types[type].largest : beyond);
    int exponent = magnitude < ldexp(1, least_exponent) ? least_exponent : ilogb(magnitude);
    element steps = (element)nearbyint(ldexp(magnitude, width - exponent));
    bits = ((element)(exponent - least_exponent) << width) + steps;
    return signbit(value) ? bits | sign_bit(type) : bits;
}

bool same_element(ncclDataType_t type, element a, element b)
{
    return a == b || (is_float(type) && isnan(float_value(type, a)) && isnan(float_value(type, b)));
}

static __int128 integer_value(ncclDataType_t type, element bits)
{
    bool negative = types[type].is_signed && bits & sign_bit(type);
    return negative ? (__int128)bits - ((__int128)1 << types[type].bits) : (__int128)bits;
}

static element reduce_integers(ncclDataType_t type, ncclRedOp_t op, int ranks,
                               const element *inputs, const element *scalars)
{
    element total = op == PREMUL_SUM ? inputs[0] * scalars[0] : inputs[0];
    for (int rank = 1; rank < ranks; rank++) {
        element term = inputs[rank];
        switch (op) {
        case ncclProd: total *= term; break;
        case ncclMin:
            total = integer_value(type, term) < integer_value(type, total) ? term : total;
            break;
        case ncclMax:
            total = integer_value(type, term) > integer_value(type, total) ? term : total;
            break;
        case PREMUL_SUM: total += term * scalars[rank]; break;
        default: total += term;
        }
    }
    if (op == ncclAvg)
        total = (element)(integer_value(type, total & all_bits(type)) / ranks);
    return total & all_bits(type);
}

/* A sum or product of two floats, computed as a double and rounded again, is correctly rounded. */
static double accumulated(ncclDataType_t type, double value)
{
    return type == ncclFloat64 ? value : (float)value;
}

static double least_of(double a, double b)
{
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    return a < b || (a == b && signbit(a)) ? a : b;
}

static element reduce_floats(ncclDataType_t type, ncclRedOp_t op, int ranks, const element *inputs,
                             const element *scalars)
{
    double total = op == ncclProd ? 1 : op == ncclMin || op == ncclMax ? NAN : -0.0;
    for (int rank = 0; rank < ranks; rank++) {
        double term = float_value(type, inputs[rank]);
        if (op == PREMUL_SUM) {
            double product = accumulated(type, term * float_value(type, scalars[rank]));
            term = float_value(type, float_element(type, product));
        }
        switch (op) {
        case ncclProd: total = accumulated(type, total * term); break;
        case ncclMin: total = least_of(total, term); break;
        case ncclMax: total = -least_of(-total, -term); break;
        case ncclAvg:
            total = type == ncclFloat64 ? fma(term, 1.0 / ranks, total)
                                        : fmaf((float)term, 1.0f / (float)ranks, (float)total);
            break;
        default: total = accumulated(type, total + term);
        }
    }
    return float_element(type, total);
}

element reference_reduce(ncclDataType_t type, ncclRedOp_t op, int ranks, const element *inputs,
                         const element *scalars)
{
    if (ranks == 1 && op != PREMUL_SUM)
        return inputs[0];
    return (is_float(type) ? reduce_floats : reduce_integers)(type, op, ranks, inputs, scalars);
}

uint64_t scramble(uint64_t value)
{
    for (int round = 0; round < 3; round++)
        value = ((value ^ value >> 29) + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

element random_element(ncclDataType_t type, uint64_t seed, bool exact)
{
    uint64_t kind = scramble(seed), bits = scramble(kind) & all_bits(type);
    if (!is_float(type))
        return bits;
    if (exact)
        return float_element(type, (double)(kind % 31) - 15);

    element sign = bits & sign_bit(type);
    element mantissa = bits & ((UINT64_C(1) << types[type].mantissa_bits) - 1);
    switch (kind % 64) {
    case 0: return bits;
    case 1: return sign;
    case 2: return sign | mantissa;
    case 3: return sign | float_element(type, kind & 64 ? INFINITY : NAN);
    default:
        return sign | (element)(bias(type) - 2 + kind / 64 % 4) << types[type].mantissa_bits |
               mantissa;
    }
}
