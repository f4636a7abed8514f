/* Stream capture, and the calls that it forbids. */
#ifndef GPUSIM_DRIVER_CAPTURE_H
#define GPUSIM_DRIVER_CAPTURE_H

#include "tests/gpusim/driver/event.h"
#include "tests/gpusim/driver/stream.h"

/* Refuses a call such as cuMemAlloc while a capture's mode forbids it in this thread. */
CUresult capture_check_thread(void);

/* Refuses a spoiled capture, and the legacy stream while a blocking stream is captured. */
CUresult capture_check_stream(const struct stream *stream);

/* Refuses to wait for a context that has a capturing stream. */
CUresult capture_check_context(const struct context *context);

/* Refuses the call, and marks the capture, which may be NULL, as invalid. */
CUresult capture_spoil(struct capture *capture, CUresult status, const char *reason);

struct capture *capture_with_id(uint64_t id); /* NULL once it has ended */

/* Adds a node that does `work`, or that records or waits for `event`. */
void capture_add(struct stream *stream, CUgraphNodeType type, struct work *work, CUevent event);
void capture_record(const struct stream *stream, struct event *event);
CUresult capture_wait(struct stream *stream, const struct event *event);
void capture_forget_stream(struct stream *stream);

#endif
