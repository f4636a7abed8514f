/* The executor for GPUs. */
#include "src/comm/executor.h"

#include "kernels/cuda/module.h"
#include "src/base/log.h"
#include "src/cuda/context.h"
#include "transports/multicast.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(COMM_CURRENT_DEVICE - CURRENT_DEVICE == 0, "one meaning for one value");

enum {
    OLDEST_GENERATION = 8,
    POLLS_BETWEEN_ABORT_CHECKS = 1024, /* about half a millisecond */
};

#define NO_CAPTURE UINT64_MAX

struct gpu {
    struct context context;
    struct module *module;
    struct multicast multicast;
    uint32_t *abort_word;

    /* Launches share the arena, so each waits for the one before, whatever its stream. */
    CUevent latest;
    CUevent latest_in_capture;
    cuuint64_t capture;
};

static enum status open_gpu(struct comm *comm)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return fail_out_of_memory();
    enum status status = context_open(comm->options.device, &gpu->context);
    if (status != STATUS_OK) {
        free(gpu);
        return status;
    }

    CUdevice device = gpu->context.device;
    struct profile *profile = &comm->profile;
    gpu->capture = NO_CAPTURE;
    comm->gpu = gpu;
    comm->options.device = device;
    comm->mapping = (struct mapping){.ops = &mapping_vmm, .device = device};
    profile->on_gpu = true;
    profile->multicast = driver_attribute(device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED);
    profile->generation = driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    profile->resident_teams = driver_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (profile->generation < OLDEST_GENERATION)
        return fail(STATUS_USAGE,
                    "GPU %d has compute capability %u.x, but Tutti needs 8.0 (A100) or later.",
                    device, profile->generation);

    CUuuid uuid;
    TRY(CUDA(cuDeviceGetUuid, &uuid, device));
    memcpy(profile->uuid, uuid.bytes, UUID_BYTES);
    return STATUS_OK;
}

static enum status make_abort_word(struct comm *comm)
{
    struct gpu *gpu = comm->gpu;
    CUdeviceptr for_kernels;
    TRY(CUDA(cuMemHostAlloc, (void **)&gpu->abort_word, sizeof *gpu->abort_word,
             CU_MEMHOSTALLOC_DEVICEMAP));
    *gpu->abort_word = 0;
    TRY(CUDA(cuMemHostGetDevicePointer, &for_kernels, gpu->abort_word, 0));
    comm->abort_word = gpu->abort_word;
    comm->domain.abort = (const uint32_t *)for_kernels;
    comm->domain.patience = POLLS_BETWEEN_ABORT_CHECKS;
    return STATUS_OK;
}

static enum status try_multicast(struct comm *comm, struct courier *courier)
{
    struct failure refusal;
    TRY(multicast_connect(&comm->gpu->multicast, &comm->mapping, courier, &refusal));
    comm->domain.multicast = comm->gpu->multicast.address;
    comm->model.multicast = refusal.status == STATUS_OK;
    if (!comm->model.multicast && comm->options.rank == 0)
        log_line(LOG_WARNING,
                 "Multicast is off for this communicator, which slows large all-reduces: %s "
                 "NCCL_NVLS_ENABLE=0 skips the attempt.",
                 refusal.text);
    return STATUS_OK;
}

static enum status prepare(struct comm *comm, struct courier *courier)
{
    struct gpu *gpu = comm->gpu;
    TRY(module_acquire(gpu->context.handle, &gpu->module));
    TRY(CUDA(cuEventCreate, &gpu->latest, CU_EVENT_DISABLE_TIMING));
    TRY(CUDA(cuEventCreate, &gpu->latest_in_capture, CU_EVENT_DISABLE_TIMING));
    if (!courier)
        return STATUS_OK;
    TRY(make_abort_word(comm));
    TRY(mapping_connect(&comm->mapping, &comm->model.layout, courier));
    return comm->model.multicast ? try_multicast(comm, courier) : STATUS_OK;
}

static enum status connect_gpu(struct comm *comm, struct courier *courier)
{
    struct visit visit;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    enum status status = prepare(comm, courier);
    context_leave(&visit);
    return status;
}

/* A graph meets the launches around it through nodes that wait for and record `latest` when it is
 * replayed. Its own launches are chained by ordinary edges. */
static enum status launch_captured(struct comm *comm, const struct plan *plan, CUstream stream,
                                   cuuint64_t capture)
{
    struct gpu *gpu = comm->gpu;
    if (capture == gpu->capture)
        TRY(CUDA(cuStreamWaitEvent, stream, gpu->latest_in_capture, CU_EVENT_WAIT_DEFAULT));
    else
        TRY(CUDA(cuStreamWaitEvent, stream, gpu->latest, CU_EVENT_WAIT_EXTERNAL));
    TRY(module_launch(gpu->module, plan, &comm->domain, stream));
    TRY(CUDA(cuEventRecordWithFlags, gpu->latest, stream, CU_EVENT_RECORD_EXTERNAL));
    TRY(CUDA(cuEventRecordWithFlags, gpu->latest_in_capture, stream, CU_EVENT_RECORD_DEFAULT));
    gpu->capture = capture;
    return STATUS_OK;
}

static enum status launch(struct comm *comm, const struct plan *plan, CUstream stream)
{
    struct gpu *gpu = comm->gpu;
    CUstreamCaptureStatus capturing;
    cuuint64_t capture;
    TRY(CUDA(cuStreamGetCaptureInfo_v3, stream, &capturing, &capture, NULL, NULL, NULL, NULL));
    if (capturing != CU_STREAM_CAPTURE_STATUS_NONE)
        return launch_captured(comm, plan, stream, capture);
    TRY(CUDA(cuStreamWaitEvent, stream, gpu->latest, CU_EVENT_WAIT_DEFAULT));
    TRY(module_launch(gpu->module, plan, &comm->domain, stream));
    return CUDA(cuEventRecordWithFlags, gpu->latest, stream, CU_EVENT_RECORD_DEFAULT);
}

static enum status run_gpu(struct comm *comm, const struct plan *plan, void *stream)
{
    struct visit visit;
    TRY(context_enter(&comm->gpu->context, &visit));
    enum status status = launch(comm, plan, stream);
    context_leave(&visit);
    return status;
}

static enum status drain_gpu(struct comm *comm)
{
    struct visit visit;
    if (!comm->gpu || !comm->gpu->latest)
        return STATUS_OK;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    enum status status = CUDA(cuEventSynchronize, comm->gpu->latest);
    context_leave(&visit);
    return status;
}

static void release_in_context(struct comm *comm)
{
    struct gpu *gpu = comm->gpu;
    multicast_disconnect(&gpu->multicast, &comm->mapping);
    mapping_disconnect(&comm->mapping);
    if (gpu->abort_word)
        driver.cuMemFreeHost(gpu->abort_word);
    if (gpu->latest_in_capture)
        driver.cuEventDestroy(gpu->latest_in_capture);
    if (gpu->latest)
        driver.cuEventDestroy(gpu->latest);
    if (gpu->module)
        module_release(gpu->module);
}

static void close_gpu(struct comm *comm)
{
    struct visit visit;
    if (!comm->gpu)
        return;
    comm->abort_word = &comm->host_abort_word;
    if (context_enter_relaxed(&comm->gpu->context, &visit) == STATUS_OK) {
        release_in_context(comm);
        context_leave(&visit);
    }
    context_close(&comm->gpu->context);
    free(comm->gpu);
    comm->gpu = NULL;
}

const struct executor executor_gpu = {open_gpu, connect_gpu, run_gpu, drain_gpu, close_gpu};
