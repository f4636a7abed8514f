/* Both builds of the host's arithmetic, whichever one this processor would pick. */
#include "kernels/host/arithmetic.h"
#include "kernels/minifloat.h"
#include "tests/support/reference.h"

#include <criterion/criterion.h>
#include <math.h>

enum { SOURCES = 3, COUNT = 1 << 16 };

/* The first source runs through every 16-bit pattern, and the last tile is short. */
static void check_reduction(const struct arithmetic *arithmetic, ncclDataType_t type,
                            ncclRedOp_t op)
{
    static element inputs[COUNT + 5][SOURCES];
    static char sources[SOURCES][sizeof inputs / SOURCES + 1], result[sizeof sources[0]];
    size_t size = element_bytes(type);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        for (size_t s = 0; s < SOURCES; s++) {
            inputs[i][s] = s == 0 && size <= 2 ? i % (1u << 8 * size)
                                               : random_element(type, i * SOURCES + s, false);
            memcpy(sources[s] + 1 + i * size, &inputs[i][s], size);
        }
    }

    struct reduction reduction = reduction_make((enum type)type, (enum op)op, SOURCES);
    arithmetic->reduce(result + 1, (const char *[]){sources[0] + 1, sources[1] + 1, sources[2] + 1},
                       SOURCES, COUNT_OF(inputs) * size, &reduction);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        element got = 0, expected = reference_reduce(type, op, SOURCES, inputs[i], NULL);
        memcpy(&got, result + 1 + i * size, size);
        if (!same_element(type, got, expected))
            cr_assert_fail("%s, %s, op %d: element %zu is %#lx, not %#lx", arithmetic->name,
                           reference_type_name(type), op, i, got, expected);
    }
}

Test(arithmetic, matches_the_reference)
{
    for (ncclDataType_t type = 0; type < ncclNumTypes; type++) {
        for (ncclRedOp_t op = 0; op < ncclNumOps; op++) {
            check_reduction(&arithmetic_portable, type, op);
            check_reduction(arithmetic_best(), type, op);
        }
    }
}

static void check_format(ncclDataType_t type, struct minifloat format)
{
    for (uint32_t code = 0; code < 1u << 8 * element_bytes(type); code++) {
        float value = minifloat_widen(format, code);
        if (!same_element(ncclFloat32, float_bits(value),
                          float_element(ncclFloat32, float_value(type, code))))
            cr_assert_fail("%s %#x widens to %a", reference_type_name(type), code, value);

        float halfway = (value + minifloat_widen(format, code ? code - 1 : 0)) / 2;
        float probes[] = {value,
                          value * 4,
                          value / 4,
                          halfway,
                          nextafterf(halfway, 0),
                          nextafterf(halfway, 2 * halfway)};
        for (size_t i = 0; i < COUNT_OF(probes); i++)
            if (!same_element(type, minifloat_narrow(format, probes[i]),
                              float_element(type, probes[i])))
                cr_assert_fail("%a narrows to %s %#x", probes[i], reference_type_name(type),
                               minifloat_narrow(format, probes[i]));
    }
}

Test(arithmetic, narrow_floats_convert_at_every_code_and_tie)
{
    check_format(ncclFloat16, minifloat_f16());
    check_format(ncclFloat8e4m3, minifloat_e4m3());
    check_format(ncclFloat8e5m2, minifloat_e5m2());
}

/* Values from the definitions of the formats, which anchor the reference itself. */
Test(arithmetic, the_reference_knows_its_formats)
{
    cr_assert_eq(float_element(ncclFloat16, 1), 0x3c00);
    cr_assert_eq(float_element(ncclFloat16, 65519), 0x7bff);
    cr_assert_eq(float_element(ncclFloat16, -65520), 0xfc00);
    cr_assert_eq(float_element(ncclFloat16, 0x1p-24), 1);
    cr_assert_eq(float_element(ncclBfloat16, 257), 0x4380);
    cr_assert_eq(float_element(ncclBfloat16, 259), 0x4382);
    cr_assert_eq(float_element(ncclFloat8e4m3, 1e6), 0x7e);
    cr_assert_eq(float_element(ncclFloat8e5m2, INFINITY), 0x7b);
    cr_assert_eq(float_value(ncclFloat8e4m3, 0x78), 256);
    cr_assert(isnan(float_value(ncclFloat8e4m3, 0x7f)));
    cr_assert(isinf(float_value(ncclFloat8e5m2, 0x7c)));
    cr_assert_eq(reference_reduce(ncclInt8, ncclAvg, 2, (element[]){0xfb, 0}, NULL), 0xfe);
}
