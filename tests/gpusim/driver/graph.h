#ifndef GPUSIM_DRIVER_GRAPH_H
#define GPUSIM_DRIVER_GRAPH_H

#include "tests/gpusim/driver/operation.h"

struct node {
    struct object object;
    struct graph *graph;
    size_t index;
    CUgraphNodeType type;
    struct work *work;
    CUevent event;
    CUcontext context;        /* NULL for that of the stream that launches the graph */
    struct list dependencies; /* handles */
    bool marked;
};

struct graph {
    struct object object;
    bool capturing;
    struct list nodes;
    struct list user_objects; /* once for each reference */
};

extern const struct object_type graph_type;

/* Takes over the caller's reference to `work`. */
struct node *graph_add(struct graph *graph, CUgraphNodeType type, struct work *work, CUevent event,
                       const struct context *context);
struct node *graph_node(const struct graph *graph, CUgraphNode handle); /* or NULL */

/* Puts the handles into an empty list, refusing any that is not of this graph. */
CUresult graph_list_nodes(const struct graph *graph, const CUgraphNode *handles, size_t count,
                          struct list *list);

/* Marks just these nodes and those that they depend on. */
void graph_mark_ancestors(const struct graph *graph, const struct list *handles);

#endif
