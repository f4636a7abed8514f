/* Inputs that any rank can compute for any other, and the results that they must give.
 *
 * An input is a hash of seed, rank and position, so data that is misplaced or stale differs from
 * what is expected. Floating-point inputs are shaped so that every partial result is exact: the
 * outcome does not depend on the order or the precision in which a library reduces. */
#ifndef PERF_PATTERN_H
#define PERF_PATTERN_H

#include "perf/harness/element.h"

struct pattern {
    const struct element_type *type;
    int op;
    int nranks;
    uint64_t seed;
};

/* Each writes the `count` elements from position `first` on. */
void pattern_input(const struct pattern *pattern, int rank, size_t first, size_t count, char *out);
void pattern_reduction(const struct pattern *pattern, size_t first, size_t count, char *out);

/* The element by which `rank` multiplies its input under OP_MULSUM. */
uint64_t pattern_scalar(const struct element_type *type, int rank);

/* By how many units in the last place a correct result may differ from the expected one. */
uint64_t pattern_tolerance(const struct pattern *pattern);

#endif
