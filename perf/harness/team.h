/* How workers reach each other and the supervisor. None of it goes through the library under test,
 * so a faulty collective cannot hide its own wrong values. */
#ifndef PERF_TEAM_H
#define PERF_TEAM_H

#include <nccl.h>
#include <stdbool.h>

#include "perf/harness/report.h"

/* One worker's part in one half of a row. */
struct sample {
    double seconds;
    double enqueue_seconds;
    uint64_t wrong;
};

struct event {
    enum { EVENT_RANK, EVENT_ROW, EVENT_WRONG_VALUE, EVENT_FAILURE } kind;
    union {
        struct rank_info rank;
        struct row row;
        char text[1024];
    };
};

/* For the supervisor, before it forks. Returns the descriptor from which it reads events, or -1
 * with errno set. */
int team_create(int nworkers);

/* A number that changes as long as the workers get on. */
unsigned team_progress(void);

/* Whether all workers have called team_finish. */
bool team_is_finished(void);

/* All workers call these together. */
void team_barrier(void);
void team_share_id(int worker, ncclUniqueId *id); /* worker 0's */
void team_gather(int worker, struct sample mine, struct sample all[]);
void team_finish(void);

void team_send(const struct event *event);

/* The rank for which the calling thread is acting, to be named if it fails. */
void team_act_as(int rank);

/* Reports a failure and ends this process. The supervisor ends the others. */
_Noreturn void team_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void team_require(ncclResult_t result, const char *what);

#define NCCL(function, ...) team_require(function(__VA_ARGS__), #function)

#endif
