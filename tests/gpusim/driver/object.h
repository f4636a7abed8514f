/* Everything that a program makes and must release. A handle is a number that is not reused, so
 * that a stale one is noticed. */
#ifndef GPUSIM_DRIVER_OBJECT_H
#define GPUSIM_DRIVER_OBJECT_H

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/list.h"

struct context;

struct object_type {
    const char *name;
    size_t size;
    void (*dispose)(void *object); /* may be NULL */
};

/* The first member of each kind of object. */
struct object {
    const struct object_type *type;
    void *handle;
    struct context *context; /* which destroys it when destroyed itself; may be NULL */
    struct function_record *maker;
    uint64_t bytes;
    struct object *previous, *next; /* among the objects of that context */
};

/* The program must release this one; until then it counts as a leak of `bytes`. */
void *object_create(const struct object_type *type, struct context *context, uint64_t bytes);

/* This one is part of another, which releases it. */
void *object_create_part(const struct object_type *type, struct context *context);

void object_destroy(void *object);
void object_take_handle(void *object, void *handle); /* of one that was destroyed */
void *object_lookup(const struct object_type *type, const void *handle); /* or NULL */
void object_refuse_handle(const struct object_type *type, const void *handle);

/* Sets `variable` to the object behind a handle, or refuses the call. */
#define FIND(variable, type, handle)                        \
    do {                                                    \
        (variable) = object_lookup(type, (void *)(handle)); \
        if (!(variable)) {                                  \
            object_refuse_handle(type, (void *)(handle));   \
            return CUDA_ERROR_INVALID_HANDLE;               \
        }                                                   \
    } while (0)

#endif
