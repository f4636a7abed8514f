/* Routers that have run for long, and graphs that outlive them. */
#include "tests/experts/ageing.h"
#include "tests/experts/batch.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>

static const tuttiRouterConfig_t config = {sizeof config, .experts = 6,   .topk = 2,
                                           .hidden = 128, .maxTokens = 4, .maxBlocks = 1};

static void run_on_two_hosts(const struct memory *memory, void (*body)(struct rank *))
{
    setenv("NCCL_MAX_CTAS", "1", 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", "4K", 1);
    run_job((struct job){memory, 3, .hosts = "001", .body = body});
}

/* A batch has four steps, so those pass 2^31 and 2^32 sooner. */
static void cross_wraps(struct rank *rank)
{
    static const int powers[] = {16, 24, 29, 30, 31, 32};
    tuttiRouter_t router = make_router(rank, &config);
    for (size_t i = 0; i < COUNT_OF(powers); i++) {
        rank_meet(rank);
        set_batches_done(rank, (UINT64_C(1) << powers[i]) - 2);
        rank_meet(rank);
        for (uint64_t seed = 3 * i; seed < 3 * i + 3; seed++)
            run_batch(rank, router, (struct scenario){&config, .pattern = UNIFORM, .seed = seed});
    }
    require_ok(tuttiRouterDestroy(router));
}

TestOnBoth(batches_cross_their_wraps)
{
    run_on_two_hosts(memory, cross_wraps);
}

#ifdef TUTTI_HAVE_CUDA
/* Rank 0 ends its router first, and the others their communicator. */
static void replay_after_the_end(struct rank *rank)
{
    struct batch batch;
    tuttiRouter_t router = make_router(rank, &config);
    batch_open(&batch, rank, router, (struct scenario){&config, .pattern = UNIFORM});
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    batch_dispatch(&batch, tuttiSendAndReceive);
    batch_combine(&batch, tuttiSendAndReceive);
    CUgraphExec replay = end_capture(rank->stream, &(size_t){0});
    rank_meet(rank);

    require_ok(tuttiRouterDestroy(rank->rank == 0 ? router : NULL));
    require_ok(ncclCommAbort(rank->comm));
    require_ok(tuttiRouterDestroy(rank->rank == 0 ? NULL : router));
    rank->comm = NULL;
    DRIVER(cuGraphLaunch, replay, rank->stream);
    DRIVER(cuStreamSynchronize, rank->stream);
    DRIVER(cuGraphExecDestroy, replay);
    batch_close(&batch);
}

Test(gpu, a_graph_may_outlive_its_router)
{
    run_on_two_hosts(&gpu_memory, replay_after_the_end);
}
#endif
