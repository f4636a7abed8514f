/* Building graphs. replay.c instantiates and launches them. */
#include "tests/gpusim/driver/graph.h"

#include "tests/gpusim/driver/event.h"
#include "tests/gpusim/driver/user_object.h"

static void dispose_node(void *object)
{
    struct node *node = object;
    work_release(node->work);
    list_clear(&node->dependencies);
}

static void dispose_graph(void *object)
{
    struct graph *graph = object;
    LIST_FOR_EACH (struct node *, node, &graph->nodes)
        object_destroy(node);
    list_clear(&graph->nodes);
    user_objects_release(&graph->user_objects);
}

static const struct object_type node_type = {"graph node", sizeof(struct node), dispose_node};
const struct object_type graph_type = {"graph", sizeof(struct graph), dispose_graph};

struct node *graph_add(struct graph *graph, CUgraphNodeType type, struct work *work, CUevent event,
                       const struct context *context)
{
    struct node *node = object_create_part(&node_type, NULL);
    node->graph = graph;
    node->index = graph->nodes.count;
    node->type = type;
    node->work = work;
    node->event = event;
    node->context = context ? context->object.handle : NULL;
    list_append(&graph->nodes, node);
    return node;
}

struct node *graph_node(const struct graph *graph, CUgraphNode handle)
{
    struct node *node = object_lookup(&node_type, handle);
    return node && node->graph == graph ? node : NULL;
}

CUresult graph_list_nodes(const struct graph *graph, const CUgraphNode *handles, size_t count,
                          struct list *list)
{
    REQUIRE(handles || count == 0);
    for (size_t i = 0; i < count; i++)
        if (!graph_node(graph, handles[i]))
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "a dependency is no node of this graph");
    list_merge(list, &(struct list){.items = (void **)handles, .count = count});
    return CUDA_SUCCESS;
}

void graph_mark_ancestors(const struct graph *graph, const struct list *handles)
{
    LIST_FOR_EACH (struct node *, node, &graph->nodes)
        node->marked = false;
    struct list pending = {0};
    list_merge(&pending, handles);
    while (pending.count > 0) {
        struct node *node = graph_node(graph, pending.items[--pending.count]);
        if (!node->marked)
            list_merge(&pending, &node->dependencies);
        node->marked = true;
    }
    list_clear(&pending);
}

CUresult cuGraphCreate(CUgraph *handle, unsigned flags)
{
    ENTER();
    REQUIRE(handle && flags == 0);
    struct graph *graph = object_create(&graph_type, NULL, 0);
    *handle = graph->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle)
{
    ENTER();
    struct graph *graph;
    FIND(graph, &graph_type, handle);
    if (graph->capturing)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the graph is still being captured");
    object_destroy(graph);
    return CUDA_SUCCESS;
}

static CUresult add_node(CUgraph handle, const CUgraphNode *dependencies, size_t count,
                         CUgraphNodeType type, CUevent event_handle, CUgraphNode *node_handle)
{
    REQUIRE(node_handle);
    struct graph *graph;
    struct event *event;
    FIND(graph, &graph_type, handle);
    if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD || type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        FIND(event, &event_type, event_handle);
    struct list list = {0};
    TRY(graph_list_nodes(graph, dependencies, count, &list));
    struct node *node = graph_add(graph, type, NULL, event_handle, NULL);
    node->dependencies = list;
    *node_handle = node->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count)
{
    ENTER();
    return add_node(graph, dependencies, count, CU_GRAPH_NODE_TYPE_EMPTY, NULL, node);
}

CUresult cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph,
                                   const CUgraphNode *dependencies, size_t count, CUevent event)
{
    ENTER();
    return add_node(graph, dependencies, count, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event, node);
}

CUresult cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, CUevent event)
{
    ENTER();
    return add_node(graph, dependencies, count, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event, node);
}

CUresult cuGraphAddHostNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, const CUDA_HOST_NODE_PARAMS *parameters)
{
    ENTER();
    REQUIRE(parameters && parameters->fn);
    TRY(add_node(graph, dependencies, count, CU_GRAPH_NODE_TYPE_HOST, NULL, handle));
    struct node *node = object_lookup(&node_type, *handle);
    node->work = work_call(parameters->fn, parameters->userData);
    return CUDA_SUCCESS;
}

static CUresult add_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                          size_t count)
{
    struct graph *graph;
    FIND(graph, &graph_type, handle);
    REQUIRE((from && to) || count == 0);
    for (size_t i = 0; i < count; i++) {
        struct node *earlier = graph_node(graph, from[i]), *later = graph_node(graph, to[i]);
        if (!earlier || !later || list_has(&later->dependencies, from[i]))
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "an edge exists already, or leaves the graph");
        graph_mark_ancestors(graph, &earlier->dependencies);
        if (later == earlier || later->marked)
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "an edge would close a cycle");
        list_append(&later->dependencies, from[i]);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count)
{
    ENTER();
    return add_edges(graph, from, to, count);
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count)
{
    ENTER();
    (void)edges;
    return add_edges(graph, from, to, count);
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    ENTER();
    REQUIRE(count);
    struct graph *graph;
    FIND(graph, &graph_type, handle);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? ((struct object *)graph->nodes.items[i])->handle : NULL;
    if (!nodes || *count > graph->nodes.count)
        *count = graph->nodes.count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    ENTER();
    REQUIRE(type);
    struct node *node;
    FIND(node, &node_type, handle);
    *type = node->type;
    return CUDA_SUCCESS;
}
