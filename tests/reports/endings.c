/* Abort and destroy, with kernels in each other's way, peers gone and graphs alive. The simulator
 * stops a kernel that touches freed memory, and finds what is never freed. */
#include "tests/reports/support.h"

#include <unistd.h>

enum { PROMPT_MS = 1000, EVENTUALLY_MS = 60000 };

static void run_pair(const char *hosts, void (*body)(struct rank *), const void *argument)
{
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .processes = true, .hosts = hosts, .body = body,
                         .argument = argument});
}

static void end_promptly(ncclResult_t (*end)(ncclComm_t), struct rank *rank)
{
    int64_t began_ms = now_ms();
    require_ok(end(rank->comm));
    int64_t took_ms = now_ms() - began_ms;
    require(took_ms < PROMPT_MS, "it took %d ms", (int)took_ms);
    rank->comm = NULL;
}

static const char *arena_of(const struct rank *rank)
{
    return rank->comm->comm->mapping.arenas[rank->comm->comm->mapping.rank];
}

static void await_release(const char *arena)
{
    for (int64_t until_ms = now_ms() + EVENTUALLY_MS; is_allocated(arena); usleep(1000))
        require(now_ms() < until_ms, "the arena was never freed");
}

/* ---- Kernels in the way ---- */

static void *abort_both(void *argument)
{
    struct rank *const *order = argument;
    end_promptly(ncclCommAbort, order[0]);
    end_promptly(ncclCommAbort, order[1]);
    return NULL;
}

/* Rank 1 never sends. One stream holds a receive of each communicator, and its thread waits. */
static void abort_from_a_watchdog(struct rank *rank)
{
    const bool *reversed = rank->job->argument;
    struct rank twin = twin_of(rank);
    if (rank->rank == 0) {
        struct rank *order[] = {*reversed ? &twin : rank, *reversed ? rank : &twin};
        const char *arenas[] = {arena_of(rank), arena_of(&twin)};
        void *data = gpu_memory.allocate(1);
        pthread_t watchdog;
        require_ok(ncclRecv(data, 1, ncclInt8, 1, rank->comm, rank->stream));
        require_ok(ncclRecv(data, 1, ncclInt8, 1, twin.comm, rank->stream));
        require(pthread_create(&watchdog, NULL, abort_both, (void *)order) == 0, "no thread");
        DRIVER(cuStreamSynchronize, rank->stream);
        pthread_join(watchdog, NULL);
        await_release(arenas[0]);
        await_release(arenas[1]);
        gpu_memory.release(data);
    }
    rank_meet(rank);
    require_ok(ncclCommDestroy(twin.comm));
}

Test(gpu, one_rank_aborts_in_any_order)
{
    run_pair(NULL, abort_from_a_watchdog, &(bool){false});
    run_pair("01", abort_from_a_watchdog, &(bool){true});
}

/* Freeing the broken communicator's memory would wait for the other's kernel. */
static void destroy_after_a_failure(struct rank *rank)
{
    struct rank broken = twin_of(rank);
    struct trial message = {ncclInt32, .count = 9, .kind = MESSAGE, .root = 1, .peer = 0};
    trial_prepare(rank, &message);
    if (rank->rank == 0) {
        ncclResult_t error;
        require_ok(ncclRecv(message.recv_block, 1, ncclInt8, 1, broken.comm, rank->stream));
        DRIVER(cuStreamSynchronize, rank->stream);
        require_ok(ncclCommGetAsyncError(broken.comm, &error));
        require(error == ncclRemoteError, "the error is %d", error);
        trial_fill(rank, &message);
        trial_issue(rank, &message);
        end_promptly(ncclCommDestroy, &broken);
    } else {
        require_ok(ncclCommDestroy(broken.comm));
    }
    rank_meet(rank);
    if (rank->rank == 1)
        trial_issue(rank, &message);
    trial_check(rank, &message);
    trial_release(rank, &message);
}

Test(gpu, destroy_returns_at_once_after_a_failure)
{
    run_pair("01", destroy_after_a_failure, NULL);
}

/* The message is too long to leave unasked, and its receiver is later than an abort would wait. */
static void destroy_while_sending(struct rank *rank)
{
    struct trial message = {ncclInt32, .count = 3000, .kind = MESSAGE, .root = 0, .peer = 1};
    trial_prepare(rank, &message);
    if (rank->rank == 1)
        usleep(700 * 1000);
    trial_issue(rank, &message);
    require_ok(ncclCommDestroy(rank->comm));
    DRIVER(cuStreamQuery, rank->stream);

    require_ok(ncclGetUniqueId(&rank->id)); /* the check asks a communicator about its paths */
    require_ok(ncclCommInitRank(&rank->comm, 1, rank->id, 0));
    trial_check(rank, &message);
    trial_release(rank, &message);
}

Test(gpu, destroy_first_drains_its_sends)
{
    run_pair("01", destroy_while_sending, NULL);
}

/* ---- Graphs ---- */

static CUgraphExec capture_a_sum(const struct rank *rank, int *data)
{
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    require_ok(ncclAllReduce(data, data, 1, ncclInt32, ncclSum, rank->comm, rank->stream));
    return end_capture(rank->stream, &(size_t){0});
}

/* Rank 1's process has gone by then, and its arena lives on in rank 0's mapping alone. */
static void replay_after_the_end(struct rank *rank)
{
    if (rank->rank == 1) {
        rank_meet(rank);
        _exit(0);
    }
    int *data = gpu_memory.allocate(sizeof *data);
    const char *arena = arena_of(rank);
    CUgraphExec replay = capture_a_sum(rank, data);
    rank_meet(rank);
    if (rank->job->argument)
        end_promptly(ncclCommAbort, rank);
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    for (int i = 0; i < 2; i++)
        DRIVER(cuGraphLaunch, replay, rank->stream);
    DRIVER(cuStreamSynchronize, rank->stream);
    DRIVER(cuGraphExecDestroy, replay);
    await_release(arena);
    require(strstr(ncclGetLastError(NULL), "has been replayed after rank 0's communicator"),
            "the last error is \"%s\"", ncclGetLastError(NULL));
    gpu_memory.release(data);
}

Test(untidy, a_graph_holds_what_it_needs_and_its_replay_ends)
{
    capture_log("WARN");
    run_pair(NULL, replay_after_the_end, NULL);
    run_pair("01", replay_after_the_end, "aborts");
    cr_assert_eq(times_logged("ended before a CUDA graph"), 2, "%s", log_so_far());
    cr_assert_eq(times_logged("has been replayed after"), 2, "%s", log_so_far());
}

/* Rank 0 exits with its graph. Rank 1 destroys it only after it has reset its GPU, so that the
 * simulator would stop any use of what the communicator had. */
static void leave_untidily(struct rank *rank)
{
    CUgraphExec replay = capture_a_sum(rank, gpu_memory.allocate(sizeof(int)));
    end_promptly(ncclCommAbort, rank);
    if (rank->rank == 1) {
        DRIVER(cuDevicePrimaryCtxReset, rank->device);
        DRIVER(cuGraphExecDestroy, replay);
    }
    exit(0);
}

Test(untidy, a_process_may_exit_or_reset_its_gpu_before_all_is_freed)
{
    run_pair(NULL, leave_untidily, NULL);
}
