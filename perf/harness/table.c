#include "perf/harness/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "perf/harness/clock.h"
#include "perf/harness/html.h"
#include "perf/harness/json.h"

enum { MAX_GRID_RANKS = 16 };

static void print_memory(const struct plan *plan)
{
    if (plan->options.memory == MEMORY_HOST)
        printf("# Memory: host (%s). Times are measured on CPUs.\n", plan->gpus.problem);
    else if (plan_is_simulated(plan))
        printf(
            "# Memory: GPU, SIMULATED. The checks are real; the times are not GPU performance.\n");
    else
        printf("# Memory: GPU\n");
}

static void print_job(const struct job *job)
{
    if (job->ignored)
        printf("# --ranks keeps this run on this machine, apart from other processes of %s.\n",
               job->ignored);
    else if (job->ntasks > 1)
        printf("# Launcher: %s. Its %d processes met at %s port %d.\n", job->launcher, job->ntasks,
               job->rendezvous.host, job->rendezvous.port);
}

static void print_sweep(const struct plan *plan)
{
    const struct options *options = &plan->options;
    bool by_factor = options->step_factor > 1;

    printf("# nRanks %d nProcs %ld nThread %ld nGpus %ld minBytes %ld maxBytes %ld step: %ld(%s)\n",
           plan->nranks, plan->nworkers / options->threads, options->threads, options->gpus,
           options->min_bytes, options->max_bytes,
           by_factor ? options->step_factor : options->step_bytes, by_factor ? "factor" : "bytes");
    printf("# warmup iters: %ld iters: %ld agg iters: %ld validation: %ld blocking: %ld "
           "graph: %ld unalign: %ld\n",
           options->warmups, options->iterations, options->aggregated, options->checks,
           options->blocking, options->replays, options->unalign);
    if (!plan->collective->reduces && options->op != UNSET)
        printf("# -o does not apply: this collective reduces nothing.\n");
    if (!plan->collective->has_root && options->root != 0)
        printf("# -r does not apply: this collective has no root.\n");
    if (!plan->collective->defined_in_place)
        printf("# This collective has no defined result in place, so that form is only timed.\n");
}

static void print_layer(const struct plan *plan)
{
    const struct options *options = &plan->options;

    printf("# nRanks %d nProcs %ld nThread %ld experts %ld topk %ld hidden %ld\n", plan->nranks,
           plan->nworkers / options->threads, options->threads, options->experts, options->topk,
           options->hidden);
    printf("# warmup iters: %ld iters: %ld validation: %ld graph: %ld\n", options->warmups,
           options->iterations, options->checks, options->replays);
}

void table_begin(const struct report *report)
{
    const struct plan *plan = report->plan;

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("# Collective test starting: %s\n", plan->collective->name);
    printf("# Library: %s\n", library_describe(&report->library));
    print_memory(plan);
    print_job(&plan->job);
    if (plan->collective->routes)
        print_layer(plan);
    else
        print_sweep(plan);
    if (report->json)
        printf("# Writing JSON output to %s\n", json_output_path(report));
    if (report->html)
        printf("# Writing HTML output to %s\n", html_output_path(report));
    if (plan->options.against)
        printf("# The other library runs first, and its times are shown beside ours.\n");
}

void table_rival(const struct report *report)
{
    printf("# Against: %s\n", library_describe(&report->rival->library));
    printf("# A ratio is its time over ours: above 1, ours is faster.\n");
}

/* Our own columns follow those of nccl-tests, which so keep their places. Line 0 of the headings
 * names the halves, line 1 the columns, and line 2 their units. */
static void print_extra_headings(const struct report *report, int line)
{
    static const char *const halves[][2] = {{"out-of-place", "in-place"},
                                            {"dispatch", "round trip"}};
    const char *const *half = halves[report->plan->collective->routes != NULL];

    for (int i = 0; i < 2 && report->plan->options.percentiles; i++)
        if (line == 0)
            printf("  %25s", half[i]);
        else
            for (int p = 0; p < PERCENTILES; p++)
                printf(line == 1 ? "      p%d" : "     (us)", percentile_points[p]);
    for (int i = 0; i < 2 && report->rival; i++)
        if (line == 0)
            printf("  %15s", half[i]);
        else
            printf("  %7s  %6s", line == 1 ? "against" : "(us)", line == 1 ? "ratio" : "");
}

static void print_headings(const struct report *report, int line, const char *const label[5],
                           const char *const result[4])
{
    printf("# %10s  %12s  %8s  %6s  %6s", label[0], label[1], label[2], label[3], label[4]);
    for (int half = 0; half < 2; half++)
        printf("  %7s  %6s  %6s  %6s", result[0], result[1], result[2], result[3]);
    print_extra_headings(report, line);
    printf("%s\n", line == 1 && report->plan->options.timestamps ? "            timestamp" : "");
}

/* `gap` leads to the end of the columns that every run has. */
static void end_top_heading(const struct report *report, int gap)
{
    if (report->plan->options.percentiles || report->rival)
        printf("%*s", gap, "");
    print_extra_headings(report, 0);
    printf("\n");
}

static void print_routing_headings(const struct report *report)
{
    static const char *const lines[][8] = {
        {"routing", "tokens", "mode", "format", "time", "algbw", "busbw", "#wrong"},
        {"", "", "", "", "(us)", "(GB/s)", "(GB/s)", ""},
    };

    printf("#\n#%56s%27s", "dispatch", "round trip");
    end_top_heading(report, 12);
    for (int i = 0; i < 2; i++) {
        printf("# %8s  %6s  %10s  %6s", lines[i][0], lines[i][1], lines[i][2], lines[i][3]);
        for (int half = 0; half < 2; half++)
            printf("  %7s  %6s  %6s", lines[i][4], lines[i][5], lines[i][6]);
        printf("  %6s", lines[i][7]);
        print_extra_headings(report, i + 1);
        printf("\n");
    }
}

void table_ranks(const struct report *report)
{
    const struct options *options = &report->plan->options;

    printf("#\n# Using devices\n");
    for (int i = 0; i < report->plan->nranks; i++) {
        const struct rank_info *rank = &report->ranks[i];
        printf("#  Rank %2d Group  0 Pid %6d on %10s device %2d [%s] %s\n", rank->rank, rank->pid,
               rank->host, rank->device.index, rank->device.bus_id, rank->device.name);
    }
    if (report->plan->collective->routes) {
        print_routing_headings(report);
        return;
    }
    printf("#\n#%73s%31s", "out-of-place", "in-place");
    end_top_heading(report, 13);
    print_headings(
        report, 1, (const char *[]){"size", "count", "type", "redop", "root"},
        (const char *[]){options->cpu_time ? "cputime" : "time", "algbw", "busbw", "#wrong"});
    print_headings(report, 2, (const char *[]){"(B)", "(elements)", "", "", ""},
                   (const char *[]){"(us)", "(GB/s)", "(GB/s)", ""});
}

/* With as many of the decimals as the column has room for. */
static void print_figure(double value, int width, int decimals)
{
    while (decimals > 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    printf("  %*.*f", width, decimals, value);
}

static void print_speeds(const struct result *result)
{
    print_figure(result->microseconds, 7, 2);
    print_figure(result->algorithm_bandwidth, 6, 2);
    print_figure(result->bus_bandwidth, 6, 2);
}

static void print_result(const struct result *result)
{
    print_speeds(result);
    if (result->checked)
        printf("  %6" PRIu64, result->wrong);
    else
        printf("  %6s", "N/A");
}

static void print_routing_row(const struct options *options, const struct row *row)
{
    printf("%10s  %6ld  %10s  %6s", routing_names[row->routing], options->tokens,
           mode_names[options->mode], format_names[options->format]);
    print_speeds(&row->dispatch);
    print_result(&row->round_trip);
}

static void print_collective_row(const struct row *row)
{
    printf("%12zu  %12zu  %8s  %6s  %6d", row->bytes, row->count, element_types[row->type].name,
           op_names[row->op], row->root);
    print_result(&row->out_of_place);
    print_result(&row->in_place);
}

static void print_percentiles(const struct result *result)
{
    for (int i = 0; i < PERCENTILES; i++)
        print_figure(result->percentiles[i], 7, 2);
}

static void print_comparison(const struct result *ours, const struct result *theirs)
{
    print_figure(theirs->microseconds, 7, 2);
    print_figure(result_ratio(ours, theirs), 6, 2);
}

void table_row(const struct report *report, const struct row *row)
{
    const struct options *options = &report->plan->options;
    const struct row *theirs = report_rivals_row(report);

    if (report->plan->collective->routes)
        print_routing_row(options, row);
    else
        print_collective_row(row);
    if (options->percentiles) {
        print_percentiles(&row->out_of_place);
        print_percentiles(&row->in_place);
    }
    if (theirs) {
        print_comparison(&row->out_of_place, &theirs->out_of_place);
        print_comparison(&row->in_place, &theirs->in_place);
    }
    if (options->timestamps)
        printf("  %s", clock_timestamp().text);
    printf("\n");
}

static void print_grid(const struct matrix *matrix)
{
    printf("# from\\to");
    for (int to = 0; to < matrix->nranks; to++)
        printf("  %6d", to);
    for (int from = 0; from < matrix->nranks; from++) {
        printf("\n# %7d", from);
        for (int to = 0; to < matrix->nranks; to++)
            if (from == to)
                printf("  %6s", "-");
            else
                print_figure(matrix_cell(matrix, from, to)->bandwidth, 6, 4);
    }
    printf("\n");
}

static void print_pairs(const struct report *report)
{
    const struct matrix *matrix = report->matrix;

    printf("#\n# Pairs: GB/s with messages of %ld bytes\n", report->plan->options.max_bytes);
    if (matrix->nranks <= MAX_GRID_RANKS)
        print_grid(matrix);
    for (enum reach reach = 0; reach < REACHES; reach++)
        if (matrix->typical[reach] > 0)
            printf("# Typical %s: %.3g GB/s\n", reach_names[reach], matrix->typical[reach]);
    for (int i = 0; i < matrix->nfindings; i++)
        printf("# Slow: %s\n", matrix->findings[i].text);
    if (matrix->unlisted)
        printf("# And %ld more.\n", matrix->unlisted);
    if (!matrix->nfindings)
        printf("# No pair is below %d%% of what is typical.\n", SLOW_PERCENT);
    printf("#\n");
}

void table_end(const struct report *report)
{
    const char *caveat = plan_is_simulated(report->plan) ? " (simulated: not GPU performance)" : "";

    if (matrix_is_complete(report->matrix))
        print_pairs(report);
    printf("# Out of bounds values : %" PRIu64 " %s\n", report->wrong, report_verdict(report));
    printf("# Avg bus bandwidth    : %g%s\n", report->mean_bus_bandwidth, caveat);
    if (report->rival && report->rows)
        printf("# Geometric mean ratio : %.3f%s\n", report_mean_ratio(report), caveat);
    printf("#\n# Collective test concluded: %s\n", report->plan->collective->name);
}
