/* Times and checks expert routing. A row is one routing: its dispatch alone, and the round trip. */
#include <sys/sysinfo.h>

#include "perf/harness/clock.h"
#include "perf/harness/team.h"
#include "perf/harness/trial.h"
#include "perf/moe/layer.h"

/* ---- Planning ---- */

/* Every token's rows, both ways, in the program's buffers and again in the router's. */
static void check_memory_suffices(const struct plan *plan)
{
    const struct options *options = &plan->options;
    double needed = 4.0 * sizeof(uint16_t) * plan->own_ranks * (double)options->tokens *
                    (double)options->topk * (double)options->hidden;
    struct sysinfo system;

    if (options->memory == MEMORY_HOST && sysinfo(&system) == 0 &&
        needed > (double)system.totalram * system.mem_unit)
        refuse("%d ranks at this shape need more than the machine's %.1f GB. Lower --tokens",
               plan->own_ranks, (double)system.totalram * system.mem_unit / 1e9);
}

static void complete_plan(struct plan *plan)
{
    struct options *options = &plan->options;
    long unit = options->format == FORMAT_FP8 ? ELEMENTS_PER_SCALE : 8;

    options->min_bytes = options->max_bytes = 0; /* the harness's buffers go unused */
    if (options->tokens == UNSET)
        options->tokens = plan_is_simulated(plan) ? 4 : 128;
    if (!tuttiRouterCreate)
        refuse("expert routing needs Tutti, but another libnccl.so.2 was loaded; see "
               "--against, LD_LIBRARY_PATH and LD_PRELOAD");
    if (options->experts % plan->nranks)
        refuse("--experts is %ld, which %d ranks cannot share equally", options->experts,
               plan->nranks);
    if (options->topk > options->experts)
        refuse("--topk is %ld, but there are only %ld experts", options->topk, options->experts);
    if (options->hidden % unit)
        refuse("--hidden is %ld, but --format %s needs a multiple of %ld", options->hidden,
               format_names[options->format], unit);
    check_memory_suffices(plan);
}

/* ---- Measuring ---- */

/* What one rank sends in one batch, as the mean of all ranks. */
struct traffic {
    double bytes;      /* a row for each token and expert */
    double link_bytes; /* the rows that go to other ranks */
};

static void count_traffic(const struct batch *batch, struct traffic *dispatch,
                          struct traffic *round_trip)
{
    const struct plan *plan = batch->plan;
    const struct options *options = &plan->options;
    long local_experts = options->experts / plan->nranks, remote_ids = 0, remote_ranks = 0;
    int64_t ids[MAX_TOPK];

    for (struct token token = {0, 0}; token.rank < plan->nranks; token.rank++) {
        for (token.index = 0; token.index < options->tokens; token.index++) {
            batch_ids(batch, token, ids);
            for (long k = 0; k < options->topk; k++) {
                long first = 0, owner = ids[k] / local_experts;
                while (ids[first] / local_experts != owner)
                    first++;
                remote_ids += owner != token.rank;
                remote_ranks += owner != token.rank && first == k;
            }
        }
    }
    double rows = (double)(options->tokens * options->topk);
    double out = (double)(layer_row_bytes(options) + layer_scales(options) * sizeof(float));
    double back = (double)(options->hidden * sizeof(uint16_t));
    double returning = (double)(options->mode == MODE_LATENCY ? remote_ids : remote_ranks);
    *dispatch = (struct traffic){rows * out, (double)remote_ranks * out / plan->nranks};
    *round_trip = (struct traffic){rows * (out + back),
                                   dispatch->link_bytes + returning * back / plan->nranks};
}

static void wait_for(const struct layer *layer)
{
    ncclResult_t result;

    trial_wait(layer->worker);
    NCCL(ncclCommGetAsyncError, layer->worker->ranks->comm, &result);
    team_require(result, "routing");
}

/* With -G the turns are captured, and the graph is left to be replayed. */
static void enqueue(const struct layer *layer, long turns, bool combines, bool captures)
{
    if (captures)
        worker_for_devices(layer->worker, gpu_begin_graph);
    for (long turn = 0; turn < turns; turn++)
        layer_route(layer, turn, combines);
    if (captures)
        worker_for_devices(layer->worker, gpu_end_graph);
}

static double seconds_per_turn(const struct layer *layer, bool combines)
{
    const struct worker *worker = layer->worker;
    const struct options *options = &worker->plan->options;

    team_barrier();
    enqueue(layer, options->warmups, combines, false);
    wait_for(layer);
    if (options->replays)
        enqueue(layer, options->iterations, combines, true);
    team_barrier();
    if (worker->plan->job.ntasks > 1)
        trial_line_up(worker);

    double start = clock_seconds();
    if (!options->replays)
        enqueue(layer, options->iterations, combines, false);
    for (long i = 0; i < options->replays; i++)
        worker_for_devices(worker, gpu_replay_graph);
    wait_for(layer);
    double seconds = (clock_seconds() - start) / (double)options->iterations;
    if (!options->replays)
        return seconds;
    worker_for_devices(worker, gpu_drop_graph);
    return seconds / (double)options->replays;
}

/* Each check has a routing and values of its own. With -G they all replay one graph. */
static uint64_t count_wrong(const struct layer *layer, struct batch batch)
{
    struct worker *worker = layer->worker;
    const struct options *options = &worker->plan->options;
    uint64_t wrong = 0;

    if (options->replays)
        enqueue(layer, 1, true, true);
    for (long i = 0; i < options->checks; i++) {
        batch.seed = ++worker->checks_made;
        layer_load(layer, &batch);
        team_barrier();
        if (options->replays)
            worker_for_devices(worker, gpu_replay_graph);
        else
            layer_route(layer, i, true);
        wait_for(layer);
        wrong += layer_check(layer, &batch);
    }
    if (options->replays)
        worker_for_devices(worker, gpu_drop_graph);
    return wrong;
}

static struct result result_of(const struct worker *worker, struct sample sample,
                               struct traffic traffic)
{
    sample = team_combine(worker->index, sample);
    return (struct result){1e6 * sample.seconds, traffic.bytes / sample.seconds / 1e9,
                           traffic.link_bytes / sample.seconds / 1e9,
                           worker->plan->options.checks > 0, .wrong = sample.wrong};
}

static void measure_routing(const struct layer *layer, enum routing routing)
{
    const struct worker *worker = layer->worker;
    struct batch batch = {worker->plan, routing, .seed = 0};
    struct traffic dispatch, round_trip;
    struct row row = {.routing = routing};

    count_traffic(&batch, &dispatch, &round_trip);
    layer_load(layer, &batch);
    struct sample alone = {.seconds = seconds_per_turn(layer, false)};
    struct sample both = {.seconds = seconds_per_turn(layer, true)};
    /* Checking takes cores from workers that are still being timed. */
    team_barrier();
    both.wrong = count_wrong(layer, batch);
    row.dispatch = result_of(worker, alone, dispatch);
    row.round_trip = result_of(worker, both, round_trip);
    if (worker->index == 0)
        team_send(&(struct event){EVENT_ROW, .row = row});
}

static void measure(struct worker *worker)
{
    long chosen = worker->plan->options.routing;
    struct layer layer = layer_open(worker);

    for (enum routing routing = 0; routing < ROUTING_ALL; routing++)
        if (chosen == ROUTING_ALL || chosen == routing)
            measure_routing(&layer, routing);
    team_barrier();
    layer_close(&layer);
}

int main(int argc, char **argv)
{
    static const struct routing_bench hooks = {complete_plan, measure};
    static const struct collective moe = {.name = "moe_bench", .routes = &hooks};
    return bench_main(&moe, argc, argv);
}
