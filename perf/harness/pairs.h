#ifndef PERF_PAIRS_H
#define PERF_PAIRS_H

#include "perf/harness/worker.h"

/* Times and checks messages from each rank to each other one. The receiver sends the event. */
void measure_pairs(struct worker *worker);

#endif
