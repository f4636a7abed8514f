/* The executor for GPUs. */
#include "src/comm/executor.h"

#include "src/comm/budget.h"
#include "src/comm/experts/routers.h"
#include "src/comm/gateway.h"
#include "src/comm/gpu_domain.h"
#include "src/comm/gpu_launch.h"
#include "src/comm/gpu_memory.h"
#include "src/comm/gpu_profile.h"
#include "src/comm/windows/registry.h"

#include <stdlib.h>

_Static_assert(COMM_CURRENT_DEVICE - CURRENT_DEVICE == 0, "one meaning for one value");

enum { HOPPER = 9 };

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

    images_hold();
    comm->gpu = gpu;
    comm->options.device = gpu->context.device;
    comm->mapping = (struct mapping){.context = &gpu->context, .maker = pthread_self()};
    return gpu_profile_fill(gpu->context.device, &comm->profile);
}

static enum status find_clique(struct comm *comm)
{
    return gpu_profile_add_clique(&comm->gpu->context, &comm->profile);
}

static enum status prepare_gpu(struct comm *comm)
{
    struct gpu *gpu = comm->gpu;
    struct visit visit;
    TRY(context_enter_relaxed(&gpu->context, &visit));
    bool early =
        comm->profile.generation >= HOPPER && comm->profile.settings.values[SETTING_EARLY_LAUNCH];
    enum status status =
        launcher_open(&gpu->launcher, &gpu->context, comm->options.mixes_graphs, early);
    if (status == STATUS_OK)
        status = gpu_domain_open(&gpu->domain, comm);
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
    return launcher_run(&comm->gpu->launcher, schedule, &comm->batch, comm->gateway, calls, count);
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
    registry_close(comm);
    gateway_close(comm);
    bool entered = context_enter_relaxed(&comm->gpu->context, &visit) == STATUS_OK;
    if (entered) {
        launcher_close(&comm->gpu->launcher);
        gpu_domain_close(&comm->gpu->domain, comm);
    }
    images_release();
    if (entered)
        context_leave(&visit);
    budget_refund(comm);
    context_close(&comm->gpu->context);
    free(comm->gpu);
    comm->gpu = NULL;
}

const struct executor executor_gpu = {open_gpu,       find_clique, prepare_gpu, connect_gpu,
                                      disconnect_gpu, reserve_gpu, release_gpu, has_graphs,
                                      run_gpu,        drain_gpu,   close_gpu};
