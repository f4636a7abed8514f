/* The report as a JSON file, with nccl-tests' keys. */
#ifndef PERF_JSON_H
#define PERF_JSON_H

#include "perf/harness/report.h"

/* Refuses the run if the file cannot be made. Never replaces what a file holds. */
struct json_output *json_output_begin(const struct report *report, char **argv);

const char *json_output_path(const struct report *report);
void json_output_ranks(const struct report *report);
void json_output_row(const struct report *report, const struct row *row);
void json_output_error(const struct report *report, const char *text);

/* Sets errno if it fails. */
bool json_output_end(const struct report *report);

#endif
