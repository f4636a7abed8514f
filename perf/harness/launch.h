#ifndef PERF_LAUNCH_H
#define PERF_LAUNCH_H

#include "perf/harness/report.h"

/* Starts the plan's processes and passes what they find to the report. At the first failure it ends
 * them all. None is left when it returns. */
void launch(const struct plan *plan, struct report *report);

#endif
