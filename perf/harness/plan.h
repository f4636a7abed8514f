/* What will run where: the options, completed for this machine and found to be possible. */
#ifndef PERF_PLAN_H
#define PERF_PLAN_H

#include "perf/harness/bench.h"
#include "perf/harness/job.h"
#include "perf/harness/memory.h"
#include "perf/harness/options.h"

struct plan {
    const struct collective *collective;
    struct options options; /* UNSET is left only in cta_policy, and in an op that is unused */
    const struct memory_ops *memory;
    struct gpu_survey gpus;
    struct job job;
    int nworkers, nranks;                   /* of the whole job */
    int own_workers, own_ranks, first_rank; /* of this task */
};

/* Refuses what cannot work. Sets the environment for the ranks. */
struct plan plan_make(const struct collective *collective, const struct options *options,
                      const struct job *job);

/* The device index for one of this task's ranks, or -1 in host memory. */
int plan_gpu_of(const struct plan *plan, int rank);

/* The size that follows `bytes` in a sweep. */
long plan_next_size(const struct plan *plan, long bytes);

/* The rows of the whole run, or 0 if it has no end. */
long plan_rows(const struct plan *plan);

static inline bool plan_is_simulated(const struct plan *plan)
{
    return plan->options.memory == MEMORY_GPU && plan->gpus.simulated;
}

#endif
