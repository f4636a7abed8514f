#include "tests/gpusim/driver/context.h"

#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/engine/engine.h"

enum { MAX_STACK_DEPTH = 64, DEFAULT_STACK_BYTES = 1024 };

static const struct object_type context_type = {"context", sizeof(struct context), NULL};
static const struct object_type retain_type = {"retain", sizeof(struct object), NULL};

static struct context *primaries[GPUSIM_MAX_GPUS];
static _Thread_local CUcontext stack[MAX_STACK_DEPTH];
static _Thread_local int depth;

static CUcontext top(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

struct context *context_lookup(CUcontext handle)
{
    struct context *context = object_lookup(&context_type, handle);
    return context && (!context->primary || context->retains.count > 0) ? context : NULL;
}

/* A NULL handle stands for the current context. */
static CUresult find(CUcontext handle, struct context **context)
{
    if (!handle && !top())
        return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    *context = context_lookup(handle ? handle : top());
    if (!*context)
        return REFUSE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was destroyed or released");
    return CUDA_SUCCESS;
}

CUresult context_current(struct context **context)
{
    return find(NULL, context);
}

CUresult context_require(void)
{
    struct context *context;
    return find(NULL, &context);
}

int context_current_gpu(void)
{
    const struct context *context = context_lookup(top());
    return context ? context->gpu : -1;
}

static void start_afresh(struct context *context)
{
    static unsigned long long last_id;
    context->id = ++last_id;
    context->stack_bytes = DEFAULT_STACK_BYTES;
}

static struct context *set_up(struct context *context, int gpu)
{
    context->gpu = gpu;
    context->finished = engine_clock_new();
    start_afresh(context);
    return context;
}

static void clear(struct context *context)
{
    wait_for_context(context);
    while (context->newest)
        object_destroy(context->newest);
    list_clear(&context->streams);
    address_forget_peers(context->gpu);
    start_afresh(context);
}

static CUresult push(CUcontext handle)
{
    if (depth == MAX_STACK_DEPTH)
        call_stop("%d contexts were pushed and never popped", MAX_STACK_DEPTH);
    stack[depth++] = handle;
    return CUDA_SUCCESS;
}

static CUresult find_primary(CUdevice device, struct context **context)
{
    int gpu;
    TRY(device_find(device, &gpu));
    if (!primaries[gpu]) {
        primaries[gpu] = set_up(object_create_part(&context_type, NULL), gpu);
        primaries[gpu]->primary = true;
    }
    *context = primaries[gpu];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
    ENTER();
    REQUIRE(handle);
    struct context *context;
    TRY(find_primary(device, &context));
    list_append(&context->retains, object_create(&retain_type, NULL, 0));
    *handle = context->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER();
    struct context *context;
    TRY(find_primary(device, &context));
    if (context->retains.count == 0)
        return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    /* The runtime never releases, so this ends one of the program's own retains if it has any. */
    struct object *retain = context->retains.items[0];
    LIST_FOR_EACH (struct object *, other, &context->retains)
        if (other->maker)
            retain = other;
    list_remove(&context->retains, retain);
    object_destroy(retain);
    if (context->retains.count == 0)
        wait_for_context(context);
    /* Another thread may have retained it during that wait. */
    if (context->retains.count == 0)
        clear(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER();
    struct context *context;
    TRY(find_primary(device, &context));
    clear(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER();
    REQUIRE(flags && active);
    struct context *context;
    TRY(find_primary(device, &context));
    *flags = 0;
    *active = context->retains.count > 0;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *handle, bool has_parameters, unsigned flags, CUdevice device)
{
    REQUIRE(handle && (flags & ~CU_CTX_FLAGS_MASK) == 0);
    if (has_parameters)
        call_stop("execution affinity and graphics contexts are not simulated");
    int gpu;
    TRY(device_find(device, &gpu));
    *handle = set_up(object_create(&context_type, NULL, 0), gpu)->object.handle;
    return push(*handle);
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device)
{
    ENTER();
    return create(handle, false, flags, device);
}

CUresult cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinity, int count, unsigned flags,
                        CUdevice device)
{
    ENTER();
    return create(handle, affinity && count > 0, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device)
{
    ENTER();
    return create(handle, parameters && (parameters->execAffinityParams || parameters->cigParams),
                  flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
    ENTER();
    struct context *context;
    FIND(context, &context_type, handle);
    if (context->primary)
        return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
    clear(context);
    engine_clock_free(context->finished);
    object_destroy(context);
    if (top() == handle)
        depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle)
{
    ENTER();
    struct context *context;
    FIND(context, &context_type, handle);
    return push(handle);
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle)
{
    ENTER();
    if (depth == 0)
        return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    if (handle)
        *handle = top();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
    ENTER();
    struct context *context;
    if (handle)
        FIND(context, &context_type, handle);
    if (depth > 0)
        depth--;
    return handle ? push(handle) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle)
{
    ENTER();
    REQUIRE(handle);
    *handle = top();
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device, CUcontext handle)
{
    REQUIRE(device);
    /* This is a common way to ask whether there is a current context. */
    if (!handle && !top())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct context *context;
    TRY(find(handle, &context));
    *device = device_of(context->gpu);
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext handle)
{
    struct context *context;
    TRY(find(handle, &context));
    TRY(capture_check_context(context));
    wait_for_context(context);
    engine_host_observed(context->finished);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    return get_device(device, NULL);
}

CUresult cuCtxSynchronize(void)
{
    ENTER();
    return synchronize(NULL);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
    ENTER();
    return get_device(device, handle);
}

CUresult cuCtxSynchronize_v2(CUcontext handle)
{
    ENTER();
    return synchronize(handle);
}
#endif

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id)
{
    ENTER();
    REQUIRE(id);
    struct context *context;
    TRY(find(handle, &context));
    *id = context->id;
    return CUDA_SUCCESS;
}

static CUresult find_limit(CUlimit limit, size_t **value)
{
    struct context *context;
    TRY(context_current(&context));
    if (limit != CU_LIMIT_STACK_SIZE)
        call_stop("limit %d is not simulated", limit);
    *value = &context->stack_bytes;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER();
    size_t *stored;
    TRY(find_limit(limit, &stored));
    *stored = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER();
    REQUIRE(value);
    size_t *stored;
    TRY(find_limit(limit, &stored));
    *value = *stored;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER();
    TRY(context_require());
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

static CUresult set_peer_access(CUcontext peer_handle, bool enabled)
{
    struct context *context, *peer;
    TRY(context_current(&context));
    FIND(peer, &context_type, peer_handle);
    if (peer->gpu == context->gpu ||
        (enabled && !model_reaches(&world()->model, context->gpu, peer->gpu)))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (address_set_peer(context->gpu, peer->gpu, enabled))
        return CUDA_SUCCESS;
    return enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER();
    REQUIRE(flags == 0);
    return set_peer_access(peer, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    ENTER();
    return set_peer_access(peer, false);
}
