#include "perf/harness/report.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/harness/json.h"
#include "perf/harness/table.h"

/* The loader may have been told to use any libnccl.so.2, so we say which one was measured. */
static void identify_library(struct report *report)
{
    ncclResult_t (*get_tutti_version)(int *) = dlsym(RTLD_DEFAULT, "tuttiGetVersion");
    Dl_info library;

    ncclGetVersion(&report->nccl_version);
    if (get_tutti_version)
        get_tutti_version(&report->tutti_version);
    report->library_path =
        dladdr(dlsym(RTLD_DEFAULT, "ncclGetVersion"), &library) ? library.dli_fname : "unknown";
}

void report_begin(struct report *report, const struct plan *plan, char **argv)
{
    *report = (struct report){.plan = plan, .ranks = calloc(plan->nranks, sizeof *report->ranks)};
    if (!report->ranks)
        refuse("there is no memory for a list of %d ranks", plan->nranks);
    identify_library(report);
    if (plan->options.json_path)
        report->json = json_output_begin(report, argv);
    table_begin(report);
}

void report_rank(struct report *report, const struct rank_info *rank)
{
    report->ranks[rank->rank] = *rank;
    if (++report->ranks_known < report->plan->nranks)
        return;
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
    table_row(report, row);
    check_table_is_written(report);
    if (report->json)
        json_output_row(report, row);
}

void report_error(struct report *report, const char *text)
{
    fprintf(stderr, "%s: %s\n", report->plan->collective->name, text);
    if (report->json)
        json_output_error(report, text);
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

bool report_end(struct report *report)
{
    free(report->ranks);
    table_end(report);
    check_table_is_written(report);
    if (report->json && !json_output_end(report)) {
        fprintf(stderr, "%s: cannot write %s: %s\n", report->plan->collective->name,
                json_output_path(report), strerror(errno));
        return false;
    }
    return !report->failed && report->wrong == 0;
}
