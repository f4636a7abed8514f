/* What a benchmark tells the harness about its collective.
 *
 * The program that the user starts is a supervisor: it reads the options (options.c), decides what
 * to run where (plan.c), starts and watches the ranks' processes (launch.c), and reports (table.c,
 * json.c, html.c). It never touches a GPU or a communicator, so it can report however the ranks
 * end. Their threads are workers (worker.c), which time and check (measure.c) and talk through the
 * team.
 *
 * A launcher starts many supervisors (job.c), which form a tree (meeting.c) and pass everything to
 * the first (relay.c). */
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
    int root;
    int rank, nranks;
    ncclComm_t comm;
    cudaStream_t stream;
};

struct plan;
struct worker;

/* Expert routing is no collective of one type and size. It has its own flags, columns and these. */
struct routing_bench {
    void (*complete_plan)(struct plan *plan);
    void (*measure)(struct worker *worker);
};

struct collective {
    const char *name;
    const struct routing_bench *routes; /* or NULL; with it, the rest is unused */
    bool reduces;
    bool has_root;
    bool only_root_receives;
    /* If not, the in-place call is timed all the same, as in nccl-tests, but cannot be checked. */
    bool defined_in_place;
    bool has_matrix; /* it takes --matrix */

    /* The largest call whose buffers hold at most `elements` each. */
    struct shape (*shape)(size_t elements, size_t element_size, int nranks);
    /* Bus bandwidth over algorithm bandwidth. */
    double (*bus_factor)(int nranks);
    ncclResult_t (*run)(const struct call *call);
    /* Writes what `rank` must receive when every rank sends its pattern_input. */
    void (*expect)(const struct pattern *pattern, int rank, int root, size_t count, char *result);
};

/* Shapes, by the blocks in each buffer. Those of many are multiples of 16 bytes, as in nccl-tests.
 * In place, a buffer of one block is the rank's own block of the other. */
struct shape shape_one_to_one(size_t elements, size_t element_size, int nranks);
struct shape shape_one_to_many(size_t elements, size_t element_size, int nranks);
struct shape shape_many_to_one(size_t elements, size_t element_size, int nranks);
struct shape shape_many_to_many(size_t elements, size_t element_size, int nranks);

/* Bus factors: the whole buffer crosses a link, or all of it but the rank's own block. */
double bus_whole(int nranks);
double bus_all_but_own(int nranks);

/* What an all-gather gives, and an all-reduce. */
void expect_every_input(const struct pattern *pattern, int rank, int root, size_t count,
                        char *result);
void expect_reduction(const struct pattern *pattern, int rank, int root, size_t count,
                      char *result);

/* Returns 0 if all ran and was right, 1 if not, 2 if the run was refused, and 3 if it was too slow.
 */
int bench_main(const struct collective *collective, int argc, char **argv);

#endif
