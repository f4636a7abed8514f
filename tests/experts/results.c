/* Dispatch and combine, against the reference. */
#include "tests/experts/batch.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>
#include <stdio.h>

static tuttiRouterConfig_t small_config(const struct rank *rank, tuttiRouteMode_t mode)
{
    return (tuttiRouterConfig_t){sizeof(tuttiRouterConfig_t),
                                 mode,
                                 .experts = 3 * rank->ranks,
                                 .topk = 5,
                                 .hidden = 128,
                                 .maxTokens = 9,
                                 .maxBlocks = 2};
}

static void run_on(const struct memory *memory, const char *hosts, void (*body)(struct rank *))
{
    bool one_host = strspn(hosts, "0") == strlen(hosts);
    setenv("NCCL_MAX_CTAS", "4", 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", "4K", 1);
    setenv("NCCL_NET", "Socket", 0);
    run_job((struct job){memory, (int)strlen(hosts), .hosts = one_host ? NULL : hosts, .body = body,
                         .name = hosts});
}

/* Each pattern, in each mode. The other choices turn at their own rates. */
static void try_every_pattern(struct rank *rank)
{
    static const enum pattern patterns[] = {SCATTERED,  NO_TOKENS, ONE_RANK, SCATTERED,
                                            ONE_EXPERT, NO_IDS,    UNIFORM};
    for (tuttiRouteMode_t mode = 0; mode <= tuttiRouteThroughput; mode++) {
        tuttiRouterConfig_t config = small_config(rank, mode);
        config.experts = (rank->ranks == 1 ? 6 : 3) * rank->ranks;
        tuttiRouter_t router = make_router(rank, &config);
        for (int i = 0; i < (int)COUNT_OF(patterns); i++) {
            tuttiDispatch_t shape = {.slot = i / 2 % 2,
                                     .format = i % 3,
                                     .layout = (i + mode + rank->rank) % 2,
                                     .scaleLayout = i / 4,
                                     .alignment = 2 * i,
                                     .idBytes = 4 * (i % 3)};
            enum weighing weighing = (i + 1 + mode) % 4;
            if (mode == tuttiRouteThroughput && weighing == WEIGHTS_IN_COMBINE)
                weighing = WEIGHTS_IN_DISPATCH;
            run_batch(rank, router,
                      (struct scenario){&config, .shape = shape, patterns[i], weighing,
                                        .seed = 10 * mode + i});
        }
        require_ok(tuttiRouterDestroy(router));
    }
}

TestOnBoth(every_pattern_in_one_domain)
{
    run_on(memory, "0", try_every_pattern);
    run_on(memory, "000", try_every_pattern);
}

TestOnBoth(every_pattern_on_2x4)
{
    run_on(memory, "00001111", try_every_pattern);
}

/* A relay then has several sources, or none. */
TestOnBoth(every_pattern_on_unequal_domains)
{
    run_on(memory, "010020", try_every_pattern);
}

/* Rows of several stretches and a part of one, as many ids as can be, and more of them in a lane
 * than it has threads. */
static void try_every_format(struct rank *rank)
{
    static const struct {
        int topk, hidden, tokens;
        tuttiDispatch_t shape;
    } cases[] = {
        {2, 1152, 3, {.format = tuttiTokenFp8, .scaleLayout = tuttiScalesByColumn}},
        {2, 1536, 3, {.format = tuttiTokenFp8Ue8m0, .scaleLayout = tuttiScalesByColumn}},
        {3, 512, 3, {.format = tuttiTokenFp8Ue8m0, .layout = tuttiLayoutFlat, .alignment = 4}},
        {3, 2056, 2, {.format = tuttiTokenBf16}},
        {3, 160, 5, {.format = tuttiTokenBytes, .rowBytes = 160, .scaleBytes = 160}},
        {32, 8, 20, {.format = tuttiTokenBytes, .rowBytes = 16, .layout = tuttiLayoutFlat}},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        tuttiRouterConfig_t config = small_config(rank, i % 2);
        config.topk = cases[i / 2].topk;
        config.hidden = cases[i / 2].hidden;
        config.maxTokens = cases[i / 2].tokens;
        config.slots = config.maxBlocks = 1;
        tuttiRouter_t router = make_router(rank, &config);
        run_batch(rank, router,
                  (struct scenario){&config, .shape = cases[i / 2].shape, .seed = i,
                                    .tokens = config.maxTokens});
        require_ok(tuttiRouterDestroy(router));
    }
}

TestOnBoth(every_format)
{
    run_on(memory, "001", try_every_format);
}

static void await_stream(const struct batch *batch)
{
    int count;
    batch->rank->memory->read(&count, batch->dispatch.recvCounts, sizeof count,
                              batch->rank->stream);
}

/* The ranks take turns to send and to wait for their streams, so a send that waited would hang. */
static void send_in_turn(const struct batch *batches,
                         void (*call)(const struct batch *, tuttiHalves_t))
{
    const struct rank *rank = batches->rank;
    for (int turn = 0; turn < rank->ranks; turn++) {
        if (turn == rank->rank) {
            call(&batches[0], tuttiSend);
            call(&batches[1], tuttiSend);
            await_stream(batches);
        }
        rank_meet(rank);
    }
}

static void overlap_two_batches(struct rank *rank)
{
    for (tuttiRouteMode_t mode = 0; mode <= tuttiRouteThroughput; mode++) {
        tuttiRouterConfig_t config = small_config(rank, mode);
        tuttiRouter_t router = make_router(rank, &config);
        struct batch batches[2];
        for (int slot = 0; slot < 2; slot++)
            batch_open(
                &batches[slot], rank, router,
                (struct scenario){&config, .shape = {.slot = slot, .format = slot}, .seed = slot});
        send_in_turn(batches, batch_dispatch);
        batch_dispatch(&batches[1], tuttiReceive);
        batch_dispatch(&batches[0], tuttiReceive);
        await_stream(batches);
        send_in_turn(batches, batch_combine);
        for (int slot = 0; slot < 2; slot++) {
            batch_combine(&batches[slot], tuttiReceive);
            batch_check_all(&batches[slot]);
        }
        batch_close(&batches[0]);
        batch_close(&batches[1]);
        require_ok(tuttiRouterDestroy(router));
    }
}

TestOnBoth(halves_come_apart_with_two_batches_in_flight)
{
    run_on(memory, "0011", overlap_two_batches);
}

/* Nothing but the protocol keeps a rank from overwriting what a slower one still reads. Every third
 * batch is never combined. */
static void run_ahead(struct rank *rank)
{
    for (tuttiRouteMode_t mode = 0; mode <= tuttiRouteThroughput; mode++) {
        tuttiRouterConfig_t config = small_config(rank, mode);
        tuttiRouter_t router = make_router(rank, &config);
        struct batch batches[5];
        for (size_t i = 0; i < COUNT_OF(batches); i++)
            batch_open(&batches[i], rank, router,
                       (struct scenario){&config, .shape.format = i % 2, .seed = i});
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            batch_dispatch(&batches[i], tuttiSendAndReceive);
            if (i % 3 != 1)
                batch_combine(&batches[i], tuttiSendAndReceive);
        }
        for (size_t i = 0; i < COUNT_OF(batches); i++)
            batch_check(&batches[i], RECV_ROWS, i % 3 != 1 ? OUTPUT : RECV_WEIGHTS);
        for (size_t i = 0; i < COUNT_OF(batches); i++)
            batch_close(&batches[i]);
        require_ok(tuttiRouterDestroy(router));
    }
}

TestOnBoth(batches_follow_each_other_in_one_domain)
{
    run_on(memory, "000", run_ahead);
}

TestOnBoth(batches_follow_each_other_between_domains)
{
    run_on(memory, "0011", run_ahead);
}

#ifdef TUTTI_HAVE_CUDA

/* A collective runs between the halves, as another layer's would. */
static void replay_with_new_ids(struct rank *rank)
{
    for (tuttiRouteMode_t mode = 0; mode <= tuttiRouteThroughput; mode++) {
        tuttiRouterConfig_t config = small_config(rank, mode);
        tuttiRouter_t router = make_router(rank, &config);
        struct batch batch;
        size_t nodes;
        void *word = gpu_memory.allocate(4);
        batch_open(&batch, rank, router,
                   (struct scenario){&config, .shape.format = tuttiTokenFp8, .tokens = 8});
        DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        batch_dispatch(&batch, tuttiSend);
        require_ok(ncclBcast(word, 4, ncclInt8, 0, rank->comm, rank->stream));
        batch_dispatch(&batch, tuttiReceive);
        batch_combine(&batch, tuttiSendAndReceive);
        CUgraphExec replay = end_capture(rank->stream, &nodes);
        for (int round = 1; round <= 3; round++) {
            batch.scenario.seed = round;
            batch.scenario.pattern = round == 2 ? ONE_RANK : SCATTERED;
            batch_fill(&batch);
            DRIVER(cuGraphLaunch, replay, rank->stream);
            batch_check_all(&batch);
        }
        DRIVER(cuGraphExecDestroy, replay);
        gpu_memory.release(word);
        batch_close(&batch);
        require_ok(tuttiRouterDestroy(router));
    }
}

Test(gpu, routing_changes_on_every_replay)
{
    run_on(&gpu_memory, "001", replay_with_new_ids);
}

static void compare_memory(struct rank *rank)
{
    tuttiRouterConfig_t config = small_config(rank, tuttiRouteThroughput);
    config.hidden = 4096;
    config.maxTokens = 100;
    size_t device_bytes, host_bytes, before = gpu_free_bytes();
    require_ok(tuttiRouterMemory(rank->comm, &config, &device_bytes, &host_bytes));
    tuttiRouter_t router = make_router(rank, &config);
    size_t taken = before - gpu_free_bytes();
    require(taken == device_bytes, "it took %zu bytes, but said %zu", taken, device_bytes);
    require((host_bytes > 1 << 20) == (rank->job->hosts != NULL), "%zu host bytes", host_bytes);
    require_ok(tuttiRouterDestroy(router));
}

Test(gpu, the_memory_is_as_foretold)
{
    run_on(&gpu_memory, "0", compare_memory);
    skip_below_gpus(&gpu_memory, 3); /* a sharer's memory would count too */
    run_on(&gpu_memory, "00", compare_memory);
    run_on(&gpu_memory, "001", compare_memory);
}

static void route_one_batch(struct rank *rank)
{
    const tuttiRouterConfig_t *config = rank->job->argument;
    bool flat = config->mode == tuttiRouteThroughput;
    int mean_rows = rank->ranks * config->maxTokens * config->topk / config->experts;
    struct scenario scenario = {
        config,
        rank->job,
        {.format = tuttiTokenFp8,
         .layout = flat,
         .scaleLayout = tuttiScalesByColumn,
         .capacity = 2 * mean_rows * (flat ? config->experts / rank->ranks : 1),
         .alignment = 8},
        UNIFORM,
        .weighing = flat ? WEIGHTS_IN_DISPATCH : WEIGHTS_IN_COMBINE};
    tuttiRouter_t router = make_router(rank, config);
    run_batch(rank, router, scenario);
    require_ok(tuttiRouterDestroy(router));

    int gpus = 0, hosts = 0;
    for (struct token token = {rank->rank, 0}; token.index < config->maxTokens; token.index++) {
        gpus += count_destinations(&scenario, token, false);
        hosts += count_destinations(&scenario, token, true);
    }
    printf("rank %d reaches %d GPUs and %d hosts\n", rank->rank, gpus, hosts);
}

/* test_counts.py runs these too, and reads what they print. */
static void route_like_deepseek(tuttiRouteMode_t mode, int tokens, const char *hosts)
{
    tuttiRouterConfig_t config = {sizeof config, mode, 256, 8, 7168, .maxTokens = tokens};
    setenv("NCCL_NET", "Socket", 0);
    run_job(
        (struct job){&gpu_memory, 8, .hosts = hosts, .body = route_one_batch, .argument = &config});
}

Test(deepseek, latency)
{
    route_like_deepseek(tuttiRouteLatency, 128, NULL);
}

Test(deepseek, throughput)
{
    route_like_deepseek(tuttiRouteThroughput, 128, NULL);
}

Test(deepseek, throughput_on_2x4)
{
    route_like_deepseek(tuttiRouteThroughput, 32, "00001111");
}

#endif
