/* The executor for host memory. */
#include "src/comm/executor.h"

#include "kernels/host/run.h"
#include "src/comm/experts/routers.h"
#include "src/comm/gateway.h"
#include "src/topo/cpu.h"

#include <string.h>
#include <sys/mman.h>

/* A few microseconds. Even with processors to spare, two ranks may find themselves on one. */
enum { SPINS_BEFORE_YIELDING = 200 };

static enum status open_host(struct comm *comm)
{
    comm->profile.resident_teams = 1;
    comm->profile.multicast = true; /* the primitives stand in for the switch */
    comm->profile.rungs = rungs_from(RUNG_HOST);
    comm_domain(comm)->abort = comm->abort_word;
    return STATUS_OK;
}

static enum status need_nothing(struct comm *comm)
{
    (void)comm;
    return STATUS_OK;
}

static enum status connect_host(struct comm *comm, struct courier *courier,
                                const struct profile *profiles, struct fall *fall)
{
    (void)profiles;
    /* With too few processors, a rank that spins keeps the one that it waits for from running. */
    const struct model *model = &comm->model;
    comm_domain(comm)->patience =
        comm->neighbours <= cpu_usable_threads() ? SPINS_BEFORE_YIELDING : 0;
    comm->mapping.ops = comm->rung == RUNG_NETWORK ? &mapping_private_host : &mapping_shared_host;
    TRY(mapping_connect(&comm->mapping, &model->layout, courier, &fall->cause));
    if (fall->cause.status == STATUS_OK)
        memcpy(comm->mapping.arenas[courier->bootstrap->rank] + layout_roster(&model->layout),
               model->cluster.roster, model->layout.roster_bytes);
    return STATUS_OK;
}

static enum status disconnect_host(struct comm *comm)
{
    mapping_disconnect(&comm->mapping);
    return STATUS_OK;
}

static enum status reserve_host(struct comm *comm, size_t bytes, bool on_gpu,
                                struct reservation *made)
{
    (void)comm;
    (void)on_gpu;
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return fail_out_of_memory();
    madvise(base, bytes, MADV_HUGEPAGE);
    *made = (struct reservation){{base, bytes, .dmabuf = -1}, base};
    return STATUS_OK;
}

static void release_host(struct comm *comm, struct reservation *reservation)
{
    (void)comm;
    if (reservation->region.base)
        munmap(reservation->region.base, reservation->region.bytes);
    *reservation = (struct reservation){0};
}

static bool has_no_graphs(const struct comm *comm)
{
    (void)comm;
    return false;
}

static enum status run_host(struct comm *comm, struct schedule *schedule, const struct call *calls,
                            size_t count)
{
    (void)calls; /* their streams mean nothing here */
    (void)count;
    while (schedule_next(schedule, &comm->batch))
        host_run(&comm->batch, gateway_shift_for(comm->gateway, &comm->batch.head));
    return STATUS_OK;
}

static enum status drain_host(struct comm *comm)
{
    (void)comm; /* its calls return only when they are done */
    return STATUS_OK;
}

static void close_host(struct comm *comm)
{
    routers_release(comm);
    gateway_close(comm);
    mapping_disconnect(&comm->mapping);
}

const struct executor executor_host = {open_host,
                                       .find_clique = need_nothing,
                                       .prepare = need_nothing,
                                       connect_host,
                                       disconnect_host,
                                       reserve_host,
                                       release_host,
                                       has_no_graphs,
                                       run_host,
                                       drain_host,
                                       close_host};
