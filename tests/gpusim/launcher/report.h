/* What `run` says about the processes of a run once it has ended. */
#ifndef GPUSIM_LAUNCHER_REPORT_H
#define GPUSIM_LAUNCHER_REPORT_H

#include "tests/gpusim/machine/world.h"

#include <stdio.h>

/* Returns whether anything leaked. */
bool report_leaks(const struct world *run);

/* Writes a line of JSON for each process. Returns false if the file could not be written. */
bool report_processes(const struct world *run, FILE *file);

#endif
