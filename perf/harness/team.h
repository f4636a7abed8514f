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

/* The times add up unless the least or the greatest is wanted. */
struct sample sample_merge(enum average average, struct sample a, struct sample b);

/* What a barrier of the whole job brings back. */
struct outcome {
    struct sample sample;
    ncclUniqueId id;
};

struct event {
    enum {
        EVENT_RANK,
        EVENT_ROW,
        EVENT_PAIR,
        EVENT_WRONG_VALUE,
        EVENT_FAILURE,
        EVENT_ARRIVED,  /* at a barrier, with a sample */
        EVENT_DONE,     /* all processes have ended well */
        EVENT_RELEASED, /* from a barrier, with an outcome */
        EVENT_VERDICT,  /* the exit status */
    } kind;
    union {
        struct rank_info rank;
        struct row row;
        struct pair pair;
        char text[1024];
        struct sample sample;
        struct outcome outcome;
        int status;
    };
};

/* For the supervisor, before it forks. Returns the descriptor from which it reads events, or -1
 * with errno set. */
int team_create(const struct plan *plan);

/* For the supervisor, while its workers wait after EVENT_ARRIVED. */
ncclUniqueId team_id(void);
void team_release(const struct outcome *outcome);

/* A number that changes as long as the workers get on. */
unsigned team_progress(void);

/* Whether all workers have called team_finish. */
bool team_is_finished(void);

/* All workers of the job call these together. */
void team_barrier(void);
void team_share_id(int worker, ncclUniqueId *id); /* worker 0's */
struct sample team_combine(int worker, struct sample mine);
void team_finish(void);

void team_send(const struct event *event);

/* The rank for which the calling thread is acting, to be named if it fails. */
void team_act_as(int rank);

/* Reports a failure and ends this process. The supervisor ends the others. */
_Noreturn void team_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void team_require(ncclResult_t result, const char *what);

#define NCCL(function, ...) team_require(function(__VA_ARGS__), #function)

#endif
