/* What every rank routes in one batch, and what must come of it. Any rank can work out any other's.
 * All of it is exact in any order and rounding, and shares no code with the library. */
#ifndef PERF_MOE_BATCH_H
#define PERF_MOE_BATCH_H

#include "perf/harness/plan.h"

enum { MAX_TOPK = 32, MAX_EXPERTS = 2048, ELEMENTS_PER_SCALE = 128 };

struct batch {
    const struct plan *plan;
    enum routing routing;
    uint64_t seed;
};

struct token {
    int rank, index;
};

/* No id is repeated. */
void batch_ids(const struct batch *batch, struct token token, int64_t ids[MAX_TOPK]);
float batch_weight(const struct batch *batch, struct token token, int64_t expert);

/* The token as it is given, and as a cast to FP8 leaves it. Any of the three may be NULL. */
void batch_row(const struct batch *batch, struct token token, uint16_t *bf16, uint8_t *fp8,
               float *scales);

/* What an expert makes of the token, and the weighted sum of all those. */
void batch_result(const struct batch *batch, struct token token, int64_t expert, uint16_t *bf16);
void batch_sum(const struct batch *batch, struct token token, uint16_t *bf16);

#endif
