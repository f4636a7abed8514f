#ifndef GPUSIM_DRIVER_EVENT_H
#define GPUSIM_DRIVER_EVENT_H

#include "tests/gpusim/driver/operation.h"

struct event {
    struct object object;
    unsigned flags;
    struct operation *recorded; /* NULL before the first record */
    uint64_t capture_id;        /* of the capture that recorded it last, else 0 */
    struct list frontier;       /* handles of the nodes that it stands for in that capture */
};

extern const struct object_type event_type;

void event_set(struct event *event, struct operation *operation);

#endif
