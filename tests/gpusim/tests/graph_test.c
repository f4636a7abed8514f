/* Stream capture and graphs. */
#include "tests/gpusim/tests/harness.h"

#include <unistd.h>

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static CUstream capturing(CUstreamCaptureMode mode)
{
    CUstream stream = new_stream();
    OK(cuStreamBeginCapture(stream, mode));
    return stream;
}

static CUgraphExec finish(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

static void order(CUstream earlier, CUstream later)
{
    CUevent event = new_event();
    OK(cuEventRecord(event, earlier));
    OK(cuStreamWaitEvent(later, event, 0));
}

static CUstreamCaptureStatus status_of(CUstream stream)
{
    CUstreamCaptureStatus status;
    OK(cuStreamIsCapturing(stream, &status));
    return status;
}

static void count(void *counter)
{
    ++*(atomic_int *)counter;
}

SCENARIO(graph, captured_work_runs_only_when_replayed, .settings.engine.races = true)
{
    static atomic_int calls;
    CUfunction add = kernel("add");
    CUdeviceptr word = new_word(), copy = new_word();
    CUstream stream = capturing(GLOBAL);
    launch(add, stream, word, 2);
    OK(cuMemcpyDtoDAsync(copy, word, sizeof(uint32_t), stream));
    OK(cuLaunchHostFunc(stream, count, &calls));
    CUgraphExec executable = finish(stream);
    OK(cuGraphUpload(executable, stream));
    CHECK(read_word(word) == 0 && calls == 0);
    for (int i = 0; i < 3; i++)
        OK(cuGraphLaunch(executable, new_stream()));
    CHECK(read_word(copy) == 6 && calls == 3);
}

SCENARIO(graph, forked_branches_run_together_and_rejoin, .settings.engine.races = true)
{
    CUfunction await = kernel("await"), store = kernel("store"), add = kernel("add");
    CUdeviceptr flag = new_word(), sum = new_word();
    CUstream origin = capturing(GLOBAL), side = new_stream();
    order(origin, side);
    CHECK(status_of(side) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
    launch(await, origin, flag, 1);
    launch(store, side, flag, 1);
    launch(add, side, sum, 1);
    order(side, origin);
    launch(add, origin, sum, 1);
    OK(cuGraphLaunch(finish(origin), origin));
    CHECK(status_of(side) == CU_STREAM_CAPTURE_STATUS_NONE && read_word(sum) == 2);
}

SCENARIO(graph, external_events_order_work_outside_it, .settings.engine.races = true)
{
    CUfunction add = kernel("add");
    CUdeviceptr word = new_word();
    CUevent before = new_event(), after = new_event();
    CUstream stream = capturing(GLOBAL), first = new_stream(), last = new_stream();
    OK(cuStreamWaitEvent(stream, before, CU_EVENT_WAIT_EXTERNAL));
    launch(add, stream, word, 1);
    OK(cuEventRecordWithFlags(after, stream, CU_EVENT_RECORD_EXTERNAL));
    CUgraphExec executable = finish(stream);

    launch(add, first, word, 1);
    OK(cuEventRecord(before, first));
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamWaitEvent(last, after, 0));
    launch(add, last, word, 1);
    CHECK(read_word(word) == 3);
}

SCENARIO(graph, a_user_object_outlives_the_last_launch)
{
    static atomic_int destroyed;
    volatile uint32_t *gate = new_host_word();
    CUgraph graph;
    CUgraphExec executable;
    CUuserObject object;
    CUstream stream = capturing(GLOBAL);
    OK(cuStreamWaitValue32(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuUserObjectCreate(&object, &destroyed, count, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecDestroy(executable));
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    CHECK(destroyed == 0);
    *gate = 1;
    while (destroyed == 0)
        usleep(100);
}

STOPS(graph, replaying_freed_memory, "by the time it ran")
{
    CUdeviceptr word = new_word();
    CUstream stream = capturing(GLOBAL);
    OK(cuMemsetD32Async(word, 1, 1, stream));
    CUgraphExec executable = finish(stream);
    OK(cuMemFree(word));
    OK(cuGraphLaunch(executable, stream));
    cuCtxSynchronize();
}

STOPS(graph, a_cycle, "would close a cycle")
{
    CUgraph graph;
    CUgraphNode first, second;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddEmptyNode(&first, graph, NULL, 0));
    OK(cuGraphAddEmptyNode(&second, graph, &first, 1));
    cuGraphAddDependencies_v2(graph, &second, &first, NULL, 1);
}

STOPS(capture, querying_the_stream, "cuStreamQuery: the stream is being captured")
{
    cuStreamQuery(capturing(RELAXED));
}

STOPS(capture, waiting_for_the_context, "a stream of this context is being captured")
{
    capturing(RELAXED);
    cuCtxSynchronize();
}

STOPS(capture, waiting_for_a_captured_event, "CUDA_ERROR_CAPTURED_EVENT")
{
    CUevent event = new_event();
    OK(cuEventRecord(event, capturing(RELAXED)));
    cuEventSynchronize(event);
}

STOPS(capture, the_legacy_stream_beside_a_blocking_one, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT")
{
    CUdeviceptr word = new_word();
    OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, RELAXED));
    cuMemcpyHtoD(word, "abc", 4);
}

STOPS(capture, an_outside_event, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION")
{
    order(new_stream(), capturing(RELAXED));
}

STOPS(capture, merging_two, "CUDA_ERROR_STREAM_CAPTURE_MERGE")
{
    order(capturing(RELAXED), capturing(RELAXED));
}

STOPS(capture, a_fork_that_does_not_rejoin, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED")
{
    CUstream origin = capturing(RELAXED), side = new_stream();
    order(origin, side);
    OK(cuMemsetD32Async(new_word(), 0, 1, side));
    finish(origin);
}

SCENARIO(capture, a_fork_may_rest_on_a_node_that_was_added_directly)
{
    CUstream origin = capturing(RELAXED), side = new_stream();
    CUgraph graph;
    CUgraphNode node;
    order(origin, side);
    OK(cuStreamGetCaptureInfo_v3(side, &(CUstreamCaptureStatus){0}, NULL, &graph, NULL, NULL,
                                 NULL));
    OK(cuGraphAddEventRecordNode(&node, graph, NULL, 0, new_event()));
    OK(cuStreamUpdateCaptureDependencies_v2(side, &node, NULL, 1,
                                            CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    OK(cuGraphLaunch(finish(origin), origin));
}

STOPS(capture, ending_in_a_fork, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED")
{
    CUstream side = new_stream();
    order(capturing(RELAXED), side);
    finish(side);
}

struct attempt {
    CUstreamCaptureMode mode;
    CUresult status;
};

static void *try_allocating(void *argument)
{
    struct attempt *attempt = argument;
    CUdeviceptr address;
    use_device(0);
    OK(cuThreadExchangeStreamCaptureMode(&attempt->mode));
    attempt->status = cuMemAlloc(&address, 1);
    OK(cuThreadExchangeStreamCaptureMode(&attempt->mode));
    return NULL;
}

static bool may_allocate(CUstreamCaptureMode capture, CUstreamCaptureMode mode, bool same_thread)
{
    CUstream stream = capturing(capture);
    struct attempt attempt = {.mode = mode};
    pthread_t thread;
    if (same_thread)
        try_allocating(&attempt);
    else
        CHECK(!pthread_create(&thread, NULL, try_allocating, &attempt) &&
              !pthread_join(thread, NULL));
    bool allowed = attempt.status == CUDA_SUCCESS;
    CUgraph graph;
    GIVES(allowed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
          cuStreamEndCapture(stream, &graph));
    return allowed;
}

SCENARIO(capture, the_two_modes_decide_who_may_allocate, .settings.return_errors = true)
{
    for (CUstreamCaptureMode capture = GLOBAL; capture <= RELAXED; capture++) {
        for (CUstreamCaptureMode mode = GLOBAL; mode <= RELAXED; mode++) {
            CHECK(may_allocate(capture, mode, true) == (capture == RELAXED || mode == RELAXED));
            CHECK(may_allocate(capture, mode, false) == (capture != GLOBAL || mode != GLOBAL));
        }
    }
}

STOPS(capture, allocating, "cuMemAlloc: not allowed while this thread captures")
{
    capturing(LOCAL);
    new_word();
}
