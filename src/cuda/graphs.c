#include "src/cuda/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

struct graphs {
    atomic_uint references; /* one for each graph, and one until it is closed */
};

static void drop(void *argument)
{
    struct graphs *graphs = argument;
    if (--graphs->references == 0)
        free(graphs);
}

enum status graphs_open(struct graphs **graphs)
{
    *graphs = malloc(sizeof **graphs);
    if (!*graphs)
        return fail_out_of_memory();
    atomic_init(&(*graphs)->references, 1);
    return STATUS_OK;
}

enum status graphs_add(struct graphs *graphs, CUgraph graph)
{
    CUuserObject object;
    TRY(CUDA(cuUserObjectCreate, &object, graphs, drop, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    graphs->references++;
    enum status status = CUDA(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != STATUS_OK)
        driver.cuUserObjectRelease(object, 1);
    return status;
}

bool graphs_exist(const struct graphs *graphs)
{
    return graphs->references > 1;
}

void graphs_close(struct graphs *graphs)
{
    drop(graphs);
}
