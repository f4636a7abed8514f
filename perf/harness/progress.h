/* A line on a terminal's standard error that says how far a long run has got. */
#ifndef PERF_PROGRESS_H
#define PERF_PROGRESS_H

#include "perf/harness/report.h"

/* Call it often. It shows nothing in the run's first second. */
void progress_show(const struct report *report);

/* Call it before printing anything. */
void progress_hide(void);

#endif
