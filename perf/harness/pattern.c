#include "perf/harness/pattern.h"

#include <math.h>

/* The finaliser of SplitMix64. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* Random bits that all ranks share at a position, and from them a rank's own. */
static uint64_t position_noise(const struct pattern *pattern, size_t position)
{
    return mix(pattern->seed * 0x9e3779b97f4a7c15 + position);
}

static uint64_t rank_noise(uint64_t shared, int rank)
{
    return mix(shared + rank + 1);
}

/* ---- Integers wrap, which is exact in any order, so their inputs use every bit. ---- */

static uint64_t integer_input(const struct pattern *pattern, uint64_t shared, int rank)
{
    /* Even factors would soon leave a product zero. */
    return rank_noise(shared, rank) | (pattern->op == ncclProd);
}

static uint64_t integer_scalar(int rank)
{
    return 2 * rank + 3;
}

static bool integer_less(const struct element_type *type, uint64_t a, uint64_t b)
{
    a = element_extend(type, a);
    b = element_extend(type, b);
    return type->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t integer_reduction(const struct pattern *pattern, uint64_t shared)
{
    const struct element_type *type = pattern->type;
    uint64_t result = 0;

    for (int rank = 0; rank < pattern->nranks; rank++) {
        uint64_t x = integer_input(pattern, shared, rank);
        if (pattern->op == OP_MULSUM)
            x *= integer_scalar(rank);
        switch (pattern->op) {
        case ncclProd: result = rank ? result * x : x; break;
        case ncclMax: result = !rank || integer_less(type, result, x) ? x : result; break;
        case ncclMin: result = !rank || integer_less(type, x, result) ? x : result; break;
        default: result += x; break;
        }
    }
    if (pattern->op != ncclAvg || pattern->nranks < 2)
        return result;
    result = element_extend(type, result);
    return type->is_signed ? (uint64_t)((int64_t)result / pattern->nranks)
                           : result / pattern->nranks;
}

/* ---- Floating point ---- */

/* A type holds every integer up to 2^precision, so a sum is exact while its terms' magnitudes add
 * up to no more. Where there are too many ranks for that, they take turns and the rest give zero.
 */
struct budget {
    int terms;
    uint64_t largest_term;
};

/* Only then is 1 / nranks exact. */
static bool is_power_of_two(int nranks)
{
    return (nranks & (nranks - 1)) == 0;
}

static struct budget budget_of(const struct pattern *pattern)
{
    /* OP_MULSUM may double its terms. */
    uint64_t total = (pattern->op == OP_MULSUM ? 1ULL : 2ULL) << pattern->type->fraction_bits;
    int terms = (uint64_t)pattern->nranks < total ? pattern->nranks : (int)total;

    /* A library may scale each term of an average, so its error grows with their number. */
    if (pattern->op == ncclAvg && !is_power_of_two(pattern->nranks))
        terms = 2;
    return (struct budget){terms, total / terms};
}

/* A number below `limit`, drawn from the high bits of `noise`. */
static uint64_t below(uint64_t limit, uint64_t noise)
{
    return (unsigned __int128)noise * limit >> 64;
}

/* One factor has a random fraction, two are small powers of two, and all have a random sign. */
static double real_factor(const struct element_type *type, int turn, uint64_t own)
{
    uint64_t one = 1ULL << type->fraction_bits;
    switch (turn) {
    case 0: return (double)(one + below(one, own)) / (double)one;
    case 1: return own & 2 ? 2 : 4;
    case 2: return own & 2 ? 2 : 0.5;
    default: return 1;
    }
}

static inline double real_input(const struct pattern *pattern, struct budget budget,
                                uint64_t shared, int rank)
{
    uint64_t own = rank_noise(shared, rank);
    /* Terms that cancel would magnify the rounding error of an average. */
    double sign = 1 - 2 * (int)(own & (pattern->op != ncclAvg));
    double scale = 1 << (shared & 3);
    int turn = rank - (int)below(pattern->nranks, shared);

    if (turn < 0)
        turn += pattern->nranks;
    switch (pattern->op) {
    case ncclProd: return sign * real_factor(pattern->type, turn, own);
    case ncclMax:
    case ncclMin:
        return sign * scale * (double)(1 + below(2ULL << pattern->type->fraction_bits, own));
    default:
        return turn < budget.terms ? sign * scale * (double)(1 + below(budget.largest_term, own))
                                   : 0;
    }
}

static double real_scalar(int rank)
{
    static const double scalars[] = {2, -1, 1, -2};
    return scalars[rank % 4];
}

static uint64_t real_reduction(const struct pattern *pattern, struct budget budget, uint64_t shared)
{
    double result = 0;

    for (int rank = 0; rank < pattern->nranks; rank++) {
        double x = real_input(pattern, budget, shared, rank);
        if (pattern->op == OP_MULSUM)
            x *= real_scalar(rank);
        switch (pattern->op) {
        case ncclProd: result = rank ? result * x : x; break;
        case ncclMax: result = rank ? fmax(result, x) : x; break;
        case ncclMin: result = rank ? fmin(result, x) : x; break;
        default: result += x; break;
        }
    }
    if (pattern->op == ncclAvg)
        result /= pattern->nranks;
    return element_from_real(pattern->type, result);
}

/* Elements that are only copied are arbitrary bits, NaNs included, whatever their type. */
static bool is_real(const struct pattern *pattern)
{
    return pattern->type->fraction_bits && pattern->op != OP_NONE;
}

void pattern_input(const struct pattern *pattern, int rank, size_t first, size_t count, char *out)
{
    struct budget budget = budget_of(pattern);

    for (size_t i = 0; i < count; i++) {
        uint64_t shared = position_noise(pattern, first + i);
        element_store(
            out, pattern->type->size, i,
            is_real(pattern)
                ? element_from_real(pattern->type, real_input(pattern, budget, shared, rank))
                : integer_input(pattern, shared, rank));
    }
}

void pattern_reduction(const struct pattern *pattern, size_t first, size_t count, char *out)
{
    struct budget budget = budget_of(pattern);

    for (size_t i = 0; i < count; i++) {
        uint64_t shared = position_noise(pattern, first + i);
        element_store(out, pattern->type->size, i,
                      is_real(pattern) ? real_reduction(pattern, budget, shared)
                                       : integer_reduction(pattern, shared));
    }
}

uint64_t pattern_scalar(const struct element_type *type, int rank)
{
    return type->fraction_bits ? element_from_real(type, real_scalar(rank)) : integer_scalar(rank);
}

uint64_t pattern_tolerance(const struct pattern *pattern)
{
    return is_real(pattern) && pattern->op == ncclAvg && !is_power_of_two(pattern->nranks) ? 2 : 0;
}
