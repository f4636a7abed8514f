/* The results of a run, passed on to each output as they arrive. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <sys/types.h>

#include "perf/harness/plan.h"

struct rank_info {
    int rank;
    pid_t pid;
    struct device device;
    char host[HOST_NAME_MAX + 1];
};

/* Bandwidths are in GB/s. */
struct result {
    double microseconds;
    double algorithm_bandwidth;
    double bus_bandwidth;
    bool checked;
    uint64_t wrong;
};

struct row {
    size_t bytes;
    size_t count;
    ncclDataType_t type;
    int op;
    int root;
    enum routing routing;

    /* Expert routing has other names for the two halves. */
    union {
        struct result out_of_place, dispatch;
    };
    union {
        struct result in_place, round_trip;
    };
};

struct report {
    const struct plan *plan;
    struct json_output *json; /* NULL unless asked for */

    int nccl_version;
    int tutti_version; /* 0 if the library is not Tutti */
    const char *library_path;
    struct rank_info *ranks;
    int ranks_known;

    long rows;
    double mean_bus_bandwidth;
    uint64_t wrong;
    bool failed; /* the run did not reach its end */
};

void report_begin(struct report *report, const struct plan *plan, char **argv);
void report_rank(struct report *report, const struct rank_info *rank);
void report_row(struct report *report, const struct row *row);

/* The run goes on after an error, and stops after a failure. */
void report_error(struct report *report, const char *text);
void report_failure(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns whether everything ran, was right, and could be written. */
bool report_end(struct report *report);

#endif
