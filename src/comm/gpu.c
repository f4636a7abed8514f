/* The executor for GPUs. */
#include "src/comm/executor.h"

#include "src/base/log.h"
#include "src/comm/budget.h"
#include "src/comm/experts/routers.h"
#include "src/comm/gateway.h"
#include "src/comm/gpu_domain.h"
#include "src/comm/gpu_launch.h"
#include "src/comm/gpu_memory.h"
#include "src/cuda/context.h"
#include "src/cuda/vmm.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(COMM_CURRENT_DEVICE - CURRENT_DEVICE == 0, "one meaning for one value");

enum { OLDEST_GENERATION = 8 };

struct gpu {
    struct context context;
    struct launcher launcher;
    struct gpu_domain domain;
    uint64_t pinned_id; /* the driver's number for the domain's pinned memory */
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

static enum status describe(CUdevice device, struct profile *profile)
{
    profile->on_gpu = true;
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

/* Confidential Computing refuses multicast and host registration, whatever the attributes say. */
static enum status find_paths(CUdevice device, struct profile *profile)
{
    TRY(confidential_mode(&profile->confidential));
    bool on_switch = driver_attribute(device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED);
    profile->multicast = on_switch && !profile->confidential;
    profile->nvlink = on_switch || nvml_has_nvlink(profile->uuid);
    profile->c2c = driver_has_c2c(device);
    profile->rungs = rungs_from(vmm_is_supported(device) ? RUNG_VMM : RUNG_IPC);
    if (profile->confidential)
        profile->rungs &= ~(1U << RUNG_HOST);
    return STATUS_OK;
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

    comm->gpu = gpu;
    comm->options.device = gpu->context.device;
    comm->mapping = (struct mapping){.context = &gpu->context, .maker = pthread_self()};
    TRY(describe(gpu->context.device, &comm->profile));
    return find_paths(gpu->context.device, &comm->profile);
}

/* Confidential Computing protects one machine, and no NVLink that leaves it. */
static enum status find_clique(struct comm *comm)
{
    struct profile *profile = &comm->profile;
    struct visit visit;
    if (!profile->settings.values[SETTING_MNNVL_ENABLE] || profile->confidential ||
        !nvml_clique_of(profile->uuid, &profile->clique))
        return STATUS_OK;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    if (fabric_is_usable(comm->gpu->context.device))
        profile->rungs |= 1U << RUNG_FABRIC;
    else
        log_once(LOG_WARNING, "This GPU's NVLink reaches other hosts, but it cannot share memory "
                              "with them, so they use the network. Give the job an IMEX channel, "
                              "or set NCCL_MNNVL_ENABLE=0.");
    context_leave(&visit);
    return STATUS_OK;
}

static enum status prepare_gpu(struct comm *comm)
{
    struct gpu *gpu = comm->gpu;
    struct visit visit;
    TRY(context_enter_relaxed(&gpu->context, &visit));
    enum status status =
        launcher_open(&gpu->launcher, gpu->context.handle, comm->options.mixes_graphs);
    if (status == STATUS_OK)
        status = gpu_domain_open(&gpu->domain, comm, gpu->launcher.module);
    gpu->pinned_id = driver_buffer_id(gpu->domain.pinned.for_kernels);
    context_leave(&visit);
    return status;
}

static enum status connect_gpu(struct comm *comm, struct courier *courier,
                               const struct profile *profiles, struct fall *fall)
{
    struct visit visit;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    enum status status = gpu_domain_connect(&comm->gpu->domain, comm, courier, profiles, fall);
    context_leave(&visit);
    return status;
}

static enum status disconnect_gpu(struct comm *comm)
{
    struct visit visit;
    TRY(context_enter_relaxed(&comm->gpu->context, &visit));
    gpu_domain_disconnect(&comm->gpu->domain, comm);
    context_leave(&visit);
    return STATUS_OK;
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

struct launcher *launcher_of(const struct comm *comm)
{
    return &comm->gpu->launcher;
}

static bool has_graphs(const struct comm *comm)
{
    return comm->gpu && comm->gpu->launcher.graphs && graphs_exist(comm->gpu->launcher.graphs);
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
    /* Where replays are not ordered, nothing else tells whether one is still running. */
    if (status == STATUS_OK && !comm->options.mixes_graphs && !comm->revoked && has_graphs(comm))
        status = driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize");
    context_leave(&visit);
    return status;
}

static void close_gpu(struct comm *comm)
{
    struct visit visit;
    if (!comm->gpu)
        return;
    /* This may come late. If the GPU has been reset since, the addresses may be another's. */
    comm->gpu->context.lost =
        driver_buffer_id(comm->gpu->domain.pinned.for_kernels) != comm->gpu->pinned_id;
    routers_release(comm);
    gateway_close(comm);
    if (context_enter_relaxed(&comm->gpu->context, &visit) == STATUS_OK) {
        launcher_close(&comm->gpu->launcher);
        gpu_domain_close(&comm->gpu->domain, comm);
        context_leave(&visit);
    }
    budget_refund(comm);
    context_close(&comm->gpu->context);
    free(comm->gpu);
    comm->gpu = NULL;
}

const struct executor executor_gpu = {open_gpu,       find_clique, prepare_gpu, connect_gpu,
                                      disconnect_gpu, reserve_gpu, release_gpu, has_graphs,
                                      run_gpu,        drain_gpu,   close_gpu};
