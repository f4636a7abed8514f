/* One tuttiAllReduceRmsNorm on one rank, and its check against docs/numerics.md: the residual bit
 * for bit, the output within the bound of a result in double precision, and all else unchanged. */
#ifndef TUTTI_TESTS_NORM_TRIAL_H
#define TUTTI_TESTS_NORM_TRIAL_H

#include "tests/support/trial.h"

/* Which buffers there are, and which of them are the same. */
enum norm_form {
    ALL_APART,
    BOTH_IN_PLACE,       /* the output or the scratch over the input */
    RESIDUAL_OVER_INPUT, /* and the scratch too */
    NO_RESIDUAL_IN,
    NO_RESIDUAL_AT_ALL,
    NORM_FORMS,
};

enum { NORM_BUFFERS = 7 };

struct norm_trial {
    size_t rows, hidden;
    ncclDataType_t type;
    enum norm_form form;
    bool fp8;
    bool misaligned; /* differently on each rank, and for each buffer */
    bool exact;      /* the sums are the same in any order */
    bool special;    /* the first rows are all zeros, have an infinity and have a NaN */
    float weight_offset;
    uint64_t seed;
    size_t first_row; /* of those that the seed stands for */

    /* Filled in by norm_prepare. */
    tuttiRmsNorm_t args;
    char *blocks[NORM_BUFFERS];
};

void norm_prepare(const struct rank *rank, struct norm_trial *trial);

/* Writes the inputs for the current seed, and clears the outputs. */
void norm_fill(const struct rank *rank, const struct norm_trial *trial);
void norm_issue(const struct rank *rank, const struct norm_trial *trial);
void norm_check(const struct rank *rank, const struct norm_trial *trial);
void norm_release(const struct rank *rank, struct norm_trial *trial);

/* All of the above, with the calls back to back or in one group. */
void run_norms(const struct rank *rank, struct norm_trial *trials, size_t count, bool grouped);

#endif
