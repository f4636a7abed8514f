/* The report on standard output, in nccl-tests' columns. Only rows start without a '#'. */
#ifndef PERF_TABLE_H
#define PERF_TABLE_H

#include "perf/harness/report.h"

void table_begin(const struct report *report);
void table_rival(const struct report *report);
void table_ranks(const struct report *report);
void table_row(const struct report *report, const struct row *row);
void table_end(const struct report *report);

#endif
