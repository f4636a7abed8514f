#include "tests/gpusim/driver/stream.h"

#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/engine/engine.h"

#include <stdlib.h>

enum { DEFAULT_HARDWARE_QUEUES = 8 };

static CUstream spare_handle;

static void dispose(void *object)
{
    struct stream *stream = object;
    capture_forget_stream(stream);
    list_remove(&stream->object.context->streams, stream);
    if (stream->queue)
        stream->queue->streams--;
    operation_release(stream->last);
    operation_release(stream->left_over);
}

static const struct object_type stream_type = {"stream", sizeof(struct stream), dispose};

static struct stream *set_up(struct stream *stream, enum stream_kind kind)
{
    stream->kind = kind;
    stream->id = (uintptr_t)stream->object.handle;
    list_append(&stream->object.context->streams, stream);
    return stream;
}

/* Thread 0 stands for the legacy stream. */
static struct stream *default_stream(struct context *context, uint64_t thread)
{
    LIST_FOR_EACH (struct stream *, stream, &context->streams)
        if (thread ? stream->thread == thread : stream->kind == STREAM_LEGACY)
            return stream;
    struct stream *stream = object_create_part(&stream_type, context);
    stream->thread = thread;
    return set_up(stream, thread ? STREAM_BLOCKING : STREAM_LEGACY);
}

CUresult stream_find(CUstream handle, struct stream **stream)
{
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        FIND(*stream, &stream_type, handle);
        return CUDA_SUCCESS;
    }
    struct context *context;
    TRY(context_current(&context));
    *stream = default_stream(context, handle == CU_STREAM_PER_THREAD ? thread_serial() : 0);
    return CUDA_SUCCESS;
}

CUresult stream_find_usable(CUstream handle, struct stream **stream)
{
    TRY(stream_find(handle, stream));
    return capture_check_stream(*stream);
}

/* Streams share a queue only once all are in use. */
static struct hardware_queue *choose_queue(struct context *context)
{
    const char *setting = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    long count = setting ? strtol(setting, NULL, 10) : 0;
    if (count < 1 || count > MAX_HARDWARE_QUEUES)
        count = DEFAULT_HARDWARE_QUEUES;
    struct hardware_queue *best = context->queues;
    for (struct hardware_queue *queue = best; queue < context->queues + count; queue++)
        if (queue->streams < best->streams)
            best = queue;
    best->streams++;
    return best;
}

static bool are_ordered(const struct stream *a, const struct stream *b)
{
    return a == b || (a->kind == STREAM_LEGACY && b->kind == STREAM_BLOCKING) ||
           (a->kind == STREAM_BLOCKING && b->kind == STREAM_LEGACY);
}

struct operation *stream_enqueue(struct stream *stream, struct work *work,
                                 struct operation *earlier)
{
    struct context *context = stream->object.context;
    struct operation *operation = operation_create(context, work);
    engine_host_enqueues(operation->clock);
    operation_after(operation, earlier);
    operation_after(operation, stream->left_over);
    LIST_FOR_EACH (struct stream *, other, &context->streams)
        if (are_ordered(stream, other))
            operation_after(operation, other->last);
    if (!stream->queue)
        stream->queue = choose_queue(context);
    operation_join_queue(operation, stream->queue);
    operation_release(stream->last);
    stream->last = operation;
    operation_submit(operation);
    return operation;
}

void stream_add(struct stream *stream, struct work *work)
{
    if (stream->capture)
        capture_add(stream, work->type, work, NULL);
    else
        stream_enqueue(stream, work, NULL);
}

static CUresult create(CUstream *handle, unsigned flags, int priority)
{
    REQUIRE(handle && (flags & ~CU_STREAM_NON_BLOCKING) == 0);
    struct context *context;
    TRY(context_current(&context));
    struct stream *stream = object_create(&stream_type, context, 0);
    set_up(stream, flags ? STREAM_NON_BLOCKING : STREAM_BLOCKING);
    if (spare_handle)
        object_take_handle(stream, spare_handle);
    spare_handle = NULL;
    stream->priority = priority > 0                   ? 0
                       : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY
                                                      : priority;
    *handle = stream->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    ENTER();
    return create(handle, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    ENTER();
    return create(handle, flags, priority);
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
    ENTER();
    struct stream *stream;
    FIND(stream, &stream_type, handle);
    /* The legacy stream still has to wait for the work that is left. */
    if (stream->kind == STREAM_BLOCKING && stream->last) {
        struct stream *legacy = default_stream(stream->object.context, 0);
        struct operation *both = operation_create(stream->object.context, NULL);
        operation_after(both, legacy->left_over);
        operation_after(both, stream->last);
        operation_release(legacy->left_over);
        legacy->left_over = both;
        operation_submit(both);
    }
    object_destroy(stream);
    if (world()->settings.reuse_stream_handles)
        spare_handle = handle;
    return CUDA_SUCCESS;
}

static bool is_newer(const struct operation *operation, const struct operation *other)
{
    return operation && (!other || operation->serial > other->serial);
}

/* Gives the operation after which the stream is idle. */
static CUresult find_end(CUstream handle, struct operation **end)
{
    struct stream *stream;
    TRY(stream_find_usable(handle, &stream));
    if (stream->capture)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "the stream is being captured");
    TRY(capture_check_thread());
    bool behind = is_newer(stream->left_over, stream->last);
    LIST_FOR_EACH (struct stream *, other, &stream->object.context->streams)
        if (stream->kind == STREAM_LEGACY && other->kind == STREAM_BLOCKING)
            behind |= is_newer(other->last, stream->last);
    *end = behind ? stream_enqueue(stream, NULL, NULL) : stream->last;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle)
{
    ENTER();
    struct operation *end = NULL;
    TRY(find_end(handle, &end));
    wait_for_operation(end);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle)
{
    ENTER();
    struct operation *end = NULL;
    TRY(find_end(handle, &end));
    return query_operation(end);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *argument)
{
    ENTER();
    REQUIRE(function);
    struct stream *stream;
    TRY(stream_find_usable(handle, &stream));
    stream_add(stream, work_call(function, argument));
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id)
{
    ENTER();
    REQUIRE(id);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}

static CUresult get_context(CUstream handle, CUcontext *context)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    if (context)
        *context = stream->object.context->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    ENTER();
    REQUIRE(context);
    return get_context(handle, context);
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green)
{
    ENTER();
    if (green)
        *green = NULL;
    return get_context(handle, context);
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice *device)
{
    ENTER();
    REQUIRE(device);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    *device = device_of(stream->object.context->gpu);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    ENTER();
    REQUIRE(flags);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    *flags = stream->kind == STREAM_NON_BLOCKING ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream handle, int *priority)
{
    ENTER();
    REQUIRE(priority);
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}
