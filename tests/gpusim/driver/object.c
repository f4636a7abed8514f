#include "tests/gpusim/driver/object.h"

#include "tests/gpusim/driver/context.h"

#include <search.h>
#include <stdlib.h>

/* Not an address on any machine, and far from the special handles of streams. */
#define FIRST_HANDLE ((uintptr_t)0x51 << 56)

static void *objects;
static uintptr_t next_handle = FIRST_HANDLE;

static int compare(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct object *)left)->handle;
    uintptr_t b = (uintptr_t)((const struct object *)right)->handle;
    return (a > b) - (a < b);
}

void *object_create_part(const struct object_type *type, struct context *context)
{
    struct object *object = allocate(type->size);
    *object = (struct object){.type = type, .handle = (void *)next_handle, .context = context};
    next_handle += 16;
    if (!tsearch(object, &objects, compare))
        gpusim_fatal("out of host memory");
    if (context) {
        object->next = context->newest;
        if (object->next)
            object->next->previous = object;
        context->newest = object;
    }
    world()->progress++;
    return object;
}

void *object_create(const struct object_type *type, struct context *context, uint64_t bytes)
{
    struct object *object = object_create_part(type, context);
    object->maker = call_maker();
    object->bytes = bytes;
    if (object->maker) {
        object->maker->live_objects++;
        object->maker->live_bytes += bytes;
    }
    return object;
}

void object_destroy(void *pointer)
{
    struct object *object = pointer;
    if (object->type->dispose)
        object->type->dispose(object);
    if (object->maker) {
        object->maker->live_objects--;
        object->maker->live_bytes -= object->bytes;
    }
    if (object->next)
        object->next->previous = object->previous;
    if (object->previous)
        object->previous->next = object->next;
    else if (object->context)
        object->context->newest = object->next;
    tdelete(object, &objects, compare);
    free(object);
}

void object_take_handle(void *pointer, void *handle)
{
    struct object *object = pointer;
    tdelete(object, &objects, compare);
    object->handle = handle;
    if (!tsearch(object, &objects, compare))
        gpusim_fatal("out of host memory");
}

void *object_lookup(const struct object_type *type, const void *handle)
{
    struct object key = {.handle = (void *)handle};
    struct object **found = tfind(&key, &objects, compare);
    return found && (*found)->type == type ? *found : NULL;
}

void object_refuse_handle(const struct object_type *type, const void *handle)
{
    bool issued = FIRST_HANDLE <= (uintptr_t)handle && (uintptr_t)handle < next_handle;
    call_refuse(CUDA_ERROR_INVALID_HANDLE, "%p is no %s%s", handle, type->name,
                issued ? ", or one that was destroyed" : "");
}
