/* Drawings for the page, as inline SVG. Its style sheet gives them their colours. */
#ifndef PERF_CHART_H
#define PERF_CHART_H

#include <stdio.h>

#include "perf/harness/report.h"

enum measure { LATENCY, BUS_BANDWIDTH };

/* Plots `count` rows of rising size. `theirs` may be NULL. */
void chart_curves(FILE *page, enum measure measure, const struct row *ours,
                  const struct row *theirs, long count);

void chart_heat_map(FILE *page, const struct matrix *matrix);

#endif
