/* What a benchmark tells the harness about its collective.
 *
 * The program that the user starts is a supervisor: it reads the options (options.c), decides what
 * to run where (plan.c), starts and watches the ranks' processes (launch.c), and reports (table.c,
 * json.c). It never touches a GPU or a communicator, so it can report however the ranks end. Their
 * threads are workers (worker.c), which time and check (measure.c) and talk through the team. */
#ifndef PERF_BENCH_H
#define PERF_BENCH_H

#include <stdbool.h>

#include "perf/harness/pattern.h"

/* In elements: the count that the call is given, and the length of each buffer. */
struct shape {
    size_t count;
    size_t send;
    size_t receive;
};

struct call {
    const void *send;
    void *receive;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    ncclComm_t comm;
    cudaStream_t stream;
};

struct collective {
    const char *name;
    bool reduces;
    /* If not, the in-place call is timed all the same, as in nccl-tests, but cannot be checked. */
    bool defined_in_place;

    /* The largest call whose buffers hold at most `elements` each. */
    struct shape (*shape)(size_t elements, size_t element_size, int nranks);
    /* Bus bandwidth over algorithm bandwidth. */
    double (*bus_factor)(int nranks);
    ncclResult_t (*run)(const struct call *call);
    /* Writes what `rank` must receive when every rank sends its pattern_input. */
    void (*expect)(const struct pattern *pattern, int rank, size_t count, char *result);
};

/* Divides a buffer among ranks as nccl-tests does, into blocks that are multiples of 16 bytes. */
static inline size_t block_count(size_t elements, size_t element_size, int nranks)
{
    return elements / nranks & ~(16 / element_size - 1);
}

/* Returns 0 if all ran and was right, 1 if not, and 2 if the run was refused. */
int bench_main(const struct collective *collective, int argc, char **argv);

#endif
