#include "tests/experts/batch.h"

#include <stdlib.h>
#include <string.h>

tuttiRouter_t make_router(const struct rank *rank, const tuttiRouterConfig_t *config)
{
    tuttiRouter_t router;
    require_ok(tuttiRouterCreate(rank->comm, config, &router));
    return router;
}

static int local_experts(const struct batch *batch)
{
    return batch->scenario.config->experts / batch->rank->ranks;
}

static bool is_flat(const struct batch *batch)
{
    return batch->dispatch.layout == tuttiLayoutFlat;
}

static int alignment_of(const struct batch *batch)
{
    return batch->dispatch.alignment ? batch->dispatch.alignment : 1;
}

/* As the header promises. */
static int enough_capacity(const struct batch *batch)
{
    const tuttiRouterConfig_t *config = batch->scenario.config;
    int local = local_experts(batch), tokens = batch->rank->ranks * config->maxTokens;
    if (!is_flat(batch))
        return tokens;
    return tokens * (config->topk < local ? config->topk : local) +
           local * (alignment_of(batch) - 1);
}

static size_t room(const struct batch *batch)
{
    return (size_t)batch->dispatch.capacity * (is_flat(batch) ? 1 : local_experts(batch));
}

static void *allocate(struct batch *batch, enum buffer_name name, size_t bytes)
{
    struct buffer *buffer = &batch->buffers[name];
    if (bytes)
        *buffer = (struct buffer){batch->rank->memory->allocate(bytes), malloc(bytes), bytes};
    return buffer->address;
}

void batch_open(struct batch *batch, const struct rank *rank, tuttiRouter_t router,
                struct scenario scenario)
{
    const tuttiRouterConfig_t *config = scenario.config;
    scenario.job = rank->job;
    *batch = (struct batch){rank, router, scenario, .dispatch = scenario.shape};
    tuttiDispatch_t *call = &batch->dispatch;
    call->size = sizeof *call;
    call->tokens = scenario_tokens(&scenario, rank->rank);
    call->capacity = call->capacity ? call->capacity : enough_capacity(batch);

    size_t tokens = call->tokens, ids = tokens * config->topk, rows = room(batch);
    size_t local = local_experts(batch), hidden_bytes = 2 * (size_t)config->hidden;
    const float *weights = allocate(batch, WEIGHTS, ids * sizeof(float));
    call->rows = allocate(batch, ROWS, tokens * input_bytes(&scenario));
    call->scales = allocate(batch, SCALES, tokens * call->scaleBytes);
    call->ids = allocate(batch, IDS, ids * (call->idBytes ? call->idBytes : 8));
    if (scenario.weighing == WEIGHTS_IN_DISPATCH || scenario.weighing == UNWEIGHTED)
        call->weights = weights;
    call->recvRows = allocate(batch, RECV_ROWS, rows * row_bytes(&scenario));
    call->recvScales = allocate(batch, RECV_SCALES, rows * scale_bytes(&scenario));
    call->recvCounts = allocate(batch, RECV_COUNTS, local * sizeof(int));
    call->recvOffsets = allocate(batch, RECV_OFFSETS, (local + 1) * sizeof(int));
    call->recvSources = allocate(batch, RECV_SOURCES, rows * sizeof(int));
    call->recvWeights = allocate(batch, RECV_WEIGHTS, rows * sizeof(float));
    batch->combine = (tuttiCombine_t){sizeof batch->combine,
                                      call->slot,
                                      call->tokens,
                                      scenario.weighing == UNWEIGHTED,
                                      allocate(batch, RESULTS, rows * hidden_bytes),
                                      scenario.weighing == WEIGHTS_IN_COMBINE ? weights : NULL,
                                      allocate(batch, OUTPUT, tokens * hidden_bytes)};
    batch_fill(batch);
}

static void *image_at(const struct batch *batch, enum buffer_name name, size_t index, size_t bytes)
{
    return batch->buffers[name].image + index * bytes;
}

static void imagine_token(const struct batch *batch, struct token token)
{
    const struct scenario *scenario = &batch->scenario;
    size_t topk = scenario->config->topk, id_bytes = batch->dispatch.idBytes == 4 ? 4 : 8;
    make_input(scenario, token, image_at(batch, ROWS, token.index, input_bytes(scenario)),
               image_at(batch, SCALES, token.index, batch->dispatch.scaleBytes));
    for (size_t k = 0; k < topk; k++) {
        int64_t id = scenario_id(scenario, token, (int)k);
        memcpy(image_at(batch, IDS, token.index * topk + k, id_bytes), &id, id_bytes);
        *(float *)image_at(batch, WEIGHTS, token.index * topk + k, sizeof(float)) =
            scenario_weight(scenario, token, (int)k);
    }
    make_combined(scenario, token,
                  image_at(batch, OUTPUT, token.index, 2 * (size_t)scenario->config->hidden));
}

/* A token of rank -1 is padding. */
static void imagine_row(const struct batch *batch, int local, size_t row, struct token token)
{
    const struct scenario *scenario = &batch->scenario;
    size_t words = scale_bytes(scenario) / 4, capacity = batch->dispatch.capacity;
    int expert = batch->rank->rank * local_experts(batch) + local;
    if (row >= (is_flat(batch) ? capacity : (local + 1) * capacity))
        return;
    uint32_t *scales = calloc(words + 1, sizeof *scales);
    void *bytes =
        memset(image_at(batch, RECV_ROWS, row, row_bytes(scenario)), 0, row_bytes(scenario));
    int *source = image_at(batch, RECV_SOURCES, row, sizeof *source);
    float *weight = image_at(batch, RECV_WEIGHTS, row, sizeof *weight);
    *source = token.rank < 0 ? -1 : token.rank * scenario->config->maxTokens + token.index;
    *weight = token.rank < 0 ? 0 : dispatched_weight(scenario, token, expert);
    if (token.rank >= 0) {
        make_dispatched(scenario, token, bytes, scales);
        make_result(scenario, token, expert,
                    image_at(batch, RESULTS, row, 2 * (size_t)scenario->config->hidden));
    }
    for (size_t word = 0; word < words; word++) {
        size_t index = batch->dispatch.scaleLayout == tuttiScalesByRow
                           ? row * words + word
                           : (row / capacity * words + word) * capacity + row % capacity;
        memcpy(image_at(batch, RECV_SCALES, index, 4), &scales[word], 4);
    }
    free(scales);
}

static void imagine_received(const struct batch *batch)
{
    int *counts = image_at(batch, RECV_COUNTS, 0, 0),
        *offsets = image_at(batch, RECV_OFFSETS, 0, 0);
    int row = offsets[0] = 0;
    for (int local = 0; local < local_experts(batch); local++) {
        int expert = batch->rank->rank * local_experts(batch) + local;
        for (struct token token = {0, 0}; token.rank < batch->rank->ranks; token.rank++)
            for (token.index = 0; token.index < scenario_tokens(&batch->scenario, token.rank);
                 token.index++)
                if (scenario_chooses(&batch->scenario, token, expert))
                    imagine_row(batch, local, row++, token);
        counts[local] = row - offsets[local];
        while (is_flat(batch) && row % alignment_of(batch) != 0)
            imagine_row(batch, local, row++, (struct token){-1, 0});
        row = offsets[local + 1] = is_flat(batch) ? row : (local + 1) * batch->dispatch.capacity;
    }
}

static void upload(const struct batch *batch, enum buffer_name name)
{
    const struct buffer *buffer = &batch->buffers[name];
    if (buffer->bytes)
        batch->rank->memory->write(buffer->address, buffer->image, buffer->bytes,
                                   batch->rank->stream);
}

void batch_fill(struct batch *batch)
{
    for (enum buffer_name name = 0; name < BUFFERS; name++) {
        if (batch->buffers[name].bytes)
            memset(batch->buffers[name].image, UNTOUCHED, batch->buffers[name].bytes);
        if (name >= RECV_ROWS)
            upload(batch, name);
    }
    for (int index = 0; index < batch->dispatch.tokens; index++)
        imagine_token(batch, (struct token){batch->rank->rank, index});
    imagine_received(batch);
    for (enum buffer_name name = 0; name < RECV_ROWS; name++)
        upload(batch, name);
}

void batch_close(struct batch *batch)
{
    for (enum buffer_name name = 0; name < BUFFERS; name++) {
        if (batch->buffers[name].address)
            batch->rank->memory->release(batch->buffers[name].address);
        free(batch->buffers[name].image);
    }
}

void batch_dispatch(const struct batch *batch, tuttiHalves_t halves)
{
    require_ok(tuttiDispatch(batch->router, &batch->dispatch, halves, batch->rank->stream));
}

void batch_combine(const struct batch *batch, tuttiHalves_t halves)
{
    require_ok(tuttiCombine(batch->router, &batch->combine, halves, batch->rank->stream));
}

void batch_check(const struct batch *batch, enum buffer_name first, enum buffer_name last)
{
    static const char *const names[] = {"rows",        "scales",      "ids",         "weights",
                                        "results",     "recvRows",    "recvScales",  "recvCounts",
                                        "recvOffsets", "recvSources", "recvWeights", "output"};
    for (enum buffer_name name = first; name <= last; name++) {
        const struct buffer *buffer = &batch->buffers[name];
        if (!buffer->bytes)
            continue;
        char *found = malloc(buffer->bytes);
        batch->rank->memory->read(found, buffer->address, buffer->bytes, batch->rank->stream);
        bool same = memcmp(found, buffer->image, buffer->bytes) == 0;
        for (size_t at = 0; !same; at++)
            require(found[at] == buffer->image[at],
                    "rank %d, seed %lu: byte %zu of %s is %02hhx, but should be %02hhx",
                    batch->rank->rank, batch->scenario.seed, at, names[name], found[at],
                    buffer->image[at]);
        free(found);
    }
}

void batch_check_all(const struct batch *batch)
{
    batch_check(batch, RECV_ROWS, OUTPUT);
}

void run_batch(const struct rank *rank, tuttiRouter_t router, struct scenario scenario)
{
    struct batch batch;
    batch_open(&batch, rank, router, scenario);
    batch_dispatch(&batch, tuttiSendAndReceive);
    batch_combine(&batch, tuttiSendAndReceive);
    batch_check_all(&batch);
    batch_close(&batch);
}
