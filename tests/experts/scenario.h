/* What every rank dispatches, and what must come of it. Any rank can work out any other's data.
 * This shares no code with the library. */
#ifndef TUTTI_TESTS_EXPERTS_SCENARIO_H
#define TUTTI_TESTS_EXPERTS_SCENARIO_H

#include "tests/support/job.h"

enum pattern {
    SCATTERED, /* any ids, with repeats and -1 among them, and a different count on each rank */
    UNIFORM,   /* full batches of distinct ids */
    ONE_EXPERT,
    ONE_RANK, /* full batches, of as many of the last rank's experts as can be */
    NO_IDS,
    NO_TOKENS,
};

enum weighing { WEIGHTS_IN_DISPATCH, WEIGHTS_IN_COMBINE, NO_WEIGHTS, UNWEIGHTED };

struct scenario {
    const tuttiRouterConfig_t *config;
    const struct job *job;
    tuttiDispatch_t shape; /* without tokens or pointers; a capacity of 0 is made enough */
    enum pattern pattern;
    enum weighing weighing;
    uint64_t seed;
    int tokens; /* on every rank, in place of the pattern's, unless it is 0 */
};

struct token {
    int rank, index;
};

int scenario_tokens(const struct scenario *scenario, int rank);
int scenario_id(const struct scenario *scenario, struct token token, int k);
float scenario_weight(const struct scenario *scenario, struct token token, int k);
bool scenario_chooses(const struct scenario *scenario, struct token token, int expert);

/* The bytes of an input row, of a dispatched row, and of its scales. */
size_t input_bytes(const struct scenario *scenario);
size_t row_bytes(const struct scenario *scenario);
size_t scale_bytes(const struct scenario *scenario);

/* `scales` is written only for opaque tokens. */
void make_input(const struct scenario *scenario, struct token token, void *row, void *scales);
void make_dispatched(const struct scenario *scenario, struct token token, void *row, void *scales);
float dispatched_weight(const struct scenario *scenario, struct token token, int expert);

/* H bf16 each: what an expert makes of a token, and the token's combined row. */
void make_result(const struct scenario *scenario, struct token token, int expert, uint16_t *row);
void make_combined(const struct scenario *scenario, struct token token, uint16_t *row);

/* The other ranks, or the other hosts, that have any of the token's experts. */
int count_destinations(const struct scenario *scenario, struct token token, bool hosts);

#endif
