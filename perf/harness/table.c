#include "perf/harness/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "perf/harness/clock.h"
#include "perf/harness/json.h"

static void print_library(const struct report *report)
{
    int tutti = report->tutti_version, nccl = report->nccl_version;

    if (tutti)
        printf("# Library: Tutti %d.%d.%d as", tutti / 10000, tutti / 100 % 100, tutti % 100);
    else
        printf("# Library: not Tutti, but");
    printf(" NCCL %d.%d.%d, %s\n", nccl / 10000, nccl / 100 % 100, nccl % 100,
           report->library_path);
}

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
    print_library(report);
    print_memory(plan);
    print_job(&plan->job);
    if (plan->collective->routes)
        print_layer(plan);
    else
        print_sweep(plan);
    if (report->json)
        printf("# Writing JSON output to %s\n", json_output_path(report));
}

static void print_headings(const char *const label[5], const char *const result[4],
                           const char *last)
{
    printf("# %10s  %12s  %8s  %6s  %6s", label[0], label[1], label[2], label[3], label[4]);
    for (int half = 0; half < 2; half++)
        printf("  %7s  %6s  %6s  %6s", result[0], result[1], result[2], result[3]);
    printf("%s\n", last);
}

static void print_routing_headings(void)
{
    static const char *const lines[][8] = {
        {"routing", "tokens", "mode", "format", "time", "algbw", "busbw", "#wrong"},
        {"", "", "", "", "(us)", "(GB/s)", "(GB/s)", ""},
    };

    printf("#\n#%56s%27s\n", "dispatch", "round trip");
    for (int i = 0; i < 2; i++) {
        printf("# %8s  %6s  %10s  %6s", lines[i][0], lines[i][1], lines[i][2], lines[i][3]);
        for (int half = 0; half < 2; half++)
            printf("  %7s  %6s  %6s", lines[i][4], lines[i][5], lines[i][6]);
        printf("  %6s\n", lines[i][7]);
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
        print_routing_headings();
        return;
    }
    printf("#\n#%73s%31s\n", "out-of-place", "in-place");
    print_headings(
        (const char *[]){"size", "count", "type", "redop", "root"},
        (const char *[]){options->cpu_time ? "cputime" : "time", "algbw", "busbw", "#wrong"},
        options->timestamps ? "            timestamp" : "");
    print_headings((const char *[]){"(B)", "(elements)", "", "", ""},
                   (const char *[]){"(us)", "(GB/s)", "(GB/s)", ""}, "");
}

/* With as many of two decimals as the column has room for. */
static void print_figure(double value, int width)
{
    int decimals = 2;
    while (decimals > 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    printf("  %*.*f", width, decimals, value);
}

static void print_speeds(const struct result *result)
{
    print_figure(result->microseconds, 7);
    print_figure(result->algorithm_bandwidth, 6);
    print_figure(result->bus_bandwidth, 6);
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
    printf("\n");
}

void table_row(const struct report *report, const struct row *row)
{
    if (report->plan->collective->routes) {
        print_routing_row(&report->plan->options, row);
        return;
    }
    printf("%12zu  %12zu  %8s  %6s  %6d", row->bytes, row->count, element_types[row->type].name,
           op_names[row->op], row->root);
    print_result(&row->out_of_place);
    print_result(&row->in_place);
    if (report->plan->options.timestamps)
        printf("  %s", clock_timestamp().text);
    printf("\n");
}

void table_end(const struct report *report)
{
    const char *verdict = "OK";

    if (report->wrong)
        verdict = "FAILED";
    else if (report->failed)
        verdict = "FAILED (the run did not finish)";
    else if (report->plan->options.checks == 0)
        verdict = "(not checked)";
    printf("# Out of bounds values : %" PRIu64 " %s\n", report->wrong, verdict);
    printf("# Avg bus bandwidth    : %g%s\n", report->mean_bus_bandwidth,
           plan_is_simulated(report->plan) ? " (simulated: not GPU performance)" : "");
    printf("#\n# Collective test concluded: %s\n", report->plan->collective->name);
}
