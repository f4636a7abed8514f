#include "perf/harness/measure.h"

#include <stdlib.h>

#include "perf/harness/clock.h"
#include "perf/harness/team.h"
#include "perf/harness/trial.h"

/* A barrier for timed code. That of the team is too slow for it once it involves other tasks. */
static void line_up(const struct worker *worker)
{
    if (worker->plan->job.ntasks > 1)
        trial_line_up(worker);
    else
        team_barrier();
}

static void run_iteration(const struct worker *worker, const struct trial *trial, long iteration)
{
    const struct options *options = &worker->plan->options;

    if (options->aggregated > 1)
        NCCL(ncclGroupStart);
    for (long call = 0; call < options->aggregated; call++)
        trial_start(worker, trial, iteration * options->aggregated + call);
    if (options->aggregated > 1)
        NCCL(ncclGroupEnd);
    if (options->blocking != BLOCK_NEVER)
        trial_wait(worker);
    if (options->blocking == BLOCK_TIMED_BARRIER)
        line_up(worker);
}

/* The host's clock, from `start` until the streams are idle. */
static struct sample finish(const struct worker *worker, double start, long repeats)
{
    const struct options *options = &worker->plan->options;
    double calls = (double)options->iterations * (double)options->aggregated * (double)repeats;
    double enqueued = clock_seconds();

    trial_wait(worker);
    return (struct sample){(clock_seconds() - start) / calls, (enqueued - start) / calls, 0};
}

double start_together(const struct worker *worker)
{
    trial_wait(worker);
    team_barrier();
    if (worker->plan->job.ntasks > 1)
        trial_line_up(worker);
    return clock_seconds();
}

static struct sample time_calls(const struct worker *worker, const struct trial *trial)
{
    const struct options *options = &worker->plan->options;
    double start = start_together(worker);

    for (long i = 0; i < options->iterations; i++) {
        run_iteration(worker, trial, i);
        if (options->blocking == BLOCK_UNTIMED_BARRIER) {
            double paused = clock_seconds();
            line_up(worker);
            start += clock_seconds() - paused;
        }
    }
    return finish(worker, start, 1);
}

static struct sample time_replays(const struct worker *worker, const struct trial *trial)
{
    const struct options *options = &worker->plan->options;

    trial_wait(worker);
    worker_for_devices(worker, gpu_begin_graph);
    for (long i = 0; i < options->iterations; i++)
        run_iteration(worker, trial, i);
    worker_for_devices(worker, gpu_end_graph);

    double start = start_together(worker);
    for (long i = 0; i < options->replays; i++)
        worker_for_devices(worker, gpu_replay_graph);
    struct sample sample = finish(worker, start, options->replays);
    worker_for_devices(worker, gpu_drop_graph);
    return sample;
}

static struct sample time_trial(const struct worker *worker, const struct trial *trial)
{
    const struct options *options = &worker->plan->options;

    team_barrier();
    for (long i = 0; i < options->warmups; i++)
        run_iteration(worker, trial, i);
    return options->replays ? time_replays(worker, trial) : time_calls(worker, trial);
}

/* A pass of its own, as waiting for each iteration would change the mean. */
static void time_singly(const struct worker *worker, const struct trial *trial,
                        double microseconds[PERCENTILES])
{
    const struct options *options = &worker->plan->options;
    double *seconds = malloc(options->iterations * sizeof *seconds);

    if (!seconds)
        team_fail("cannot keep the times of %ld iterations; lower -n", options->iterations);
    start_together(worker);
    for (long i = 0; i < options->iterations; i++) {
        double start = clock_seconds();
        run_iteration(worker, trial, i);
        trial_wait(worker);
        seconds[i] = (clock_seconds() - start) / (double)options->aggregated;
        if (options->blocking == BLOCK_UNTIMED_BARRIER)
            line_up(worker);
    }
    qsort(seconds, options->iterations, sizeof *seconds, compare_doubles);
    for (int i = 0; i < PERCENTILES; i++) {
        long nearest_rank = (options->iterations * percentile_points[i] + 99) / 100;
        struct sample mine = {.seconds = seconds[nearest_rank - 1]};
        microseconds[i] = 1e6 * team_combine(worker->index, mine).seconds;
    }
    free(seconds);
}

static struct result measure_trial(struct worker *worker, const struct trial *trial)
{
    const struct plan *plan = worker->plan;
    long checks = trial->in_place && !plan->collective->defined_in_place ? 0 : plan->options.checks;
    struct sample sample = time_trial(worker, trial);

    /* Checking takes cores from workers that are still being timed. */
    team_barrier();
    for (long i = 0; i < checks; i++)
        sample.wrong += trial_check(worker, trial);
    sample = team_combine(worker->index, sample);

    double bandwidth = (double)trial->bytes / sample.seconds / 1e9;
    struct result result = {
        .microseconds = 1e6 * (plan->options.cpu_time ? sample.enqueue_seconds : sample.seconds),
        .algorithm_bandwidth = bandwidth,
        .bus_bandwidth = bandwidth * plan->collective->bus_factor(plan->nranks),
        .checked = checks > 0,
        .wrong = sample.wrong,
    };
    if (plan->options.percentiles)
        time_singly(worker, trial, result.percentiles);
    return result;
}

static void measure_row(struct worker *worker, ncclDataType_t type, int op, int root, size_t bytes)
{
    const struct plan *plan = worker->plan;
    size_t size = element_types[type].size;
    struct shape shape = plan->collective->shape(bytes / size, size, plan->nranks);
    struct trial trial = {type, op, root, shape, .in_place = false};

    trial.bytes = size * (shape.send > shape.receive ? shape.send : shape.receive);
    struct row row = {trial.bytes, shape.count, type, op, .root = root};
    row.out_of_place = measure_trial(worker, &trial);
    trial.in_place = true;
    row.in_place = measure_trial(worker, &trial);
    if (worker->index == 0)
        team_send(&(struct event){EVENT_ROW, .row = row});
}

static void sweep(struct worker *worker, ncclDataType_t type, int op, int root)
{
    const struct options *options = &worker->plan->options;

    /* This maps every page before it is timed, and removes another type's bits, which might read as
     * slow subnormal numbers in this one. */
    for (int i = 0; i < worker->nranks; i++) {
        const struct rank *rank = worker_select(worker, i);
        worker->plan->memory->clear(rank->send.base, worker->buffer_bytes);
        worker->plan->memory->clear(rank->receive.base, worker->buffer_bytes);
    }
    for (long bytes = options->min_bytes; bytes <= options->max_bytes;
         bytes = plan_next_size(worker->plan, bytes))
        measure_row(worker, type, op, root, bytes);
}

static void sweep_roots(struct worker *worker, ncclDataType_t type, int op)
{
    const struct plan *plan = worker->plan;

    if (!plan->collective->has_root) {
        sweep(worker, type, op, -1);
        return;
    }
    for (int root = 0; root < plan->nranks; root++)
        if (plan->options.root == EVERY_ROOT || plan->options.root == root)
            sweep(worker, type, op, root);
}

static void sweep_operations(struct worker *worker, ncclDataType_t type)
{
    long chosen = worker->plan->options.op;

    if (!worker->plan->collective->reduces) {
        sweep_roots(worker, type, OP_NONE);
        return;
    }
    for (int op = 0; op < OP_COUNT; op++)
        if (chosen == EVERY || chosen == op)
            sweep_roots(worker, type, op);
}

void measure_everything(struct worker *worker)
{
    const struct options *options = &worker->plan->options;

    for (long cycle = 0; options->cycles == 0 || cycle < options->cycles; cycle++)
        for (int type = 0; type < ncclNumTypes; type++)
            if (options->type == EVERY || options->type == type)
                sweep_operations(worker, type);
}
