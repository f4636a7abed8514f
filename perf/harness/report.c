#include "perf/harness/report.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/harness/clock.h"
#include "perf/harness/html.h"
#include "perf/harness/json.h"
#include "perf/harness/progress.h"
#include "perf/harness/rival.h"
#include "perf/harness/table.h"

const int percentile_points[PERCENTILES] = {50, 90, 99};

static void keep_for_comparison(struct report *report, const void *data, size_t bytes)
{
    if (!rival_save(data, bytes))
        report_failure(report, "cannot keep the results: %s", strerror(errno));
}

void report_begin(struct report *report, const struct plan *plan, char **argv, bool is_rivals)
{
    *report = (struct report){plan, is_rivals, clock_seconds(), .library = library_identify(),
                              .ranks = calloc(plan->nranks, sizeof *report->ranks)};
    if (!report->ranks)
        refuse("there is no memory for a list of %d ranks", plan->nranks);
    if (plan->options.matrix)
        report->matrix = matrix_create(plan->nranks, report->ranks);
    if (plan->options.html_path)
        report->html = html_output_begin(report, argv);
    if (plan->options.json_path)
        report->json = json_output_begin(report, argv);
    if (is_rivals)
        keep_for_comparison(report, &report->library, sizeof report->library);
    else
        table_begin(report);
}

void report_rival(struct report *report, const struct rival *rival)
{
    report->rival = rival;
    table_rival(report);
}

void report_rank(struct report *report, const struct rank_info *rank)
{
    report->ranks[rank->rank] = *rank;
    if (++report->ranks_known < report->plan->nranks || report->is_rivals)
        return;
    progress_hide();
    table_ranks(report);
    if (report->json)
        json_output_ranks(report);
}

static void check_table_is_written(struct report *report)
{
    if (ferror(stdout) && !report->failed)
        report_failure(report, "cannot write the table to standard output");
}

void report_row(struct report *report, const struct row *row)
{
    double bus_bandwidth = (row->out_of_place.bus_bandwidth + row->in_place.bus_bandwidth) / 2;

    report->rows++;
    report->mean_bus_bandwidth +=
        (bus_bandwidth - report->mean_bus_bandwidth) / (double)report->rows;
    report->wrong += row->out_of_place.wrong + row->in_place.wrong;
    if (report->is_rivals) {
        keep_for_comparison(report, row, sizeof *row);
        return;
    }
    const struct row *theirs = report_rivals_row(report);
    if (theirs)
        report->log_ratios += log(result_ratio(&row->out_of_place, &theirs->out_of_place) *
                                  result_ratio(&row->in_place, &theirs->in_place));
    progress_hide();
    table_row(report, row);
    check_table_is_written(report);
    if (report->json)
        json_output_row(report, row);
    if (report->html)
        html_output_row(report, row);
}

void report_pair(struct report *report, const struct pair *pair)
{
    char text[128];

    if (pair->wrong && !report->wrong) {
        snprintf(text, sizeof text, "rank %d: %" PRIu64 " bytes from rank %d are wrong", pair->to,
                 pair->wrong, pair->from);
        report_error(report, text);
    }
    report->wrong += pair->wrong;
    matrix_add(report->matrix, pair);
}

void report_error(struct report *report, const char *text)
{
    progress_hide();
    fprintf(stderr, "%s: %s%s\n", report->plan->collective->name,
            report->is_rivals ? "with the other library, " : "", text);
    if (report->json)
        json_output_error(report, text);
    if (report->html)
        html_output_error(report, text);
}

void report_failure(struct report *report, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report->failed = true;
    report_error(report, text);
}

const char *report_verdict(const struct report *report)
{
    if (report->wrong)
        return "FAILED";
    if (report->failed)
        return "FAILED (the run did not finish)";
    return report->plan->options.checks ? "OK" : "(not checked)";
}

double report_mean_ratio(const struct report *report)
{
    return exp(report->log_ratios / (2 * (double)report->rows));
}

static void require_bandwidth(struct report *report, const char *what, double bandwidth)
{
    double required = (double)report->plan->options.required_megabytes / 1e3;
    char text[256];

    if (bandwidth >= required)
        return;
    snprintf(text, sizeof text, "too slow: %s is %g GB/s, and --require_busbw is %g", what,
             bandwidth, required);
    report->too_slow = true;
    report_error(report, text);
}

static void judge_speed(struct report *report)
{
    char what[96];

    require_bandwidth(report, "the mean bus bandwidth", report->mean_bus_bandwidth);
    if (!report->matrix)
        return;
    const struct pair *slowest = &report->matrix->slowest;
    snprintf(what, sizeof what, "the slowest pair, from rank %d to rank %d,", slowest->from,
             slowest->to);
    require_bandwidth(report, what, slowest->bandwidth);
}

int report_end(struct report *report)
{
    progress_hide();
    if (!report->failed)
        judge_speed(report);
    if (!report->is_rivals)
        table_end(report);
    check_table_is_written(report);
    if (report->html && !html_output_end(report))
        report_failure(report, "cannot write %s: %s", html_output_path(report), strerror(errno));
    if (report->json && !json_output_end(report))
        report_failure(report, "cannot write %s: %s", json_output_path(report), strerror(errno));
    free(report->ranks);
    return report->failed || report->wrong ? 1 : report->too_slow ? 3 : 0;
}
