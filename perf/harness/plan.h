/* What will run where: the options, completed for this machine and found to be possible. */
#ifndef PERF_PLAN_H
#define PERF_PLAN_H

#include "perf/harness/bench.h"
#include "perf/harness/memory.h"
#include "perf/harness/options.h"

struct plan {
    const struct collective *collective;
    struct options options; /* UNSET is left only in cta_policy, and in an op that is unused */
    const struct memory_ops *memory;
    struct gpu_survey gpus;
    int nworkers;
    int nranks;
};

/* Refuses what cannot work. Sets the environment for the ranks. */
struct plan plan_make(const struct collective *collective, const struct options *options);

static inline bool plan_is_simulated(const struct plan *plan)
{
    return plan->options.memory == MEMORY_GPU && plan->gpus.simulated;
}

#endif
