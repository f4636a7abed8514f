/* A worker is a thread and the ranks that it drives. */
#ifndef PERF_WORKER_H
#define PERF_WORKER_H

#include "perf/harness/plan.h"

/* Room on both sides of a buffer, where a check looks for stray writes. It keeps cudaMalloc's
 * alignment. */
enum { MARGIN_BYTES = 256 };

struct buffer {
    char *base;
    void *handle;
    ncclWindow_t window;
};

struct rank {
    int index;
    struct device device;
    ncclComm_t comm;
    struct buffer send, receive;
};

struct worker {
    const struct plan *plan;
    int index; /* in the whole job */
    struct rank *ranks;
    int nranks;
    size_t buffer_bytes;
    char *expected, *staging; /* host memory of buffer_bytes each, for checks */
    uint64_t checks_made;
    bool has_shown_wrong_value;
};

/* Runs the workers of one process to their end. */
void run_workers(const struct plan *plan, int process);

/* Selects the device of the worker's i-th rank, and returns that rank. */
struct rank *worker_select(const struct worker *worker, int i);

void worker_for_devices(const struct worker *worker, void (*action)(struct device *device));

#endif
