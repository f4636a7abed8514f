/* Instantiating and launching graphs. */
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/graph.h"
#include "tests/gpusim/driver/user_object.h"

#include <stdlib.h>

struct executable {
    struct object object;
    struct graph *graph; /* a private copy */
    struct operation *last_launch;
};

/* The last step of a launch, which keeps the graph's user objects alive until then. */
struct closing_work {
    struct work work;
    struct list user_objects;
};

static void dispose(void *object)
{
    struct executable *executable = object;
    object_destroy(executable->graph);
    operation_release(executable->last_launch);
}

static const struct object_type executable_type = {"executable graph", sizeof(struct executable),
                                                   dispose};

static struct graph *copy_graph(const struct graph *source)
{
    struct graph *graph = object_create_part(&graph_type, NULL);
    LIST_FOR_EACH (struct node *, node, &source->nodes)
        graph_add(graph, node->type, work_retain(node->work), node->event, NULL)->context =
            node->context;
    LIST_FOR_EACH (struct node *, node, &source->nodes) {
        struct node *copy = graph->nodes.items[node->index];
        LIST_FOR_EACH (CUgraphNode, handle, &node->dependencies) {
            struct node *earlier = graph->nodes.items[graph_node(source, handle)->index];
            list_append(&copy->dependencies, earlier->object.handle);
        }
    }
    user_objects_copy(&graph->user_objects, &source->user_objects);
    return graph;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph_handle,
                                     unsigned long long flags)
{
    ENTER();
    REQUIRE(handle);
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        call_stop("launching graphs from the device is not simulated");
    TRY(context_require());
    struct graph *graph;
    FIND(graph, &graph_type, graph_handle);
    if (graph->capturing)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the graph is still being captured");
    struct executable *executable = object_create(&executable_type, NULL, 0);
    executable->graph = copy_graph(graph);
    *handle = executable->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
    ENTER();
    struct executable *executable;
    FIND(executable, &executable_type, handle);
    object_destroy(executable);
    return CUDA_SUCCESS;
}

static CUresult check_nodes(const struct graph *graph)
{
    LIST_FOR_EACH (struct node *, node, &graph->nodes) {
        if (node->event && !object_lookup(&event_type, node->event))
            return REFUSE(CUDA_ERROR_INVALID_HANDLE, "the graph uses an event that was destroyed");
        if (node->context && !context_lookup(node->context))
            return REFUSE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the graph's context was destroyed");
    }
    return CUDA_SUCCESS;
}

static void run_nothing(const struct work *work, struct operation *operation)
{
    (void)work;
    (void)operation;
}

static void dispose_closing(struct work *work)
{
    user_objects_release(&((struct closing_work *)work)->user_objects);
}

static struct work *closing_work(const struct graph *graph)
{
    if (graph->user_objects.count == 0)
        return NULL;
    struct closing_work *closing =
        work_create(sizeof *closing, "the end of a graph", CU_GRAPH_NODE_TYPE_EMPTY, run_nothing);
    closing->work.dispose = dispose_closing;
    user_objects_copy(&closing->user_objects, &graph->user_objects);
    return &closing->work;
}

/* A wait sees the event as it was before the launch, or as a node before it records it. */
static void connect_events(const struct graph *graph, struct operation **steps)
{
    LIST_FOR_EACH (struct node *, node, &graph->nodes) {
        struct event *event = object_lookup(&event_type, node->event);
        if (node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
            operation_after(steps[node->index], event->recorded);
        else if (node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
            event_set(event, steps[node->index]);
    }
}

static void launch(struct executable *executable, struct stream *stream)
{
    const struct graph *graph = executable->graph;
    struct context *context = stream->object.context;
    /* Launches of one executable graph never overlap. */
    struct operation *opening = stream_enqueue(stream, NULL, executable->last_launch);
    struct operation **steps = allocate(graph->nodes.count * sizeof(void *));
    LIST_FOR_EACH (struct node *, node, &graph->nodes)
        steps[node->index] = operation_create(
            node->context ? context_lookup(node->context) : context, work_retain(node->work));
    struct operation *closing = operation_create(context, closing_work(graph));
    operation_after(closing, opening);

    connect_events(graph, steps);
    LIST_FOR_EACH (struct node *, node, &graph->nodes) {
        operation_after(steps[node->index], opening);
        operation_after(closing, steps[node->index]);
        LIST_FOR_EACH (CUgraphNode, handle, &node->dependencies)
            operation_after(steps[node->index], steps[graph_node(graph, handle)->index]);
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        operation_submit(steps[i]);
        operation_release(steps[i]);
    }
    free(steps);
    operation_assign(&stream->last, closing);
    operation_assign(&executable->last_launch, closing);
    operation_submit(closing);
    operation_release(closing);
}

static CUresult find_pair(CUgraphExec handle, CUstream stream_handle,
                          struct executable **executable, struct stream **stream)
{
    FIND(*executable, &executable_type, handle);
    TRY(stream_find_usable(stream_handle, stream));
    if ((*stream)->capture)
        return capture_spoil((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "a graph cannot be launched or uploaded into a capturing stream");
    return check_nodes((*executable)->graph);
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle)
{
    ENTER();
    struct executable *executable;
    struct stream *stream;
    TRY(find_pair(handle, stream_handle, &executable, &stream));
    launch(executable, stream);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream_handle)
{
    ENTER();
    struct executable *executable;
    struct stream *stream;
    TRY(find_pair(handle, stream_handle, &executable, &stream));
    operation_assign(&executable->last_launch,
                     stream_enqueue(stream, NULL, executable->last_launch));
    return CUDA_SUCCESS;
}
