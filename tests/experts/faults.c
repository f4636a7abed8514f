/* What goes wrong, and how every rank hears of it. */
#include "tests/experts/batch.h"

#include <criterion/criterion.h>
#include <unistd.h>

static const tuttiRouterConfig_t base_config = {sizeof base_config, .experts = 6,   .topk = 2,
                                                .hidden = 128,      .maxTokens = 4, .maxBlocks = 2};

static void run_on(const struct memory *memory, const char *hosts, void (*body)(struct rank *),
                   const void *argument)
{
    setenv("NCCL_MAX_CTAS", "2", 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", "4K", 1);
    setenv("NCCL_NET", "Socket", 0);
    run_job((struct job){memory, 3, .hosts = hosts, .body = body, .argument = argument});
}

static void await_error(const struct rank *rank, ncclResult_t expected, const char *text)
{
    ncclResult_t error = ncclSuccess;
    while (error == ncclSuccess) {
        usleep(1000);
        require_ok(ncclCommGetAsyncError(rank->comm, &error));
    }
    require_result(error, expected, text);
}

static void abort_comm(struct rank *rank)
{
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
}

/* Only rank 1 goes wrong. Every token chooses its expert 2, which gets 12 rows. */
struct mistake {
    void (*make)(struct batch *batch);
    const char *text;
    tuttiRouteMode_t mode;
    ncclResult_t result;
    bool in_combine;
};

static void set_id(struct batch *batch, int64_t id)
{
    batch->rank->memory->write((int64_t *)batch->dispatch.ids + 7, &id, sizeof id,
                               batch->rank->stream);
}

static void choose_past_the_last(struct batch *batch)
{
    set_id(batch, 6);
}

static void choose_below_none(struct batch *batch)
{
    set_id(batch, -2);
}

static void choose_with_high_bits(struct batch *batch)
{
    set_id(batch, INT64_C(1) << 32);
}

static void bring_too_many(struct batch *batch)
{
    batch->dispatch.tokens++;
}

static void leave_no_room(struct batch *batch)
{
    struct scenario scenario = batch->scenario;
    scenario.shape.capacity = 11;
    batch_close(batch);
    batch_open(batch, batch->rank, batch->router, scenario);
}

/* The rows would fit, but not their padding. */
static void leave_no_room_for_padding(struct batch *batch)
{
    batch->dispatch.layout = tuttiLayoutFlat;
    batch->dispatch.alignment = 11;
    batch->dispatch.capacity = 21;
}

static void change_format(struct batch *batch)
{
    batch->dispatch.format = tuttiTokenBytes;
    batch->dispatch.rowBytes = 16;
}

static void combine_other_slot(struct batch *batch)
{
    batch->combine.slot = 1;
}

static void combine_fewer(struct batch *batch)
{
    batch->combine.tokens--;
}

static void combine_no_rows(struct batch *batch)
{
    batch->combine.rows = NULL;
}

static void require_next_expert_untouched(const struct batch *batch)
{
    const struct buffer *rows = &batch->buffers[RECV_ROWS];
    batch->rank->memory->read(rows->image, rows->address, rows->bytes, batch->rank->stream);
    for (size_t at = rows->bytes / 2; at < rows->bytes; at++)
        require((uint8_t)rows->image[at] == UNTOUCHED, "byte %zu of recvRows was written", at);
}

static void suffer_mistake(struct rank *rank)
{
    const struct mistake *mistake = rank->job->argument;
    tuttiRouterConfig_t config = base_config;
    config.mode = mistake->mode;
    tuttiRouter_t router = make_router(rank, &config);
    struct batch batch;
    batch_open(&batch, rank, router, (struct scenario){&config, .pattern = ONE_EXPERT, .seed = 2});
    if (rank->rank == 1)
        mistake->make(&batch);
    rank_meet(rank);

    /* Whether these already fail depends on how soon the news comes. */
    tuttiDispatch(router, &batch.dispatch, tuttiSendAndReceive, rank->stream);
    tuttiCombine(router, &batch.combine, tuttiSendAndReceive, rank->stream);
    int counts[2];
    rank->memory->read(counts, batch.dispatch.recvCounts, sizeof counts, rank->stream);
    require(rank->rank != 1 || mistake->in_combine || mistake->make == change_format ||
                (counts[0] == 0 && counts[1] == 0),
            "a failed dispatch counts %d and %d rows", counts[0], counts[1]);
    if (mistake->make == leave_no_room)
        require_next_expert_untouched(&batch);

    ncclResult_t result = mistake->result ? mistake->result : ncclInvalidArgument;
    await_error(rank, result, mistake->text);
    require_result(tuttiCombine(router, &batch.combine, tuttiSend, rank->stream), result,
                   mistake->text);
    require_result(ncclBcast(batch.dispatch.recvCounts, 1, ncclInt8, 0, rank->comm, rank->stream),
                   result, mistake->text);
    abort_comm(rank);
    require_ok(tuttiRouterDestroy(router));
    batch_close(&batch);
}

TestOnBoth(a_bad_id_names_rank_and_token)
{
    const char *text = "Rank 1 dispatched token 3, whose id 1 is out of range";
    run_on(memory, NULL, suffer_mistake, &(struct mistake){choose_past_the_last, .text = text});
    run_on(memory, "001", suffer_mistake, &(struct mistake){choose_below_none, .text = text});
    run_on(memory, "001", suffer_mistake,
           &(struct mistake){choose_with_high_bits, text, .mode = tuttiRouteThroughput});
}

TestOnBoth(a_batch_over_capacity_names_rank_and_token)
{
    const char *text = "Rank 1 has no room for token 3 of rank 2";
    run_on(memory, "001", suffer_mistake,
           &(struct mistake){bring_too_many, .text = "Rank 1 dispatched 5 tokens, so token 4"});
    run_on(memory, NULL, suffer_mistake, &(struct mistake){leave_no_room, .text = text});
    run_on(memory, "001", suffer_mistake,
           &(struct mistake){leave_no_room_for_padding, text, .mode = tuttiRouteThroughput});
}

TestOnBoth(calls_that_do_not_match_are_errors)
{
    const char *text = "Rank 1's call does not suit the batch in slot 0";
    run_on(memory, NULL, suffer_mistake,
           &(struct mistake){change_format, .text = "dispatch different kinds of token"});
    run_on(memory, NULL, suffer_mistake,
           &(struct mistake){combine_other_slot, "Rank 1 used slot 1 of its router out of turn",
                             .result = ncclInvalidUsage, true});
    run_on(memory, NULL, suffer_mistake,
           &(struct mistake){combine_fewer, text, .in_combine = true});
    run_on(memory, NULL, suffer_mistake,
           &(struct mistake){combine_no_rows, text, .in_combine = true});
}

/* Rank 2 leaves without a call, so the others wait for it until they hear of that. */
static void miss_a_far_rank(struct rank *rank)
{
    tuttiRouter_t router = make_router(rank, &base_config);
    if (rank->rank != 2) {
        struct batch batch;
        batch_open(&batch, rank, router, (struct scenario){.config = &base_config});
        tuttiDispatch(router, &batch.dispatch, tuttiSendAndReceive, rank->stream);
        await_error(rank, ncclRemoteError, "Rank 2 (process");
        await_error(rank, ncclRemoteError, "needs it for tuttiDispatch(");
        abort_comm(rank);
        batch_close(&batch);
    }
    require_ok(tuttiRouterDestroy(router));
}

TestOnBoth(a_far_rank_that_has_left_is_named)
{
    run_on(memory, "001", miss_a_far_rank, NULL);
}

#ifdef TUTTI_HAVE_CUDA
/* Rank 2 calls only once the others have given up on it, with more calls behind the one that
 * waited. */
static void abort_a_wait(struct rank *rank)
{
    tuttiRouter_t router = make_router(rank, rank->job->argument);
    struct batch batch;
    batch_open(&batch, rank, router, (struct scenario){.config = rank->job->argument});
    rank_meet(rank);
    if (rank->rank != 2) {
        batch_dispatch(&batch, tuttiSendAndReceive);
        batch_combine(&batch, tuttiSendAndReceive);
    }
    rank_meet(rank);
    if (rank->rank != 2) {
        abort_comm(rank);
        /* An abort may return before its kernels have seen it, and those could still serve rank 2.
         */
        DRIVER(cuStreamSynchronize, rank->stream);
    }
    rank_meet(rank);
    if (rank->rank == 2) {
        tuttiDispatch(router, &batch.dispatch, tuttiSendAndReceive, rank->stream);
        tuttiCombine(router, &batch.combine, tuttiSendAndReceive, rank->stream);
        await_error(rank, ncclRemoteError, "");
        abort_comm(rank);
    }
    require_ok(tuttiRouterDestroy(router));
    batch_close(&batch);
}

Test(gpu, abort_ends_every_wait)
{
    tuttiRouterConfig_t config = base_config;
    run_on(&gpu_memory, NULL, abort_a_wait, &config);
    config.mode = tuttiRouteThroughput;
    run_on(&gpu_memory, "001", abort_a_wait, &config);
}
#endif

#define require_refused(call, good, field, value, text)  \
    do {                                                 \
        __typeof__(good) bad = good;                     \
        bad.field = value;                               \
        require_result(call, ncclInvalidArgument, text); \
    } while (0)

static void refuse_configs(const struct rank *rank)
{
    tuttiRouter_t router;
    tuttiRouterConfig_t config = base_config;
    require_refused(tuttiRouterMemory(rank->comm, &bad, NULL, NULL), config, size, 8,
                    "config->size is 8");
    require_refused(tuttiRouterMemory(rank->comm, &bad, NULL, NULL), config, experts, 7,
                    "experts is 7, but must be a multiple of 3");
    require_refused(tuttiRouterCreate(rank->comm, &bad, &router), config, topk, 2 + rank->rank / 2,
                    "Ranks 0 and 2 ask for different routers");
    config.hidden += rank->rank == 1;
    require_result(tuttiRouterCreate(rank->comm, &config, &router),
                   rank->rank == 1 ? ncclInvalidArgument : ncclRemoteError, "hidden is 129");
}

/* None of these harms the communicator or the router. */
static void refuse_arguments(struct rank *rank)
{
    refuse_configs(rank);
    tuttiRouter_t router = make_router(rank, &base_config);
    struct batch batch;
    batch_open(&batch, rank, router, (struct scenario){&base_config, .pattern = UNIFORM});
#define DISPATCH tuttiDispatch(router, &bad, tuttiSendAndReceive, rank->stream), batch.dispatch
#define REFUSED(...) require_refused(__VA_ARGS__)
    REFUSED(DISPATCH, slot, 2, "slot is 2, but must be 0 to 1");
    REFUSED(DISPATCH, ids, NULL, "ids is NULL");
    REFUSED(DISPATCH, recvRows, (char *)bad.recvRows + 8, "must be a multiple of 16");
    REFUSED(DISPATCH, format, tuttiTokenFp8, "recvScales is NULL");
    REFUSED(DISPATCH, format, tuttiTokenFp8Ue8m0, "hidden is 128, but must be a multiple of 512");
    batch.dispatch.rowBytes = 272;
    REFUSED(DISPATCH, format, tuttiTokenBytes, "a token takes 272 bytes");
    REFUSED(tuttiCombine(router, &bad, tuttiReceive, rank->stream), batch.combine, output, NULL,
            "output is NULL");
    require_ok(ncclGroupStart());
    require_result(tuttiDispatch(router, &batch.dispatch, tuttiSend, rank->stream),
                   ncclInvalidUsage, "cannot be part of a group");
    require_ok(ncclGroupEnd());

    batch_dispatch(&batch, tuttiSendAndReceive);
    batch_combine(&batch, tuttiSendAndReceive);
    batch_check_all(&batch);
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    require_result(tuttiDispatch(router, &batch.dispatch, tuttiSend, rank->stream),
                   ncclInvalidArgument, "has been destroyed");
    require_ok(tuttiRouterDestroy(router));
    batch_close(&batch);
}

TestOnBoth(bad_arguments_are_refused)
{
    run_on(memory, NULL, refuse_arguments, NULL);
}
