#ifndef PERF_MEASURE_H
#define PERF_MEASURE_H

#include "perf/harness/worker.h"

/* Times and checks each type, operation and size of the plan. Worker 0 sends the rows. */
void measure_everything(struct worker *worker);

/* Waits for the streams and for all workers, and returns the time. */
double start_together(const struct worker *worker);

#endif
