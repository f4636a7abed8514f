#include "tests/gpusim/driver/user_object.h"

#include "tests/gpusim/driver/graph.h"

struct user_object {
    struct object object;
    CUhostFn destructor;
    void *argument;
    size_t program_references;
    size_t graph_references;
};

static const struct object_type user_type = {"user object", sizeof(struct user_object), NULL};

static void destroy_if_unused(struct user_object *user)
{
    if (user->program_references > 0 || user->graph_references > 0)
        return;
    struct operation *call = operation_create(NULL, work_call(user->destructor, user->argument));
    operation_submit(call);
    operation_release(call);
    object_destroy(user);
}

static void give_to_list(struct list *list, struct user_object *user)
{
    list_append(list, user);
    user->graph_references++;
}

void user_objects_copy(struct list *list, const struct list *source)
{
    LIST_FOR_EACH (struct user_object *, user, source)
        give_to_list(list, user);
}

void user_objects_release(struct list *list)
{
    LIST_FOR_EACH (struct user_object *, user, list) {
        user->graph_references--;
        destroy_if_unused(user);
    }
    list_clear(list);
}

CUresult cuUserObjectCreate(CUuserObject *handle, void *argument, CUhostFn destructor,
                            unsigned count, unsigned flags)
{
    ENTER();
    REQUIRE(handle && destructor && count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    struct user_object *user = object_create(&user_type, NULL, 0);
    user->destructor = destructor;
    user->argument = argument;
    user->program_references = count;
    *handle = user->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count)
{
    ENTER();
    REQUIRE(count > 0);
    struct user_object *user;
    FIND(user, &user_type, handle);
    user->program_references += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count)
{
    ENTER();
    struct user_object *user;
    FIND(user, &user_type, handle);
    REQUIRE(count > 0 && count <= user->program_references);
    user->program_references -= count;
    destroy_if_unused(user);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count,
                                 unsigned flags)
{
    ENTER();
    struct graph *graph;
    struct user_object *user;
    FIND(graph, &graph_type, graph_handle);
    FIND(user, &user_type, handle);
    REQUIRE(count > 0 && (flags & ~CU_GRAPH_USER_OBJECT_MOVE) == 0);
    if (flags) {
        REQUIRE(count <= user->program_references);
        user->program_references -= count;
    }
    while (count-- > 0)
        give_to_list(&graph->user_objects, user);
    return CUDA_SUCCESS;
}

CUresult cuGraphReleaseUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count)
{
    ENTER();
    struct graph *graph;
    struct user_object *user;
    FIND(graph, &graph_type, graph_handle);
    FIND(user, &user_type, handle);
    for (; count > 0; count--) {
        REQUIRE(list_has(&graph->user_objects, user));
        list_remove(&graph->user_objects, user);
        user->graph_references--;
    }
    destroy_if_unused(user);
    return CUDA_SUCCESS;
}
