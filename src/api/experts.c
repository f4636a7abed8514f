/* Entry points for expert routing. */
#include "src/api/config.h"
#include "src/api/group.h"
#include "src/comm/experts/router.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(TOKEN_FP8_UE8M0 - tuttiTokenFp8Ue8m0 == 0 && TOKEN_BYTES - tuttiTokenBytes == 0 &&
                   HALF_SEND - tuttiSend == 0 && HALF_RECEIVE - tuttiReceive == 0,
               "one meaning for one value");

/* Within these, a lane's counts and a row's number fit 32 bits. */
enum { MAX_TOKEN_BYTES = 1 << 20, MAX_TOKENS = 1 << 19, MAX_ALIGNMENT = 1 << 16 };

struct tuttiRouter {
    ncclComm_t handle;
    struct router *router;
};

/* Both need `function` in scope. */
#define in_range(from, field, least, most, unit) \
    check_range(function, #field, (from)->field, least, most, unit)
#define points_to(from, field, needed, alignment) \
    check_pointer(function, #field, (from)->field, needed, alignment)

static enum status check_range(const char *function, const char *name, int64_t value, int64_t least,
                               int64_t most, int64_t unit)
{
    if (value < least || value > most)
        return fail(STATUS_ARGUMENT, "%s: %s is %ld, but must be %ld to %ld.", function, name,
                    value, least, most);
    if (value % unit != 0)
        return fail(STATUS_ARGUMENT, "%s: %s is %ld, but must be a multiple of %ld.", function,
                    name, value, unit);
    return STATUS_OK;
}

static enum status check_pointer(const char *function, const char *name, const void *pointer,
                                 bool needed, size_t alignment)
{
    if ((uintptr_t)pointer % alignment != 0)
        return fail(STATUS_ARGUMENT, "%s: %s is %p, but must be a multiple of %zu.", function, name,
                    pointer, alignment);
    return needed ? check_not_null(function, pointer, name) : STATUS_OK;
}

static enum status check_outside_group(const char *function)
{
    if (group_is_open())
        return fail(STATUS_USAGE, "%s cannot be part of a group. Call it after ncclGroupEnd.",
                    function);
    return STATUS_OK;
}

static enum status read_config(const char *function, const struct comm *comm,
                               const tuttiRouterConfig_t *config, struct router_shape *shape)
{
    uint32_t ranks = comm->options.ranks;
    TRY(check_struct(function, "config", config, sizeof *config));
    TRY(check_range(function, "the number of ranks", ranks, 1, MAX_ROUTED_RANKS, 1));
    TRY(in_range(config, mode, tuttiRouteLatency, tuttiRouteThroughput, 1));
    TRY(in_range(config, experts, 1, MAX_EXPERTS, ranks));
    TRY(in_range(config, topk, 1, MAX_TOPK, 1));
    TRY(in_range(config, hidden, 1, MAX_TOKEN_BYTES / 2, VECTOR_BYTES / 2));
    TRY(in_range(config, maxTokens, 1, smaller(MAX_TOKENS, INT32_MAX / ranks / config->topk), 1));
    TRY(in_range(config, tokenBytes, 0, MAX_TOKEN_BYTES, 1));
    TRY(in_range(config, slots, 0, MAX_SLOTS, 1));
    TRY(in_range(config, maxBlocks, 0, INT32_MAX, 1));
    uint32_t lanes = smaller(comm->model.layout.lanes, config->maxTokens);
    *shape = (struct router_shape){config->mode == tuttiRouteThroughput,
                                   config->experts,
                                   config->topk,
                                   config->hidden,
                                   config->maxTokens,
                                   config->tokenBytes ? config->tokenBytes : 2 * config->hidden,
                                   config->slots ? config->slots : MAX_SLOTS,
                                   config->maxBlocks ? smaller(config->maxBlocks, lanes) : lanes};
    return STATUS_OK;
}

ncclResult_t tuttiRouterMemory(ncclComm_t comm, const tuttiRouterConfig_t *config,
                               size_t *deviceBytes, size_t *hostBytes)
{
    struct router_shape shape;
    size_t unwanted;
    CHECK(check_ready(__func__, comm));
    CHECK(read_config(__func__, comm->comm, config, &shape));
    return (ncclResult_t)router_memory(comm->comm, &shape, deviceBytes ? deviceBytes : &unwanted,
                                       hostBytes ? hostBytes : &unwanted);
}

/* This takes a while, during which another thread may abort the communicator. */
ncclResult_t tuttiRouterCreate(ncclComm_t comm, const tuttiRouterConfig_t *config,
                               tuttiRouter_t *router)
{
    RANGE();
    CHECK(not_null(router));
    *router = NULL;
    CHECK(check_ready(__func__, comm));
    CHECK(check_outside_group(__func__));
    tuttiRouter_t made = malloc(sizeof *made);
    if (!made)
        return (ncclResult_t)fail_out_of_memory();
    made->handle = comm;
    handle_retain(comm);

    struct router_shape shape = {0};
    struct failure early = {0};
    failure_keep_first(&early, read_config(__func__, comm->comm, config, &shape));
    enum status status = router_create(comm->comm, &shape, &early, &made->router);
    if (status != STATUS_OK) {
        handle_release(comm);
        free(made);
        return (ncclResult_t)status;
    }
    *router = made;
    return ncclSuccess;
}

ncclResult_t tuttiRouterDestroy(tuttiRouter_t router)
{
    RANGE();
    if (!router)
        return ncclSuccess;
    enum status status = router_destroy(router->router);
    handle_release(router->handle);
    free(router);
    return (ncclResult_t)status;
}

static enum status check_call(const char *function, tuttiRouter_t router, tuttiHalves_t halves)
{
    TRY(check_not_null(function, router, "router"));
    TRY(check_ready(function, router->handle));
    TRY(check_outside_group(function));
    return check_range(function, "halves", halves, tuttiSend, tuttiSendAndReceive, 1);
}

static enum status read_cargo(const char *function, const struct router_shape *shape,
                              const tuttiDispatch_t *given, struct cargo *cargo)
{
    TRY(in_range(given, format, tuttiTokenBf16, tuttiTokenBytes, 1));
    *cargo = (struct cargo){given->format, 2 * shape->hidden, 0};
    if (given->format == tuttiTokenBytes) {
        TRY(in_range(given, rowBytes, 1, MAX_TOKEN_BYTES, VECTOR_BYTES));
        TRY(in_range(given, scaleBytes, 0, given->rowBytes, SCALE_WORD_BYTES));
        *cargo = (struct cargo){TOKEN_BYTES, given->rowBytes, given->scaleBytes};
    } else if (given->format != tuttiTokenBf16) {
        uint32_t per_word = SCALE_GROUP * (given->format == tuttiTokenFp8Ue8m0 ? 4 : 1);
        TRY(check_range(function, "for this format, hidden", shape->hidden, 1, INT32_MAX,
                        per_word));
        *cargo = (struct cargo){given->format, shape->hidden,
                                shape->hidden / per_word * SCALE_WORD_BYTES};
    }
    if (cargo->row_bytes + cargo->scale_bytes > shape->token_bytes)
        return fail(STATUS_ARGUMENT,
                    "%s: a token takes %u bytes, but the router has room for %u. Raise tokenBytes.",
                    function, cargo->row_bytes + cargo->scale_bytes, shape->token_bytes);
    return STATUS_OK;
}

static enum status check_inputs(const char *function, const tuttiDispatch_t *given,
                                const struct dispatch *dispatch)
{
    bool any = given->tokens > 0;
    TRY(points_to(given, rows, any, VECTOR_BYTES));
    TRY(points_to(given, scales,
                  any && given->format == tuttiTokenBytes && dispatch->cargo.scale_bytes,
                  SCALE_WORD_BYTES));
    TRY(points_to(given, ids, any, dispatch->id_bytes));
    return points_to(given, weights, false, sizeof(float));
}

static enum status check_outputs(const char *function, const tuttiDispatch_t *given,
                                 const struct dispatch *dispatch)
{
    bool any = given->capacity > 0;
    TRY(points_to(given, recvRows, any, VECTOR_BYTES));
    TRY(points_to(given, recvScales, any && dispatch->cargo.scale_bytes, SCALE_WORD_BYTES));
    TRY(points_to(given, recvCounts, true, sizeof(int)));
    TRY(points_to(given, recvOffsets, false, sizeof(int)));
    TRY(points_to(given, recvSources, false, sizeof(int)));
    return points_to(given, recvWeights, false, sizeof(float));
}

/* Too many tokens are left to the kernel, which tells the other ranks. */
static enum status read_dispatch(const char *function, const struct router *router,
                                 const tuttiDispatch_t *given, struct routed_call *call)
{
    TRY(check_struct(function, "dispatch", given, sizeof *given));
    bool flat = given->layout == tuttiLayoutFlat;
    TRY(in_range(given, slot, 0, router->shape.slots - 1, 1));
    TRY(in_range(given, tokens, 0, INT32_MAX, 1));
    TRY(in_range(given, layout, tuttiLayoutBatched, tuttiLayoutFlat, 1));
    TRY(in_range(given, scaleLayout, tuttiScalesByRow, tuttiScalesByColumn, 1));
    TRY(in_range(given, capacity, 0, INT32_MAX / (flat ? 1 : router->routing.layout.local_experts),
                 1));
    TRY(in_range(given, alignment, 0, MAX_ALIGNMENT, 1));
    TRY(in_range(given, idBytes, 0, sizeof(int64_t), sizeof(int32_t)));
    call->slot = given->slot;
    call->tokens = given->tokens;
    call->dispatch = (struct dispatch){
        .id_bytes = given->idBytes ? (size_t)given->idBytes : sizeof(int64_t),
        .capacity = given->capacity,
        .alignment = flat ? larger(given->alignment, 1) : 0,
        .scales_by_column = given->scaleLayout == tuttiScalesByColumn,
        .rows = given->rows,
        .scales = given->scales,
        .ids = given->ids,
        .weights = given->weights,
        .received_rows = given->recvRows,
        .received_scales = given->recvScales,
        .counts = given->recvCounts,
        .offsets = given->recvOffsets,
        .sources = given->recvSources,
        .received_weights = given->recvWeights,
    };
    TRY(read_cargo(function, &router->shape, given, &call->dispatch.cargo));
    if (call->halves & HALF_SEND)
        TRY(check_inputs(function, given, &call->dispatch));
    return call->halves & HALF_RECEIVE ? check_outputs(function, given, &call->dispatch)
                                       : STATUS_OK;
}

ncclResult_t tuttiDispatch(tuttiRouter_t router, const tuttiDispatch_t *dispatch,
                           tuttiHalves_t halves, cudaStream_t stream)
{
    RANGE();
    struct routed_call call = {.trip = TRIP_OUT, .halves = halves};
    CHECK(check_call(__func__, router, halves));
    CHECK(read_dispatch(__func__, router->router, dispatch, &call));
    return (ncclResult_t)router_run(router->router, &call, stream);
}

static enum status read_combine(const char *function, const struct router_shape *shape,
                                const tuttiCombine_t *given, struct routed_call *call)
{
    TRY(check_struct(function, "combine", given, sizeof *given));
    TRY(in_range(given, slot, 0, shape->slots - 1, 1));
    TRY(in_range(given, tokens, 0, shape->max_tokens, 1));
    TRY(points_to(given, rows, false, VECTOR_BYTES));
    TRY(points_to(given, weights, false, sizeof(float)));
    TRY(points_to(given, output, given->tokens > 0 && call->halves & HALF_RECEIVE, VECTOR_BYTES));
    if (given->weights && shape->relays)
        return fail(STATUS_ARGUMENT,
                    "%s: in throughput mode the experts' ranks apply the weights. Give them to "
                    "tuttiDispatch.",
                    function);
    call->slot = given->slot;
    call->tokens = given->tokens;
    call->combine =
        (struct combination){given->unweighted != 0, given->rows, given->weights, given->output};
    return STATUS_OK;
}

ncclResult_t tuttiCombine(tuttiRouter_t router, const tuttiCombine_t *combine, tuttiHalves_t halves,
                          cudaStream_t stream)
{
    RANGE();
    struct routed_call call = {.trip = TRIP_BACK, .halves = halves};
    CHECK(check_call(__func__, router, halves));
    CHECK(read_combine(__func__, &router->router->shape, combine, &call));
    return (ncclResult_t)router_run(router->router, &call, stream);
}
