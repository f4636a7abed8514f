#include "perf/moe/layer.h"

#include <stdio.h>

#include "perf/harness/team.h"

static void open_dispatch(struct layer *layer)
{
    const struct plan *plan = layer->worker->plan;
    const struct options *options = &plan->options;
    void *(*allocate)(size_t) = plan->memory->allocate;
    bool batched = options->mode == MODE_LATENCY;
    size_t all_tokens = plan->nranks * options->tokens, ids = options->tokens * options->topk;
    size_t scales = layer_scales(options);

    layer->local_experts = (int)(options->experts / plan->nranks);
    layer->rows =
        all_tokens *
        (batched || layer->local_experts < options->topk ? layer->local_experts : options->topk);
    layer->dispatch = (tuttiDispatch_t){
        sizeof layer->dispatch,
        .tokens = (int)options->tokens,
        .format = scales ? tuttiTokenFp8 : tuttiTokenBf16,
        .layout = batched ? tuttiLayoutBatched : tuttiLayoutFlat,
        .scaleLayout = batched ? tuttiScalesByColumn : tuttiScalesByRow,
        .capacity = (int)(batched ? all_tokens : layer->rows),
        .rows = allocate(options->tokens * options->hidden * sizeof(uint16_t)),
        .ids = allocate(ids * sizeof(int64_t)),
        .weights = allocate(ids * sizeof(float)),
        .recvRows = allocate(layer->rows * layer_row_bytes(options)),
        .recvScales = scales ? allocate(layer->rows * scales * sizeof(float)) : NULL,
        .recvCounts = allocate(layer->local_experts * sizeof(int)),
    };
}

struct layer layer_open(struct worker *worker)
{
    const struct options *options = &worker->plan->options;
    size_t bf16_bytes = options->hidden * sizeof(uint16_t);
    struct layer layer = {.worker = worker};
    tuttiRouterConfig_t config = {
        sizeof config,
        .mode = options->mode == MODE_LATENCY ? tuttiRouteLatency : tuttiRouteThroughput,
        .experts = (int)options->experts,
        .topk = (int)options->topk,
        .hidden = (int)options->hidden,
        .maxTokens = (int)options->tokens,
    };

    open_dispatch(&layer);
    layer.combine = (tuttiCombine_t){
        sizeof layer.combine,
        .tokens = (int)options->tokens,
        .rows = worker->plan->memory->allocate(layer.rows * bf16_bytes),
        .output = worker->plan->memory->allocate(options->tokens * bf16_bytes),
    };
    NCCL(tuttiRouterCreate, worker->ranks->comm, &config, &layer.router);
    return layer;
}

void layer_close(const struct layer *layer)
{
    const tuttiDispatch_t *dispatch = &layer->dispatch;
    const void *buffers[] = {dispatch->rows,      dispatch->ids,        dispatch->weights,
                             dispatch->recvRows,  dispatch->recvScales, dispatch->recvCounts,
                             layer->combine.rows, layer->combine.output};

    NCCL(tuttiRouterDestroy, layer->router);
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        if (buffers[i])
            layer->worker->plan->memory->release((void *)buffers[i]);
}

void layer_route(const struct layer *layer, long turn, bool combines)
{
    cudaStream_t stream = layer->worker->ranks->device.stream;
    tuttiDispatch_t dispatch = layer->dispatch;
    tuttiCombine_t combine = layer->combine;

    dispatch.slot = combine.slot = (int)(turn % 2);
    NCCL(tuttiDispatch, layer->router, &dispatch, tuttiSendAndReceive, stream);
    if (combines)
        NCCL(tuttiCombine, layer->router, &combine, tuttiSendAndReceive, stream);
}

/* ---- Where the rows must arrive ---- */

/* The tokens of one local expert, in the order of rank and index. */
struct intake {
    int64_t expert;
    size_t first_row;
    int count;
    struct token *tokens;
};

/* Counts each expert's tokens, and lists them once there is room. */
static void gather_tokens(const struct layer *layer, const struct batch *batch,
                          struct intake *intakes)
{
    const struct options *options = &batch->plan->options;
    int64_t ids[MAX_TOPK];

    for (struct token token = {0, 0}; token.rank < batch->plan->nranks; token.rank++) {
        for (token.index = 0; token.index < options->tokens; token.index++) {
            batch_ids(batch, token, ids);
            for (long k = 0; k < options->topk; k++) {
                if (ids[k] / layer->local_experts != layer->worker->ranks->index)
                    continue;
                struct intake *intake = &intakes[ids[k] % layer->local_experts];
                if (intake->tokens)
                    intake->tokens[intake->count] = token;
                intake->count++;
            }
        }
    }
}

static struct intake *intakes_make(const struct layer *layer, const struct batch *batch)
{
    size_t bytes = layer->local_experts * sizeof(struct intake), row = 0;
    struct intake *intakes = memset(host_memory.allocate(bytes), 0, bytes);

    gather_tokens(layer, batch, intakes);
    for (int i = 0; i < layer->local_experts; i++) {
        int count = intakes[i].count;
        intakes[i] = (struct intake){layer->worker->ranks->index * layer->local_experts + i, row, 0,
                                     host_memory.allocate((count + 1) * sizeof(struct token))};
        row += layer->dispatch.layout == tuttiLayoutBatched ? layer->dispatch.capacity : count;
    }
    gather_tokens(layer, batch, intakes);
    return intakes;
}

static void intakes_free(const struct layer *layer, struct intake *intakes)
{
    for (int i = 0; i < layer->local_experts; i++)
        host_memory.release(intakes[i].tokens);
    host_memory.release(intakes);
}

/* ---- Loading ---- */

static void load_tokens(const struct layer *layer, const struct batch *batch)
{
    const struct options *options = &batch->plan->options;
    size_t topk = options->topk, tokens = options->tokens, hidden = options->hidden;
    uint16_t *rows = host_memory.allocate(tokens * hidden * sizeof *rows);
    int64_t *ids = host_memory.allocate((tokens * topk + MAX_TOPK) * sizeof *ids);
    float *weights = host_memory.allocate(tokens * topk * sizeof *weights);

    for (size_t i = 0; i < tokens; i++) {
        struct token token = {layer->worker->ranks->index, (int)i};
        batch_row(batch, token, rows + i * hidden, NULL, NULL);
        batch_ids(batch, token, ids + i * topk);
        for (size_t at = i * topk; at < (i + 1) * topk; at++)
            weights[at] = batch_weight(batch, token, ids[at]);
    }
    void (*write)(void *, const void *, size_t) = batch->plan->memory->write;
    write((void *)layer->dispatch.rows, rows, tokens * hidden * sizeof *rows);
    write((void *)layer->dispatch.ids, ids, tokens * topk * sizeof *ids);
    write((void *)layer->dispatch.weights, weights, tokens * topk * sizeof *weights);
    host_memory.release(weights);
    host_memory.release(ids);
    host_memory.release(rows);
}

static void load_results(const struct layer *layer, const struct batch *batch,
                         const struct intake *intake)
{
    size_t hidden = batch->plan->options.hidden, bytes = intake->count * hidden * sizeof(uint16_t);
    uint16_t *rows = host_memory.allocate(bytes);

    for (int i = 0; i < intake->count; i++)
        batch_result(batch, intake->tokens[i], intake->expert, rows + i * hidden);
    batch->plan->memory->write((uint16_t *)layer->combine.rows + intake->first_row * hidden, rows,
                               bytes);
    host_memory.release(rows);
}

void layer_load(const struct layer *layer, const struct batch *batch)
{
    struct intake *intakes = intakes_make(layer, batch);
    int spoilt[MAX_EXPERTS];

    load_tokens(layer, batch);
    for (int i = 0; i < layer->local_experts; i++) {
        spoilt[i] = -1;
        if (intakes[i].count > 0)
            load_results(layer, batch, &intakes[i]);
    }
    batch->plan->memory->write(layer->dispatch.recvCounts, spoilt,
                               layer->local_experts * sizeof *spoilt);
    intakes_free(layer, intakes);
}

/* ---- Checking ---- */

/* One row's worth of values, and what to call it if any is wrong. */
struct comparison {
    const char *what;
    struct token token;
    const void *wanted, *found;
    size_t size, count;
    size_t stride; /* between those that were found */
};

static void show_once(const struct layer *layer, const struct event *event)
{
    if (!layer->worker->has_shown_wrong_value)
        team_send(event);
    layer->worker->has_shown_wrong_value = true;
}

static uint64_t compare(const struct layer *layer, struct comparison row)
{
    uint64_t wrong = 0;

    for (size_t i = 0; i < row.count; i++) {
        unsigned wanted = element_load(row.wanted, row.size, i);
        unsigned found = element_load(row.found, row.size, i * row.stride);
        if (found == wanted || wrong++ > 0)
            continue;
        struct event event = {.kind = EVENT_WRONG_VALUE};
        snprintf(event.text, sizeof event.text,
                 "rank %d: %s %zu of token %d of rank %d is 0x%x, not 0x%x",
                 layer->worker->ranks->index, row.what, i, row.token.index, row.token.rank, found,
                 wanted);
        show_once(layer, &event);
    }
    return wrong;
}

static void *fetch(const struct layer *layer, const void *buffer, size_t offset, size_t bytes)
{
    void *copy = host_memory.allocate(bytes + 1);
    if (bytes > 0)
        layer->worker->plan->memory->read(copy, (const char *)buffer + offset, bytes);
    return copy;
}

static uint64_t check_count(const struct layer *layer, const struct intake *intake, int found)
{
    struct event event = {.kind = EVENT_WRONG_VALUE};

    if (found == intake->count)
        return 0;
    snprintf(event.text, sizeof event.text, "rank %d: the count of expert %d is %d, not %d",
             layer->worker->ranks->index, (int)intake->expert, found, intake->count);
    show_once(layer, &event);
    return 1;
}

static uint64_t check_intake(const struct layer *layer, const struct batch *batch,
                             const struct intake *intake)
{
    const struct options *options = &batch->plan->options;
    size_t row_bytes = layer_row_bytes(options), scales = layer_scales(options);
    bool by_column = layer->dispatch.scaleLayout == tuttiScalesByColumn;
    size_t room = by_column ? layer->dispatch.capacity : intake->count;
    char *rows = fetch(layer, layer->dispatch.recvRows, intake->first_row * row_bytes,
                       intake->count * row_bytes);
    float *found = fetch(layer, layer->dispatch.recvScales,
                         intake->first_row * scales * sizeof *found, room * scales * sizeof *found);
    void *row = host_memory.allocate(row_bytes);
    float *wanted = host_memory.allocate((scales + 1) * sizeof *wanted);
    uint64_t wrong = 0;

    for (int i = 0; i < intake->count; i++) {
        struct token token = intake->tokens[i];
        batch_row(batch, token, scales ? NULL : row, scales ? row : NULL, scales ? wanted : NULL);
        wrong += compare(layer,
                         (struct comparison){"dispatched element", token, row, rows + i * row_bytes,
                                             row_bytes / options->hidden, options->hidden, 1});
        wrong += compare(layer, (struct comparison){"dispatched scale", token, wanted,
                                                    found + i * (by_column ? 1 : scales),
                                                    sizeof *found, scales, by_column ? room : 1});
    }
    host_memory.release(wanted);
    host_memory.release(row);
    host_memory.release(found);
    host_memory.release(rows);
    return wrong;
}

static uint64_t check_sums(const struct layer *layer, const struct batch *batch)
{
    size_t tokens = batch->plan->options.tokens, hidden = batch->plan->options.hidden;
    uint16_t *found = fetch(layer, layer->combine.output, 0, tokens * hidden * sizeof *found);
    uint16_t *wanted = host_memory.allocate(hidden * sizeof *wanted);
    uint64_t wrong = 0;

    for (size_t i = 0; i < tokens; i++) {
        struct token token = {layer->worker->ranks->index, (int)i};
        batch_sum(batch, token, wanted);
        wrong += compare(layer, (struct comparison){"combined element", token, wanted,
                                                    found + i * hidden, sizeof *found, hidden, 1});
    }
    host_memory.release(wanted);
    host_memory.release(found);
    return wrong;
}

uint64_t layer_check(const struct layer *layer, const struct batch *batch)
{
    struct intake *intakes = intakes_make(layer, batch);
    int *counts =
        fetch(layer, layer->dispatch.recvCounts, 0, layer->local_experts * sizeof *counts);
    uint64_t wrong = 0;

    for (int i = 0; i < layer->local_experts; i++)
        wrong +=
            check_count(layer, &intakes[i], counts[i]) + check_intake(layer, batch, &intakes[i]);
    host_memory.release(counts);
    intakes_free(layer, intakes);
    return wrong + check_sums(layer, batch);
}
