#ifndef GPUSIM_DRIVER_CONTEXT_H
#define GPUSIM_DRIVER_CONTEXT_H

#include "tests/gpusim/driver/object.h"

enum { MAX_HARDWARE_QUEUES = 32, GREATEST_PRIORITY = -5 };

struct context {
    struct object object;
    unsigned long long id;
    int gpu;
    bool primary;
    struct list retains;   /* of a primary context, which is usable while it has any */
    struct object *newest; /* of the objects that it owns */
    struct list streams;
    size_t stack_bytes;
    struct engine_clock *finished; /* all of its work that has ended */
    struct hardware_queue {
        int streams;
        struct operation *last_waiting;
    } queues[MAX_HARDWARE_QUEUES];
};

/* Refuses the call if the thread has no usable context. */
CUresult context_current(struct context **context);
CUresult context_require(void);
struct context *context_lookup(CUcontext handle); /* NULL unless it is usable */
int context_current_gpu(void);                    /* or -1 */

#endif
