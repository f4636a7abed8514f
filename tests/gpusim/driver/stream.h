#ifndef GPUSIM_DRIVER_STREAM_H
#define GPUSIM_DRIVER_STREAM_H

#include "tests/gpusim/driver/operation.h"

enum stream_kind { STREAM_LEGACY, STREAM_BLOCKING, STREAM_NON_BLOCKING };

struct stream {
    struct object object;
    enum stream_kind kind;
    uintptr_t id;
    uint64_t thread; /* the owner of a per-thread stream, else 0 */
    int priority;
    struct hardware_queue *queue; /* chosen at first use */
    struct operation *last;
    struct operation *left_over; /* for the legacy stream: the work of destroyed blocking streams */
    struct capture *capture;
    struct list frontier; /* handles of the nodes that the next captured node follows */
};

/* Knows the special handles too. */
CUresult stream_find(CUstream handle, struct stream **stream);

/* Also refuses a stream that a capture has made unusable. */
CUresult stream_find_usable(CUstream handle, struct stream **stream);

/* Enqueues or captures the work, taking over the caller's reference. */
void stream_add(struct stream *stream, struct work *work);

/* Enqueues, also after `earlier`, which may be NULL. The stream keeps the result as its last. */
struct operation *stream_enqueue(struct stream *stream, struct work *work,
                                 struct operation *earlier);

#endif
