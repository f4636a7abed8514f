/* The executor for GPUs. */
#include "src/comm/executor.h"

#include "src/base/log.h"
#include "src/comm/gateway.h"
#include "src/comm/gpu_launch.h"
#include "src/comm/gpu_memory.h"
#include "src/cuda/context.h"
#include "transports/multicast.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(COMM_CURRENT_DEVICE - CURRENT_DEVICE == 0, "one meaning for one value");

enum {
    OLDEST_GENERATION = 8,
    POLLS_BETWEEN_ABORT_CHECKS = 1024, /* about half a millisecond */
};

struct gpu {
    struct context context;
    struct launcher launcher;
    struct multicast multicast;
    uint32_t *abort_word;
};

/* Another thread may be aborting the parent. */
static enum status inherit_context(struct comm *parent, struct context *context)
{
    pthread_mutex_lock(&parent->in_use);
    enum status status =
        parent->closed ? comm_check_usable(parent) : context_share(&parent->gpu->context, context);
    pthread_mutex_unlock(&parent->in_use);
    return status;
}

static enum status open_gpu(struct comm *comm)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return fail_out_of_memory();
    struct comm *parent = comm->options.descent.parent;
    enum status status = parent ? inherit_context(parent, &gpu->context)
                                : context_open(comm->options.device, &gpu->context);
    if (status != STATUS_OK) {
        free(gpu);
        return status;
    }

    CUdevice device = gpu->context.device;
    struct profile *profile = &comm->profile;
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
    return CUDA(cuDeviceGetPCIBusId, profile->bus_id, sizeof profile->bus_id, device);
}

static enum status find_clique(struct comm *comm)
{
    struct profile *profile = &comm->profile;
    struct visit visit;
    if (!profile->settings.values[SETTING_MNNVL_ENABLE] ||
        !nvml_clique_of(profile->uuid, &profile->clique))
        return STATUS_OK;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    profile->in_clique = fabric_is_usable(comm->gpu->context.device);
    context_leave(&visit);
    if (!profile->in_clique)
        log_once(LOG_WARNING, "This GPU's NVLink reaches other hosts, but it cannot share memory "
                              "with them, so they use the network. Give the job an IMEX channel, "
                              "or set NCCL_MNNVL_ENABLE=0.");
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
    comm_domain(comm)->abort = (const uint32_t *)for_kernels;
    comm_domain(comm)->patience = POLLS_BETWEEN_ABORT_CHECKS;
    return STATUS_OK;
}

static enum status try_multicast(struct comm *comm, struct courier *courier)
{
    struct failure refusal;
    TRY(multicast_connect(&comm->gpu->multicast, &comm->mapping, courier, &refusal));
    comm_domain(comm)->multicast = comm->gpu->multicast.address;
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
    TRY(launcher_open(&gpu->launcher, gpu->context.handle, comm->options.mixes_graphs));
    if (!courier)
        return STATUS_OK;
    TRY(make_abort_word(comm));
    const struct layout *layout = &comm->model.layout;
    if (comm->spans_machines)
        comm->mapping.ops = &mapping_fabric;
    TRY(mapping_connect(&comm->mapping, layout, courier));
    if (layout->roster_bytes > 0)
        TRY(gpu_upload(comm->mapping.arenas[courier->bootstrap->rank] + layout_roster(layout),
                       comm->model.cluster.roster, layout->roster_bytes));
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

static enum status reserve_gpu(struct comm *comm, size_t bytes, bool on_gpu,
                               struct reservation *made)
{
    struct visit visit;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    enum status status =
        on_gpu ? gpu_reserve_for_nic(comm->gpu->context.device, bytes,
                                     comm->profile.settings.values[SETTING_DMABUF_ENABLE], made)
               : gpu_reserve_pinned(bytes, made);
    context_leave(&visit);
    return status;
}

static void release_gpu(struct comm *comm, struct reservation *reservation)
{
    struct visit visit;
    if (context_enter_relaxed(&comm->gpu->context, &visit) == STATUS_OK) {
        gpu_release(reservation);
        context_leave(&visit);
    }
    *reservation = (struct reservation){0};
}

static bool has_graphs(const struct comm *comm)
{
    return graphs_exist(comm->gpu->launcher.graphs);
}

static enum status run_gpu(struct comm *comm, struct schedule *schedule, const struct call *calls,
                           size_t count)
{
    struct visit visit;
    TRY(context_enter(&comm->gpu->context, &visit));
    enum status status =
        launcher_run(&comm->gpu->launcher, schedule, &comm->batch, comm->gateway, calls, count);
    context_leave(&visit);
    return status;
}

static enum status drain_gpu(struct comm *comm)
{
    struct visit visit;
    if (!comm->gpu || !comm->gpu->launcher.latest)
        return STATUS_OK;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    enum status status = CUDA(cuEventSynchronize, comm->gpu->launcher.latest);
    context_leave(&visit);
    return status;
}

static void release_in_context(struct comm *comm)
{
    struct gpu *gpu = comm->gpu;
    launcher_close(&gpu->launcher);
    multicast_disconnect(&gpu->multicast, &comm->mapping);
    mapping_disconnect(&comm->mapping);
    if (gpu->abort_word)
        driver.cuMemFreeHost(gpu->abort_word);
}

static void close_gpu(struct comm *comm)
{
    struct visit visit;
    if (!comm->gpu)
        return;
    if (context_enter_relaxed(&comm->gpu->context, &visit) == STATUS_OK) {
        launcher_await_graphs(&comm->gpu->launcher);
        context_leave(&visit);
    }
    gateway_close(comm);
    comm->abort_word = &comm->host_abort_word;
    if (context_enter_relaxed(&comm->gpu->context, &visit) == STATUS_OK) {
        release_in_context(comm);
        context_leave(&visit);
    }
    context_close(&comm->gpu->context);
    free(comm->gpu);
    comm->gpu = NULL;
}

const struct executor executor_gpu = {open_gpu,    find_clique, connect_gpu,
                                      reserve_gpu, release_gpu, has_graphs,
                                      run_gpu,     drain_gpu,   close_gpu};
