#include "src/cuda/context.h"

static enum status retain_primary(int ordinal, struct context *context)
{
    int count;
    TRY(CUDA(cuDeviceGetCount, &count));
    if (ordinal >= count)
        return fail(STATUS_ARGUMENT,
                    "There is no GPU %d: this process sees %d. Check CUDA_VISIBLE_DEVICES.",
                    ordinal, count);
    TRY(CUDA(cuDeviceGet, &context->device, ordinal));
    TRY(CUDA(cuDevicePrimaryCtxRetain, &context->handle, context->device));
    context->retained = true;
    return STATUS_OK;
}

/* So that it outlasts the program's own hold on it. To retain an inactive one would create it. */
static void retain_if_primary(struct context *context)
{
    unsigned flags;
    int active;
    CUcontext primary;
    if (driver.cuDevicePrimaryCtxGetState(context->device, &flags, &active) != CUDA_SUCCESS ||
        !active || driver.cuDevicePrimaryCtxRetain(&primary, context->device) != CUDA_SUCCESS)
        return;
    context->retained = primary == context->handle;
    if (!context->retained)
        driver.cuDevicePrimaryCtxRelease(context->device);
}

enum status context_open(int ordinal, struct context *context)
{
    *context = (struct context){0};
    TRY(driver_load());
    if (ordinal != CURRENT_DEVICE)
        return retain_primary(ordinal, context);
    TRY(CUDA(cuCtxGetCurrent, &context->handle));
    if (!context->handle)
        return retain_primary(0, context);
    TRY(CUDA(cuCtxGetDevice, &context->device));
    retain_if_primary(context);
    return STATUS_OK;
}

enum status context_share(const struct context *original, struct context *context)
{
    *context = (struct context){original->handle, original->device, .retained = false};
    return original->retained ? retain_primary(original->device, context) : STATUS_OK;
}

void context_close(const struct context *context)
{
    if (context->retained)
        driver.cuDevicePrimaryCtxRelease(context->device);
}

enum status context_enter(const struct context *context, struct visit *visit)
{
    CUcontext current;
    if (context->lost)
        return fail(STATUS_USAGE, "GPU %d has been reset.", context->device);
    TRY(CUDA(cuCtxGetCurrent, &current));
    *visit = (struct visit){.pushed = current != context->handle};
    return visit->pushed ? CUDA(cuCtxPushCurrent, context->handle) : STATUS_OK;
}

enum status context_enter_relaxed(const struct context *context, struct visit *visit)
{
    TRY(context_enter(context, visit));
    visit->capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    enum status status = CUDA(cuThreadExchangeStreamCaptureMode, &visit->capture_mode);
    visit->relaxed = status == STATUS_OK;
    if (status != STATUS_OK)
        context_leave(visit);
    return status;
}

void context_leave(struct visit *visit)
{
    CUcontext popped;
    if (visit->relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    if (visit->pushed)
        driver.cuCtxPopCurrent(&popped);
}
