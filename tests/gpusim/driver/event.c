#include "tests/gpusim/driver/event.h"

#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/wait.h"

#include <stdlib.h>

void event_set(struct event *event, struct operation *operation)
{
    operation_assign(&event->recorded, operation);
    event->capture_id = 0;
    list_clear(&event->frontier);
}

static void dispose(void *event)
{
    event_set(event, NULL);
}

const struct object_type event_type = {"event", sizeof(struct event), dispose};

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    ENTER();
    if (flags & CU_EVENT_INTERPROCESS)
        call_stop("interprocess events are not simulated");
    REQUIRE(handle && (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0);
    struct context *context;
    TRY(context_current(&context));
    struct event *event = object_create(&event_type, context, 0);
    event->flags = flags;
    *handle = event->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
    ENTER();
    struct event *event;
    FIND(event, &event_type, handle);
    object_destroy(event);
    return CUDA_SUCCESS;
}

static CUresult record(CUevent handle, CUstream stream_handle, unsigned flags)
{
    REQUIRE((flags & ~CU_EVENT_RECORD_EXTERNAL) == 0);
    struct event *event;
    struct stream *stream;
    FIND(event, &event_type, handle);
    TRY(stream_find_usable(stream_handle, &stream));
    if (event->object.context != stream->object.context)
        return REFUSE(CUDA_ERROR_INVALID_HANDLE, "the event and the stream differ in context");
    if (flags && !stream->capture)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the external flag is only for a capture");

    if (!stream->capture)
        event_set(event, stream_enqueue(stream, NULL, NULL));
    else if (flags)
        capture_add(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, NULL, handle);
    else
        capture_record(stream, event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream)
{
    ENTER();
    return record(handle, stream, 0);
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags)
{
    ENTER();
    return record(handle, stream, flags);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags)
{
    ENTER();
    REQUIRE((flags & ~CU_EVENT_WAIT_EXTERNAL) == 0);
    struct event *event;
    struct stream *stream;
    FIND(event, &event_type, handle);
    TRY(stream_find_usable(stream_handle, &stream));
    if (flags && !stream->capture)
        return REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the external flag is only for a capture");

    if (flags)
        capture_add(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, NULL, handle);
    else if (event->capture_id)
        return capture_wait(stream, event);
    else if (event->recorded && stream->capture)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                             "the event was recorded outside the capture, and the wait lacks "
                             "CU_EVENT_WAIT_EXTERNAL");
    else if (event->recorded)
        stream_enqueue(stream, NULL, event->recorded);
    return CUDA_SUCCESS;
}

static CUresult find_for_host(CUevent handle, struct event **event)
{
    FIND(*event, &event_type, handle);
    if ((*event)->capture_id)
        return capture_spoil(capture_with_id((*event)->capture_id), CUDA_ERROR_CAPTURED_EVENT,
                             "the event was last recorded in a capture");
    return capture_check_thread();
}

CUresult cuEventQuery(CUevent handle)
{
    ENTER();
    struct event *event;
    TRY(find_for_host(handle, &event));
    return query_operation(event->recorded);
}

CUresult cuEventSynchronize(CUevent handle)
{
    ENTER();
    struct event *event;
    TRY(find_for_host(handle, &event));
    wait_for_operation(event->recorded);
    return CUDA_SUCCESS;
}

static CUresult find_time(CUevent handle, double *time)
{
    struct event *event;
    TRY(find_for_host(handle, &event));
    if (!event->recorded || (event->flags & CU_EVENT_DISABLE_TIMING))
        return REFUSE(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded, or keeps no time");
    *time = event->recorded->end_time;
    return event->recorded->state == ENDED ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* Up to a second either way. */
static float noise(void)
{
    static unsigned short state[3] = {1, 2, 3};
    return (float)(erand48(state) * 2e3 - 1e3);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    ENTER();
    REQUIRE(milliseconds);
    double start_time, end_time;
    TRY(find_time(start, &start_time));
    TRY(find_time(end, &end_time));
    *milliseconds = world()->model.confidential ? noise() : (float)((end_time - start_time) * 1e3);
    return CUDA_SUCCESS;
}
ALIAS(cuEventElapsedTime, cuEventElapsedTime_v2);
