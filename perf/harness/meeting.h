/* How the tasks of a job find each other and form a tree, with task 0 at its root. */
#ifndef PERF_MEETING_H
#define PERF_MEETING_H

#include "perf/harness/job.h"

enum { FAN_OUT = 16 };

struct neighbour {
    int link; /* -1 if there is none */
    int task;
};

struct tree {
    struct neighbour parent, children[FAN_OUT];
    int nchildren;
};

/* Refuses the run unless all tasks come, with the same program and options. */
struct tree meet(const struct job *job, const char *program, const struct options *options);

#endif
