/* The report as one page that needs no other file and runs no script. */
#ifndef PERF_HTML_H
#define PERF_HTML_H

#include "perf/harness/report.h"

/* Refuses the run if the file cannot be made. Never replaces what a file holds. */
struct html_output *html_output_begin(const struct report *report, char **argv);

const char *html_output_path(const struct report *report);
void html_output_row(const struct report *report, const struct row *row);
void html_output_error(const struct report *report, const char *text);

/* Writes the page. Sets errno if it fails. */
bool html_output_end(const struct report *report);

#endif
