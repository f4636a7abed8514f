/* Streams and graphs. */
#include "tests/support/trial.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <unistd.h>

/* Nothing but the library orders these calls. */
static void hop_between_streams(struct rank *rank)
{
    struct rank on[] = {*rank, *rank, *rank};
    on[1].stream = gpu_memory.create_stream();
    on[2].stream = NULL;
    struct trial trials[9];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = (struct trial){ncclInt32, ncclSum, i % 2 ? 50 : 5000, .seed = i};
        trial_prepare(&on[i % 3], &trials[i]);
    }
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trial_issue(&on[i % 3], &trials[i]);
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_check(&on[i % 3], &trials[i]);
        trial_release(&on[i % 3], &trials[i]);
    }
    gpu_memory.destroy_stream(on[1].stream);
}

Test(gpu, calls_may_change_streams)
{
    use_small_arena("2", "2K");
    run_job((struct job){&gpu_memory, .ranks = 3, .body = hop_between_streams});
}

/* Each stream is used often enough to become a habit, and the next may have its handle. */
static void discard_streams(struct rank *rank)
{
    enum { STREAMS = 3, CALLS = 4 };
    struct trial trials[STREAMS * CALLS];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = (struct trial){ncclInt32, ncclSum, 3000, .seed = i};
        trial_prepare(rank, &trials[i]);
    }
    struct rank on = *rank;
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        if (i % CALLS == 0)
            on.stream = gpu_memory.create_stream();
        trial_issue(&on, &trials[i]);
        if (i % CALLS == CALLS - 1)
            DRIVER(cuStreamDestroy, on.stream);
    }
    DRIVER(cuCtxSynchronize);
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trial_check(rank, &trials[i]);
        trial_release(rank, &trials[i]);
    }
}

Test(gpu, calls_may_outlive_their_streams)
{
    use_small_arena("2", "2K");
    run_job((struct job){&gpu_memory, .ranks = 2, .processes = true, .body = discard_streams});
}

/* The program's context goes once each kind of stream has become a habit. */
static void change_context(struct rank *rank)
{
    struct rank on[] = {*rank, *rank};
    on[1].stream = NULL;
    for (size_t i = 0; i < COUNT_OF(on); i++) {
        struct trial trial = {ncclInt32, ncclSum, 50, .seed = i};
        for (int call = 0; call < 3; call++)
            run_trials(&on[i], &trial, 1);
        CUcontext context;
        trial_prepare(&on[i], &trial);
        DRIVER(cuCtxPopCurrent, &context);
        trial_issue(&on[i], &trial);
        DRIVER(cuCtxPushCurrent, context);
        trial_check(&on[i], &trial);
        trial_release(&on[i], &trial);
    }
}

Test(gpu, calls_may_come_without_a_context)
{
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .body = change_context});
}

/* With no call on its peer, a kernel that did start would never end. */
static void bring_foreign_stream(struct rank *rank)
{
    if (rank->rank > 0)
        return;
    CUcontext other;
    void *data = gpu_memory.allocate(8);
    DRIVER(cuDevicePrimaryCtxRetain, &other, 1);
    DRIVER(cuCtxPushCurrent, other);
    CUstream stream = gpu_memory.create_stream();
    DRIVER(cuCtxPopCurrent, &other);
    for (int call = 0; call < 4; call++)
        require_result(ncclBcast(data, 8, ncclInt8, 1, rank->comm, stream), ncclUnhandledCudaError,
                       "is on the communicator's GPU");
    DRIVER(cuStreamSynchronize, stream);
    gpu_memory.destroy_stream(stream);
    DRIVER(cuDevicePrimaryCtxRelease, 1);
    gpu_memory.release(data);
}

/* The simulator must return its errors. */
Test(refused, a_stream_of_another_gpu_gets_no_kernel)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .body = bring_foreign_stream});
}

/* Eager calls on another stream run between the replays, with nothing but the library to order
 * them. */
static void replay_graph(struct rank *rank)
{
    struct rank eager = *rank;
    eager.stream = gpu_memory.create_stream();
    struct trial trials[] = {{ncclFloat32, PREMUL_SUM, 40, .scalar_on_device = true},
                             {ncclInt8, .count = 9000, .kind = ALLTOALL},
                             {ncclFloat16, ncclSum, .count = 7000}};
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trial_prepare(rank, &trials[i]);

    CUgraph graph;
    CUgraphExec replay;
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    trial_issue(rank, &trials[0]);
    trial_issue(rank, &trials[1]);
    DRIVER(cuStreamEndCapture, rank->stream, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &replay, graph, 0);

    for (uint64_t round = 1; round <= 3; round++) {
        for (size_t i = 0; i < COUNT_OF(trials); i++) {
            trials[i].seed = round;
            trial_fill(rank, &trials[i]);
        }
        trial_issue(&eager, &trials[2]);
        DRIVER(cuGraphLaunch, replay, rank->stream);
        trial_issue(&eager, &trials[2]);
        for (size_t i = 0; i < COUNT_OF(trials); i++)
            trial_check(i == 2 ? &eager : rank, &trials[i]);
    }
    DRIVER(cuGraphExecDestroy, replay);
    DRIVER(cuGraphDestroy, graph);
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trial_release(rank, &trials[i]);
    gpu_memory.destroy_stream(eager.stream);
}

Test(gpu, graphs_replay_among_eager_calls)
{
    use_small_arena("2", "2K");
    run_job((struct job){&gpu_memory, .ranks = 3, .processes = true, .body = replay_graph});
}

/* Each stream still has an upload of its input ahead of it, and is alone waited for afterwards. */
static void group_across_streams(struct rank *rank)
{
    enum { STREAMS = 3, COUNT = 3000 };
    struct rank on[STREAMS] = {*rank, *rank, *rank};
    struct trial trials[STREAMS], sources[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        on[i].stream = gpu_memory.create_stream();
        sources[i] = (struct trial){ncclInt32, .count = COUNT, .seed = i};
        trials[i] = (struct trial){ncclInt32, .count = COUNT, .seed = 99};
        trial_prepare(&on[i], &sources[i]);
        trial_prepare(&on[i], &trials[i]);
        trials[i].seed = i;
    }
    require_ok(ncclGroupStart());
    for (int i = 0; i < STREAMS; i++) {
        CUdeviceptr base;
        size_t bytes;
        DRIVER(cuMemGetAddressRange, &base, &bytes, (CUdeviceptr)sources[i].send_block);
        DRIVER(cuMemcpyDtoDAsync, (CUdeviceptr)trials[i].send_block, base, bytes, on[i].stream);
        trial_issue(&on[i], &trials[i]);
    }
    require_ok(ncclGroupEnd());
    for (int i = STREAMS - 1; i >= 0; i--)
        trial_check(&on[i], &trials[i]);
    for (int i = 0; i < STREAMS; i++) {
        trial_release(&on[i], &trials[i]);
        trial_release(&on[i], &sources[i]);
        gpu_memory.destroy_stream(on[i].stream);
    }
}

Test(gpu, a_group_joins_its_streams)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .body = group_across_streams});
}

static void capture_half_a_group(struct rank *rank)
{
    CUgraph graph;
    void *data = gpu_memory.allocate(8), *other = gpu_memory.create_stream();
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    require_ok(ncclGroupStart());
    require_ok(ncclBcast(data, 1, ncclInt8, 0, rank->comm, rank->stream));
    require_ok(ncclBcast(data, 1, ncclInt8, 0, rank->comm, other));
    require_result(ncclGroupEnd(), ncclInvalidUsage, "not all in the same graph capture");
    DRIVER(cuStreamEndCapture, rank->stream, &graph);
    DRIVER(cuGraphDestroy, graph);
    gpu_memory.destroy_stream(other);
    gpu_memory.release(data);
    run_trials(rank, &(struct trial){ncclInt32, .count = 3}, 1);
}

Test(gpu, a_group_is_captured_whole_or_not_at_all)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .body = capture_half_a_group});
}

/* Calls 0 and 2 are on two branches of one graph, and call 1, between them, in another graph. */
static void interleave_captures(struct rank *rank)
{
    struct rank on[] = {*rank, *rank, *rank};
    struct trial trials[3];
    for (int i = 0; i < 3; i++) {
        on[i].stream = gpu_memory.create_stream();
        trials[i] = (struct trial){ncclInt32, .count = 3000, .seed = i};
        trial_prepare(&on[i], &trials[i]);
    }
    for (int i = 0; i < 2; i++)
        DRIVER(cuStreamBeginCapture, on[i].stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    join_streams(on[2].stream, on[0].stream);
    for (int i = 0; i < 3; i++)
        trial_issue(&on[i], &trials[i]);
    join_streams(on[0].stream, on[2].stream);

    size_t nodes[2];
    CUgraphExec replays[] = {end_capture(on[0].stream, nodes),
                             end_capture(on[1].stream, nodes + 1)};
    require((nodes[0] == 2 && nodes[1] == 1) == (getenv("NCCL_GRAPH_MIXING_SUPPORT") != NULL),
            "the graphs have %zu and %zu nodes", nodes[0], nodes[1]);
    for (int i = 0; i < 2; i++) {
        DRIVER(cuGraphLaunch, replays[i], rank->stream);
        DRIVER(cuGraphExecDestroy, replays[i]);
    }
    for (int i = 0; i < 3; i++) {
        trial_check(rank, &trials[i]);
        trial_release(rank, &trials[i]);
        gpu_memory.destroy_stream(on[i].stream);
    }
}

Test(gpu, graphs_may_be_captured_in_turns_and_without_event_nodes)
{
    struct job job = {&gpu_memory, .ranks = 2, .processes = true, .body = interleave_captures};
    run_job(job);
    setenv("NCCL_GRAPH_MIXING_SUPPORT", "0", 1);
    run_job(job);
}

static void note_late(void *is_gone)
{
    usleep(200000);
    *(atomic_bool *)is_gone = true;
}

static CUgraph capture_one_call(const struct rank *rank, void *data, atomic_bool *is_gone)
{
    CUgraph graph;
    CUuserObject object;
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    DRIVER(cuStreamGetCaptureInfo_v3, rank->stream, &(CUstreamCaptureStatus){0}, NULL, &graph, NULL,
           NULL, NULL);
    DRIVER(cuUserObjectCreate, &object, is_gone, note_late, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    DRIVER(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    require_ok(ncclBcast(data, 1, ncclInt8, 0, rank->comm, rank->stream));
    DRIVER(cuStreamEndCapture, rank->stream, &graph);
    return graph;
}

/* PyTorch frees what its graphs' destructors use as soon as the communicator has ended. Rank 1
 * keeps its graph, which must not hang it. */
static void end_with_a_graph(struct rank *rank)
{
    static atomic_bool is_gone;
    void *data = gpu_memory.allocate(8);
    CUgraph graph = capture_one_call(rank, data, &is_gone);
    if (rank->rank == 0)
        DRIVER(cuGraphDestroy, graph);
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    require(is_gone == (rank->rank == 0), "the communicator ended before the graph's destructor");
    if (rank->rank == 1)
        DRIVER(cuGraphDestroy, graph);
    gpu_memory.release(data);
}

Test(gpu, a_communicator_outlasts_graphs_that_are_going)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .processes = true, .body = end_with_a_graph});
}

/* Rank 1 calls only once rank 0 has seen its event, which an event at the end would never allow. */
static void await_launch(struct rank *rank)
{
    ncclCollConfig_t config = NCCL_COLLCONFIG_INITIALIZER;
    struct trial trial = {ncclInt32, .count = 3, .config = &config};
    CUevent start;
    float milliseconds;
    trial_prepare(rank, &trial);
    DRIVER(cuEventCreate, &start, CU_EVENT_DEFAULT);
    DRIVER(cuEventCreate, &config.launchCompletionEvent, CU_EVENT_DEFAULT);
    DRIVER(cuEventRecord, start, rank->stream);
    if (rank->rank == 1)
        rank_meet(rank);
    trial_issue(rank, &trial);
    DRIVER(cuEventSynchronize, config.launchCompletionEvent);
    /* This fails for an event that was never recorded. */
    DRIVER(cuEventElapsedTime, &milliseconds, start, config.launchCompletionEvent);
    if (rank->rank == 0)
        rank_meet(rank);
    trial_check(rank, &trial);
    trial_release(rank, &trial);
    DRIVER(cuEventDestroy, start);
    DRIVER(cuEventDestroy, config.launchCompletionEvent);
}

Test(gpu, a_call_can_announce_its_launch)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .body = await_launch});
}

/* Rank 1 never calls, and the second communicator's kernel is queued ahead of the first one's. */
static void abort_two_at_once(struct rank *rank)
{
    ncclComm_t second;
    void *data = gpu_memory.allocate(8), *handle;
    require_ok(ncclCommSplit(rank->comm, 0, 0, &second, NULL));
    require_ok(ncclCommRegister(second, data, 8, &handle));
    if (rank->rank == 0) {
        require_ok(ncclRecv(data, 8, ncclInt8, 1, second, rank->stream));
        require_ok(ncclBcast(data, 8, ncclInt8, 1, rank->comm, rank->stream));
    }
    require_ok(ncclCommDeregister(second, handle));
    require_ok(ncclGroupStart());
    require_ok(ncclCommAbort(rank->comm));
    require_ok(ncclCommAbort(second));
    require_ok(ncclGroupEnd());
    rank->comm = NULL;
    gpu_memory.release(data);
}

Test(gpu, abort_of_several_in_a_group)
{
    run_job((struct job){&gpu_memory, .ranks = 2, .body = abort_two_at_once});
}

/* Rank 0 passes on what rank 1 never sends. The wait that is aborted is its group's second queue.
 */
static void abort_before_passing_on(struct rank *rank)
{
    int32_t value = 10 + rank->rank, *data = gpu_memory.allocate(2 * sizeof value);
    gpu_memory.write(data, &value, sizeof value, rank->stream);
    gpu_memory.write(data + 1, &value, sizeof value, rank->stream);
    if (rank->rank == 0) {
        require_ok(ncclGroupStart());
        require_ok(ncclSend(data + 1, 1, ncclInt32, 1, rank->comm, rank->stream));
        require_ok(ncclRecv(data, 1, ncclInt32, 1, rank->comm, rank->stream));
        require_ok(ncclGroupEnd());
        require_ok(ncclSend(data, 1, ncclInt32, 2, rank->comm, rank->stream));
    } else if (rank->rank == 2) {
        require_ok(ncclRecv(data, 1, ncclInt32, 0, rank->comm, rank->stream));
    }
    rank_meet(rank);
    if (rank->rank == 0)
        require_ok(ncclCommAbort(rank->comm));
    gpu_memory.read(&value, data, sizeof value, rank->stream);
    require(value == 10 + rank->rank, "element 0 is %d on rank %d", value, rank->rank);
    if (rank->rank > 0)
        require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
    gpu_memory.release(data);
}

Test(gpu, messages_stop_after_an_abort)
{
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 3, .body = abort_before_passing_on});
}
