/* The benchmarks' expected values must hold for any correct library, at more ranks than we can run,
 * and must not hold for data that has gone astray. */
#include <criterion/criterion.h>
#include <math.h>

#include "perf/harness/pattern.h"

/* The positions lie on both sides of the last at which every rank has a turn. */
enum { COUNT = 200, FIRST = 1024 - COUNT / 2, MOST_RANKS = 2048 };

static const int rank_counts[] = {1, 2, 3, 7, 8, 24, 72, 500, 512, 1000, MOST_RANKS};
static char inputs[MOST_RANKS][8 * COUNT], expected[8 * COUNT];

/* Straight from the definition of a floating-point format. */
static double decode(const struct element_type *type, uint64_t bits)
{
    int width = 8 * (int)type->size, exponent_bits = width - 1 - type->fraction_bits;
    int exponent = (int)(bits >> type->fraction_bits) & ((1 << exponent_bits) - 1);
    uint64_t one = 1ULL << type->fraction_bits;
    uint64_t significand = bits % one + (exponent ? one : 0);
    int bias = (1 << (exponent_bits - 1)) - 1;
    double magnitude =
        ldexp((double)significand, (exponent ? exponent : 1) - bias - type->fraction_bits);
    return bits >> (width - 1) ? -magnitude : magnitude;
}

static double rounded(const struct element_type *type, double value)
{
    return decode(type, element_from_real(type, value));
}

static void generate(const struct pattern *pattern)
{
    for (int rank = 0; rank < pattern->nranks; rank++)
        pattern_input(pattern, rank, FIRST, COUNT, inputs[rank]);
    pattern_reduction(pattern, FIRST, COUNT, expected);
}

/* Rounded to the type, as NCCL has it, for as many ranks as the narrowest type can divide by. */
static double reciprocal(const struct element_type *type, int nranks)
{
    return nranks <= 512 ? rounded(type, 1.0 / nranks) : 1.0 / nranks;
}

/* Reduces as the least accurate library would, rounding to the type at every step. It starts at
 * rank `first` and moves by `step`. */
static uint64_t reduce_roughly(const struct pattern *pattern, size_t position, int first, int step)
{
    const struct element_type *type = pattern->type;
    int nranks = pattern->nranks;
    double result = 0;

    for (int i = 0; i < nranks; i++) {
        int rank = (first + nranks + i * step) % nranks;
        double x = decode(type, element_load(inputs[rank], type->size, position));
        if (pattern->op == OP_MULSUM)
            x = rounded(type, x * decode(type, pattern_scalar(type, rank)));
        if (pattern->op == ncclAvg)
            x = rounded(type, x * reciprocal(type, nranks));
        switch (i ? pattern->op : OP_NONE) {
        case OP_NONE: result = x; break;
        case ncclProd: result = rounded(type, result * x); break;
        case ncclMax: result = fmax(result, x); break;
        case ncclMin: result = fmin(result, x); break;
        default: result = rounded(type, result + x); break;
        }
    }
    return element_from_real(type, result);
}

static void expect_any_order_agrees(const struct pattern *pattern)
{
    generate(pattern);
    for (int i = 0; i < COUNT; i++) {
        uint64_t want = element_load(expected, pattern->type->size, i);
        uint64_t got = reduce_roughly(pattern, i, i % pattern->nranks, i / 2 % 2 ? 1 : -1);
        if ((got > want ? got - want : want - got) > pattern_tolerance(pattern))
            cr_assert_fail("%s %s on %d ranks: 0x%lx, not 0x%lx", pattern->type->name,
                           op_names[pattern->op], pattern->nranks, got, want);
    }
}

/* Sums each node exactly, and then pairs of partial sums, rounding each to the type. */
static double sum_across_nodes(const struct pattern *pattern, size_t position, int first, int count)
{
    enum { NODE_RANKS = 4 };
    const struct element_type *type = pattern->type;
    double sum = 0;

    if (count > NODE_RANKS)
        return rounded(
            type, sum_across_nodes(pattern, position, first, count / 2) +
                      sum_across_nodes(pattern, position, first + count / 2, count - count / 2));
    for (int rank = first; rank < first + count; rank++)
        sum += decode(type, element_load(inputs[rank], type->size, position));
    return rounded(type, sum);
}

static uint64_t reduce_integers(const struct pattern *pattern, size_t position)
{
    uint64_t result = element_load(inputs[0], 8, position);

    for (int rank = 1; rank < pattern->nranks; rank++) {
        uint64_t x = element_load(inputs[rank], 8, position);
        switch (pattern->op) {
        case ncclProd: result *= x; break;
        case ncclMax: result = x > result ? x : result; break;
        case ncclMin: result = x < result ? x : result; break;
        default: result += x; break;
        }
    }
    return result;
}

static int count_different(const struct element_type *type, const char *a, const char *b)
{
    int different = 0;
    for (size_t i = 0; i < COUNT; i++)
        different += element_load(a, type->size, i) != element_load(b, type->size, i);
    return different;
}

Test(element, encodes_known_values)
{
    cr_expect_eq(element_from_real(&element_types[ncclFloat64], -0.1), 0xbfb999999999999a);
    cr_expect_eq(element_from_real(&element_types[ncclFloat32], 0.1), 0x3dcccccd);
    cr_expect_eq(element_from_real(&element_types[ncclFloat16], 65504), 0x7bff);
    cr_expect_eq(element_from_real(&element_types[ncclBfloat16], 1.0 / 3), 0x3eab);
    cr_expect_eq(element_from_real(&element_types[ncclFloat8e4m3], 448), 0x7e);
    cr_expect_eq(element_from_real(&element_types[ncclFloat8e5m2], -57344), 0xfb);
}

Test(element, narrow_floats_survive_a_round_trip)
{
    for (int t = ncclFloat16; t < ncclNumTypes; t++) {
        const struct element_type *type = &element_types[t];
        for (uint64_t bits = 0; type->size <= 2 && bits < 1ULL << 8 * type->size; bits++)
            if (element_from_real(type, decode(type, bits)) != bits)
                cr_assert_fail("%s 0x%lx", type->name, bits);
    }
}

Test(pattern, floats_reduce_alike_in_any_order)
{
    for (int type = ncclFloat16; type < ncclNumTypes; type++)
        for (int op = 0; op < OP_COUNT; op++)
            for (size_t i = 0; i < sizeof rank_counts / sizeof *rank_counts; i++)
                expect_any_order_agrees(
                    &(struct pattern){&element_types[type], op, rank_counts[i], 1});
}

Test(pattern, sums_survive_rounding_between_nodes)
{
    for (int t = ncclFloat16; t < ncclNumTypes; t++) {
        for (size_t n = 0; n < sizeof rank_counts / sizeof *rank_counts; n++) {
            const struct element_type *type = &element_types[t];
            struct pattern pattern = {type, ncclSum, rank_counts[n], 1};

            generate(&pattern);
            for (int i = 0; i < COUNT; i++)
                if (element_from_real(type, sum_across_nodes(&pattern, i, 0, pattern.nranks)) !=
                    element_load(expected, type->size, i))
                    cr_assert_fail("%s on %d ranks", type->name, pattern.nranks);
        }
    }
}

Test(pattern, integers_without_a_turn_change_nothing)
{
    for (int op = ncclSum; op <= ncclMin; op++) {
        struct pattern pattern = {&element_types[ncclUint64], op, MOST_RANKS, 1};

        generate(&pattern);
        for (int i = 0; i < COUNT; i++)
            cr_assert_eq(reduce_integers(&pattern, i), element_load(expected, 8, i), "%s",
                         op_names[op]);
    }
}

Test(pattern, data_differs_by_rank_position_and_seed)
{
    char other[8 * COUNT];

    for (int t = 0; t < ncclNumTypes; t++) {
        for (int op = 0; op < OP_COUNT; op++) {
            const struct element_type *type = &element_types[t];
            struct pattern pattern = {type, op, 4, 1};

            generate(&pattern);
            cr_expect_gt(count_different(type, inputs[0], inputs[1]), COUNT / 3, "%s %s",
                         type->name, op_names[op]);
            pattern_reduction(&pattern, FIRST + 1, COUNT, other);
            cr_expect_gt(count_different(type, expected, other), COUNT / 2);
            pattern.seed++;
            pattern_reduction(&pattern, FIRST, COUNT, other);
            cr_expect_gt(count_different(type, expected, other), COUNT / 2);
        }
    }
}
