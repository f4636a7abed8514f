#include "tests/gpusim/driver/capture.h"

#include "tests/gpusim/driver/graph.h"

#include <stdlib.h>

struct capture {
    uint64_t id;
    CUstreamCaptureMode mode;
    uint64_t thread;
    bool spoiled;
    struct graph *graph;
    struct stream *origin;
    struct list streams;
};

static struct list captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult capture_spoil(struct capture *capture, CUresult status, const char *reason)
{
    if (capture)
        capture->spoiled = true;
    return REFUSE(status, "%s", reason);
}

CUresult capture_check_thread(void)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    LIST_FOR_EACH (struct capture *, capture, &captures) {
        if (capture->thread == thread_serial() && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED)
            return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                 "not allowed while this thread captures a stream");
        if (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == thread_mode)
            return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                 "not allowed while another thread captures in global mode");
    }
    return CUDA_SUCCESS;
}

static struct capture *capture_before_legacy(const struct stream *stream)
{
    LIST_FOR_EACH (struct stream *, other, &stream->object.context->streams)
        if (stream->kind == STREAM_LEGACY && other->kind == STREAM_BLOCKING && other->capture)
            return other->capture;
    return NULL;
}

CUresult capture_check_stream(const struct stream *stream)
{
    if (stream->capture && stream->capture->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    struct capture *capture = capture_before_legacy(stream);
    return capture ? capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                   "uses the legacy stream while a blocking stream is captured")
                   : CUDA_SUCCESS;
}

CUresult capture_check_context(const struct context *context)
{
    LIST_FOR_EACH (struct stream *, stream, &context->streams)
        if (stream->capture)
            return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                 "a stream of this context is being captured");
    return CUDA_SUCCESS;
}

struct capture *capture_with_id(uint64_t id)
{
    LIST_FOR_EACH (struct capture *, capture, &captures)
        if (capture->id == id)
            return capture;
    return NULL;
}

void capture_add(struct stream *stream, CUgraphNodeType type, struct work *work, CUevent event)
{
    struct node *node =
        graph_add(stream->capture->graph, type, work, event, stream->object.context);
    node->dependencies = stream->frontier;
    stream->frontier = (struct list){0};
    list_append(&stream->frontier, node->object.handle);
}

void capture_record(const struct stream *stream, struct event *event)
{
    event->capture_id = stream->capture->id;
    list_clear(&event->frontier);
    list_merge(&event->frontier, &stream->frontier);
}

static void join(struct capture *capture, struct stream *stream)
{
    stream->capture = capture;
    list_append(&capture->streams, stream);
}

CUresult capture_wait(struct stream *stream, const struct event *event)
{
    struct capture *capture = capture_with_id(event->capture_id);
    if (!capture)
        return capture_spoil(stream->capture, CUDA_ERROR_CAPTURED_EVENT,
                             "the event was last recorded in a capture that has ended");
    if (stream->capture && stream->capture != capture)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                             "the event belongs to another capture");
    if (stream->kind == STREAM_LEGACY)
        return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                             "the legacy stream cannot join a capture");
    if (!stream->capture)
        join(capture, stream);
    list_merge(&stream->frontier, &event->frontier);
    return CUDA_SUCCESS;
}

/* Returns the graph. */
static struct graph *finish(struct capture *capture)
{
    struct graph *graph = capture->graph;
    graph->capturing = false;
    LIST_FOR_EACH (struct stream *, stream, &capture->streams) {
        stream->capture = NULL;
        list_clear(&stream->frontier);
    }
    list_clear(&capture->streams);
    list_remove(&captures, capture);
    free(capture);
    return graph;
}

void capture_forget_stream(struct stream *stream)
{
    if (stream->capture && stream->capture->origin == stream)
        object_destroy(finish(stream->capture));
    else if (stream->capture)
        list_remove(&stream->capture->streams, stream);
    list_clear(&stream->frontier);
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
    ENTER();
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    if (stream->kind == STREAM_LEGACY)
        return REFUSE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "the legacy stream cannot be captured");
    if (stream->capture)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");

    static uint64_t last_id;
    struct capture *capture = allocate(sizeof *capture);
    *capture = (struct capture){
        .id = ++last_id,
        .mode = mode,
        .thread = thread_serial(),
        .graph = object_create(&graph_type, NULL, 0),
        .origin = stream,
    };
    capture->graph->capturing = true;
    join(capture, stream);
    list_append(&captures, capture);
    return CUDA_SUCCESS;
}

/* A stream may rest on a node that the program added to the graph itself, which has no context. */
static bool has_rejoined(const struct capture *capture)
{
    graph_mark_ancestors(capture->graph, &capture->origin->frontier);
    LIST_FOR_EACH (struct stream *, stream, &capture->streams) {
        LIST_FOR_EACH (CUgraphNode, handle, &stream->frontier) {
            const struct node *node = graph_node(capture->graph, handle);
            if (!node->marked && node->context)
                return false;
        }
    }
    return true;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph_handle)
{
    ENTER();
    REQUIRE(graph_handle);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    struct capture *capture = stream->capture;
    if (!capture)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    if (capture->origin != stream)
        return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                             "the capture began in another stream");
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != thread_serial())
        return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                             "the capture began in another thread");

    CUresult status = CUDA_SUCCESS;
    if (capture->spoiled)
        status = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (!has_rejoined(capture))
        status = REFUSE(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream has not rejoined");
    struct graph *graph = finish(capture);
    *graph_handle = status == CUDA_SUCCESS ? graph->object.handle : NULL;
    if (status != CUDA_SUCCESS)
        object_destroy(graph);
    return status;
}

static CUresult get_info(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph, const CUgraphNode **frontier, size_t *count)
{
    REQUIRE(status);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    if (capture_before_legacy(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = stream->capture;
    *status = !capture           ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (!capture || capture->spoiled)
        return CUDA_SUCCESS;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph->object.handle;
    if (frontier)
        *frontier = (const CUgraphNode *)stream->frontier.items;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
    ENTER();
    return get_info(handle, status, NULL, NULL, NULL, NULL);
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    ENTER();
    return get_info(handle, status, id, NULL, NULL, NULL);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **frontier, size_t *count)
{
    ENTER();
    return get_info(handle, status, id, graph, frontier, count);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **frontier,
                                   const CUgraphEdgeData **edges, size_t *count)
{
    ENTER();
    static CUgraphEdgeData plain_edges[1 << 16];
    if (edges)
        *edges = plain_edges;
    return get_info(handle, status, id, graph, frontier, count);
}

static CUresult update_frontier(CUstream handle, const CUgraphNode *nodes, size_t count,
                                unsigned flags)
{
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    struct stream *stream;
    TRY(stream_find_usable(handle, &stream));
    if (!stream->capture)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    /* The nodes may be the very array that is being replaced. */
    struct list frontier = {0};
    TRY(graph_list_nodes(stream->capture->graph, nodes, count, &frontier));
    if (flags == CU_STREAM_ADD_CAPTURE_DEPENDENCIES)
        list_merge(&frontier, &stream->frontier);
    list_clear(&stream->frontier);
    stream->frontier = frontier;
    return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode *nodes, size_t count,
                                           unsigned flags)
{
    ENTER();
    return update_frontier(handle, nodes, count, flags);
}

/* Edge data can only let a node start sooner, which is never promised. */
CUresult cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode *nodes,
                                              const CUgraphEdgeData *edges, size_t count,
                                              unsigned flags)
{
    ENTER();
    (void)edges;
    return update_frontier(handle, nodes, count, flags);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER();
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode earlier = thread_mode;
    thread_mode = *mode;
    *mode = earlier;
    return CUDA_SUCCESS;
}
