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

/* A number below `limit`, drawn from the high bits of `noise`. */
static uint64_t below(uint64_t limit, uint64_t noise)
{
    return (unsigned __int128)noise * limit >> 64;
}

/* What the inputs at one position have in common. Ranks take turns, from `first_rank` on. Those
 * after the first `turns` give a value that changes nothing, since every rank computes the whole
 * reduction, and could not do so for thousands of ranks at every position. */
struct column {
    uint64_t noise;
    int first_rank;
    int turns;
};

enum { FULL_COLUMNS = 1024, USUAL_TURNS = 32 };

static struct column column_at(const struct pattern *pattern, size_t position)
{
    uint64_t noise = position_noise(pattern, position);
    bool full = pattern->nranks < USUAL_TURNS || position < FULL_COLUMNS || pattern->op == OP_NONE;
    return (struct column){noise, (int)below(pattern->nranks, noise),
                           full ? pattern->nranks : USUAL_TURNS};
}

static int turn_of(const struct pattern *pattern, struct column column, int rank)
{
    return rank - column.first_rank + (rank < column.first_rank ? pattern->nranks : 0);
}

static int rank_at(const struct pattern *pattern, struct column column, int turn)
{
    int rank = column.first_rank + turn;
    return rank < pattern->nranks ? rank : rank - pattern->nranks;
}

static bool selects(const struct pattern *pattern)
{
    return pattern->op == ncclMax || pattern->op == ncclMin;
}

/* ---- Integers wrap, which is exact in any order, so their inputs use every bit. ---- */

static uint64_t integer_input(const struct pattern *pattern, struct column column, int rank)
{
    if (turn_of(pattern, column, rank) >= column.turns)
        return selects(pattern) ? rank_noise(column.noise, column.first_rank)
                                : pattern->op == ncclProd;
    /* Even factors would soon leave a product zero. */
    return rank_noise(column.noise, rank) | (pattern->op == ncclProd);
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

static uint64_t integer_reduction(const struct pattern *pattern, struct column column)
{
    const struct element_type *type = pattern->type;
    uint64_t result = 0;

    for (int turn = 0; turn < column.turns; turn++) {
        int rank = rank_at(pattern, column, turn);
        uint64_t x = integer_input(pattern, column, rank);
        if (pattern->op == OP_MULSUM)
            x *= integer_scalar(rank);
        switch (pattern->op) {
        case ncclProd: result = turn ? result * x : x; break;
        case ncclMax: result = !turn || integer_less(type, result, x) ? x : result; break;
        case ncclMin: result = !turn || integer_less(type, x, result) ? x : result; break;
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

/* Whether the type holds 1 / nranks, and so every term of an average once it is scaled. */
static bool divides_exactly(const struct pattern *pattern)
{
    const struct element_type *type = pattern->type;
    int nranks = pattern->nranks;
    int bias = (1 << (8 * (int)type->size - type->fraction_bits - 2)) - 1;

    return (nranks & (nranks - 1)) == 0 && __builtin_ctz(nranks) < bias + type->fraction_bits;
}

static struct budget budget_of(const struct pattern *pattern)
{
    /* OP_MULSUM may double its terms. */
    uint64_t total = (pattern->op == OP_MULSUM ? 1ULL : 2ULL) << pattern->type->fraction_bits;
    int terms = (uint64_t)pattern->nranks < total ? pattern->nranks : (int)total;

    /* A library may scale each term of an average, so its error grows with their number. */
    if (pattern->op == ncclAvg && !divides_exactly(pattern))
        terms = 2;
    return (struct budget){terms, total / terms};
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
                                struct column column, int rank)
{
    int turn = turn_of(pattern, column, rank);

    if (turn >= column.turns && !selects(pattern))
        return pattern->op == ncclProd;
    uint64_t own = rank_noise(column.noise, turn < column.turns ? rank : column.first_rank);
    /* Terms that cancel would magnify the rounding error of an average. */
    double sign = 1 - 2 * (int)(own & (pattern->op != ncclAvg));
    double scale = 1 << (column.noise & 3);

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

static uint64_t real_reduction(const struct pattern *pattern, struct budget budget,
                               struct column column)
{
    double result = 0;

    for (int turn = 0; turn < column.turns; turn++) {
        int rank = rank_at(pattern, column, turn);
        double x = real_input(pattern, budget, column, rank);
        if (pattern->op == OP_MULSUM)
            x *= real_scalar(rank);
        switch (pattern->op) {
        case ncclProd: result = turn ? result * x : x; break;
        case ncclMax: result = turn ? fmax(result, x) : x; break;
        case ncclMin: result = turn ? fmin(result, x) : x; break;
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
        struct column column = column_at(pattern, first + i);
        element_store(
            out, pattern->type->size, i,
            is_real(pattern)
                ? element_from_real(pattern->type, real_input(pattern, budget, column, rank))
                : integer_input(pattern, column, rank));
    }
}

void pattern_reduction(const struct pattern *pattern, size_t first, size_t count, char *out)
{
    struct budget budget = budget_of(pattern);

    for (size_t i = 0; i < count; i++) {
        struct column column = column_at(pattern, first + i);
        element_store(out, pattern->type->size, i,
                      is_real(pattern) ? real_reduction(pattern, budget, column)
                                       : integer_reduction(pattern, column));
    }
}

uint64_t pattern_scalar(const struct element_type *type, int rank)
{
    return type->fraction_bits ? element_from_real(type, real_scalar(rank)) : integer_scalar(rank);
}

uint64_t pattern_tolerance(const struct pattern *pattern)
{
    return is_real(pattern) && pattern->op == ncclAvg && !divides_exactly(pattern) ? 2 : 0;
}
