#include "perf/harness/trial.h"

#include <inttypes.h>
#include <stdio.h>

#include "perf/harness/team.h"

static size_t offset_of(const struct worker *worker, const struct trial *trial, long turn)
{
    const struct options *options = &worker->plan->options;
    size_t stretches = trial->bytes ? options->max_bytes / trial->bytes : 1;
    return MARGIN_BYTES + options->unalign * element_types[trial->type].size +
           turn % stretches * trial->bytes;
}

/* In place, the elements that precede the shorter buffer in the longer one. */
static size_t lead_of(const struct rank *rank, const struct trial *trial, size_t elements)
{
    size_t size = element_types[trial->type].size;
    return trial->in_place && elements * size < trial->bytes ? rank->index * elements : 0;
}

static char *input_of(const struct rank *rank, const struct trial *trial, size_t offset)
{
    return (trial->in_place ? rank->receive.base : rank->send.base) + offset +
           lead_of(rank, trial, trial->shape.send) * element_types[trial->type].size;
}

static char *output_of(const struct rank *rank, const struct trial *trial, size_t offset)
{
    return rank->receive.base + offset +
           lead_of(rank, trial, trial->shape.receive) * element_types[trial->type].size;
}

static void start_on(const struct worker *worker, const struct rank *rank,
                     const struct trial *trial, size_t offset)
{
    struct call call = {
        .send = input_of(rank, trial, offset),
        .receive = output_of(rank, trial, offset),
        .count = trial->shape.count,
        .type = trial->type,
        .op = trial->op,
        .root = trial->root,
        .rank = rank->index,
        .nranks = worker->plan->nranks,
        .comm = rank->comm,
        .stream = rank->device.stream,
    };

    team_act_as(rank->index);
    if (trial->op == OP_MULSUM) {
        uint64_t scalar = pattern_scalar(&element_types[trial->type], rank->index);
        NCCL(ncclRedOpCreatePreMulSum, &call.op, &scalar, call.type, ncclScalarHostImmediate,
             call.comm);
    }
    team_require(worker->plan->collective->run(&call), "the collective");
    if (trial->op == OP_MULSUM)
        NCCL(ncclRedOpDestroy, call.op, call.comm);
}

void trial_start(const struct worker *worker, const struct trial *trial, long turn)
{
    size_t offset = offset_of(worker, trial, turn);

    if (worker->nranks > 1)
        NCCL(ncclGroupStart);
    for (int i = 0; i < worker->nranks; i++)
        start_on(worker, &worker->ranks[i], trial, offset);
    if (worker->nranks > 1)
        NCCL(ncclGroupEnd);
}

void trial_wait(const struct worker *worker)
{
    for (int i = 0; i < worker->nranks; i++) {
        const struct rank *rank = worker_select(worker, i);
        ncclResult_t result;

        worker->plan->memory->wait(rank->device.stream);
        NCCL(ncclCommGetAsyncError, rank->comm, &result);
        team_require(result, "the collective");
    }
}

/* It uses the first word of a margin, which every check fills anew. */
void trial_line_up(const struct worker *worker)
{
    if (worker->nranks > 1)
        NCCL(ncclGroupStart);
    for (const struct rank *rank = worker->ranks; rank < worker->ranks + worker->nranks; rank++)
        NCCL(ncclAllReduce, rank->send.base, rank->receive.base, 1, ncclInt32, ncclMax, rank->comm,
             rank->device.stream);
    if (worker->nranks > 1)
        NCCL(ncclGroupEnd);
    trial_wait(worker);
}

/* ---- Checking. It covers the result and the margin on each side of it. ---- */

static size_t checked_bytes(const struct trial *trial)
{
    return trial->shape.receive * element_types[trial->type].size + 2 * MARGIN_BYTES;
}

static char *checked_memory(const struct worker *worker, const struct rank *rank,
                            const struct trial *trial)
{
    return output_of(rank, trial, offset_of(worker, trial, 0)) - MARGIN_BYTES;
}

/* Where the result lies inside the input, the margins hold its neighbours. */
static void expect_input_in_margins(const struct worker *worker, const struct rank *rank,
                                    const struct trial *trial, const struct pattern *pattern)
{
    size_t size = pattern->type->size, margin = MARGIN_BYTES / size;
    size_t start = lead_of(rank, trial, trial->shape.receive), end = start + trial->shape.receive;
    size_t before = start < margin ? start : margin;
    size_t after = trial->shape.send - end < margin ? trial->shape.send - end : margin;
    char *result = worker->expected + MARGIN_BYTES;

    pattern_input(pattern, rank->index, start - before, before, result - before * size);
    pattern_input(pattern, rank->index, end, after, result + trial->shape.receive * size);
}

static void compute_expected(const struct worker *worker, const struct rank *rank,
                             const struct trial *trial, const struct pattern *pattern)
{
    /* Margins differ between ranks, or one that copied its neighbour's would pass. */
    int filler = 0x40 + rank->index % 0x40;

    memset(worker->expected, filler, MARGIN_BYTES);
    memset(worker->expected + checked_bytes(trial) - MARGIN_BYTES, filler, MARGIN_BYTES);
    if (trial->in_place && trial->shape.send > trial->shape.receive)
        expect_input_in_margins(worker, rank, trial, pattern);
    worker->plan->collective->expect(pattern, rank->index, trial->root, trial->shape.count,
                                     worker->expected + MARGIN_BYTES);
}

/* The result starts as the complement of what is expected, so no unwritten element can pass. */
static void prepare(const struct worker *worker, const struct rank *rank, const struct trial *trial,
                    const struct pattern *pattern)
{
    const struct memory_ops *memory = worker->plan->memory;
    size_t bytes = checked_bytes(trial);
    char *image = worker->staging;

    compute_expected(worker, rank, trial, pattern);
    memcpy(image, worker->expected, bytes);
    for (size_t i = MARGIN_BYTES; i < bytes - MARGIN_BYTES; i++)
        image[i] = (char)~image[i];
    memory->write(checked_memory(worker, rank, trial), image, bytes);

    pattern_input(pattern, rank->index, 0, trial->shape.send, image);
    if (trial->shape.send)
        memory->write(input_of(rank, trial, offset_of(worker, trial, 0)), image,
                      trial->shape.send * pattern->type->size);
}

static void show_wrong_value(struct worker *worker, const struct rank *rank,
                             const struct trial *trial, long position, uint64_t got,
                             uint64_t expected)
{
    struct event event = {.kind = EVENT_WRONG_VALUE};

    if (worker->has_shown_wrong_value)
        return;
    worker->has_shown_wrong_value = true;
    snprintf(
        event.text, sizeof event.text,
        "rank %d: element %ld of %zu is 0x%" PRIx64 " and should be 0x%" PRIx64 " (%s, %s, %s)",
        rank->index, position, trial->shape.receive, got, expected, element_types[trial->type].name,
        op_names[trial->op], trial->in_place ? "in place" : "out of place");
    team_send(&event);
}

static uint64_t count_wrong(struct worker *worker, const struct rank *rank,
                            const struct trial *trial, const struct pattern *pattern)
{
    size_t size = pattern->type->size, bytes = checked_bytes(trial);
    uint64_t tolerance = pattern_tolerance(pattern), wrong = 0;

    worker->plan->memory->read(worker->staging, checked_memory(worker, rank, trial), bytes);
    if (memcmp(worker->staging, worker->expected, bytes) == 0)
        return 0;
    for (size_t i = 0; i < bytes / size; i++) {
        uint64_t got = element_load(worker->staging, size, i);
        uint64_t expected = element_load(worker->expected, size, i);
        long position = (long)i - (long)(MARGIN_BYTES / size);
        bool inside = position >= 0 && (size_t)position < trial->shape.receive;

        if ((got > expected ? got - expected : expected - got) > (inside ? tolerance : 0)) {
            show_wrong_value(worker, rank, trial, position, got, expected);
            wrong++;
        }
    }
    return wrong;
}

static void run_once(const struct worker *worker, const struct trial *trial)
{
    bool in_graph = worker->plan->options.replays > 0;

    if (in_graph) {
        worker_for_devices(worker, gpu_begin_graph);
        trial_start(worker, trial, 0);
        worker_for_devices(worker, gpu_end_graph);
    }
    /* Otherwise a rank that is ready would poll while others still need the cores or its GPU. */
    team_barrier();
    if (in_graph)
        worker_for_devices(worker, gpu_replay_graph);
    else
        trial_start(worker, trial, 0);
    trial_wait(worker);
    if (in_graph)
        worker_for_devices(worker, gpu_drop_graph);
}

uint64_t trial_check(struct worker *worker, const struct trial *trial)
{
    /* All workers make the same checks in the same order, so they agree on the seed. */
    struct pattern pattern = {&element_types[trial->type], trial->op, worker->plan->nranks,
                              ++worker->checks_made};
    uint64_t wrong = 0;

    for (int i = 0; i < worker->nranks; i++)
        prepare(worker, worker_select(worker, i), trial, &pattern);
    run_once(worker, trial);

    /* Backwards, because the expected result of the last rank is still at hand. */
    for (int i = worker->nranks - 1; i >= 0; i--) {
        const struct rank *rank = worker_select(worker, i);
        if (i < worker->nranks - 1)
            compute_expected(worker, rank, trial, &pattern);
        if (!worker->plan->collective->only_root_receives || rank->index == trial->root)
            wrong += count_wrong(worker, rank, trial, &pattern);
    }
    return wrong;
}
