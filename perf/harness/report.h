/* The results of a run, passed on to each output as they arrive. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <sys/types.h>

#include "perf/harness/library.h"
#include "perf/harness/matrix.h"
#include "perf/harness/plan.h"

enum { PERCENTILES = 3 };
extern const int percentile_points[PERCENTILES];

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
    double percentiles[PERCENTILES]; /* in microseconds */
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

/* What the library of --against did, row for row. */
struct rival {
    struct library library;
    struct row *rows;
};

struct report {
    const struct plan *plan;
    bool is_rivals; /* its rows are kept for another report, and not shown */
    double start;

    /* Each is NULL unless asked for. */
    struct json_output *json;
    struct html_output *html;
    struct matrix *matrix;
    const struct rival *rival;

    struct library library;
    struct rank_info *ranks;
    int ranks_known;

    long rows;
    double mean_bus_bandwidth;
    double log_ratios; /* summed over both halves of all rows */
    uint64_t wrong;
    bool failed; /* the run did not reach its end */
    bool too_slow;
};

void report_begin(struct report *report, const struct plan *plan, char **argv, bool is_rivals);
void report_rival(struct report *report, const struct rival *rival);
void report_rank(struct report *report, const struct rank_info *rank);
void report_row(struct report *report, const struct row *row);
void report_pair(struct report *report, const struct pair *pair);

/* The run goes on after an error, and stops after a failure. */
void report_error(struct report *report, const char *text);
void report_failure(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns the exit status. */
int report_end(struct report *report);

/* For the outputs. */
const char *report_verdict(const struct report *report);
double report_mean_ratio(const struct report *report);

/* The other library's row for the one that is being reported, or NULL. */
static inline const struct row *report_rivals_row(const struct report *report)
{
    return report->rival ? &report->rival->rows[report->rows - 1] : NULL;
}

/* Above 1, ours is the faster. */
static inline double result_ratio(const struct result *ours, const struct result *theirs)
{
    return theirs->microseconds / ours->microseconds;
}

static inline int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

#endif
