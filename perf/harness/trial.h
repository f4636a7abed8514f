/* A trial is one half of a row: a collective of one type, operation, size and placement. */
#ifndef PERF_TRIAL_H
#define PERF_TRIAL_H

#include "perf/harness/worker.h"

struct trial {
    ncclDataType_t type;
    int op;
    int root; /* -1 if the collective has none */
    struct shape shape;
    size_t bytes; /* of the larger buffer */
    bool in_place;
};

/* Enqueues the collective on each of the worker's ranks. Call number `turn` uses the turn-th
 * stretch of the buffers, as in nccl-tests, so that small sizes do not run from cache alone. */
void trial_start(const struct worker *worker, const struct trial *trial, long turn);

void trial_wait(const struct worker *worker);

/* A barrier made of the smallest all-reduce, which ranks on different hosts leave together. */
void trial_line_up(const struct worker *worker);

/* Runs the collective once on fresh inputs, and returns how many elements came out wrong. */
uint64_t trial_check(struct worker *worker, const struct trial *trial);

#endif
