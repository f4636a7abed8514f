/* This process's place in a job that srun, mpirun or torchrun has started. Each process that the
 * launcher started is a task, and is the supervisor of its own ranks. */
#ifndef PERF_JOB_H
#define PERF_JOB_H

#include <stdint.h>

#include "perf/harness/link.h"
#include "perf/harness/options.h"

struct job {
    const char *launcher; /* NULL if there is none; the run is then a job of one task */
    const char *ignored;  /* the launcher whose other tasks --ranks leaves out, or NULL */
    int task, ntasks;
    int local_task;  /* among those of this host; `task` if the launcher does not say */
    int local_tasks; /* 0 if the launcher does not say */
    struct address rendezvous;
    uint64_t token; /* that its tasks show each other, or 0 if it has none */
};

/* Refuses a job whose variables make no sense, or whose tasks have nowhere to meet. */
struct job job_find(const struct options *options, char **argv);

#endif
