/* The executor for host memory. */
#include "src/comm/executor.h"

#include "kernels/host/run.h"
#include "src/topo/cpu.h"

/* A few microseconds. Even with processors to spare, two ranks may find themselves on one. */
enum { SPINS_BEFORE_YIELDING = 200 };

static enum status open_host(struct comm *comm)
{
    comm->profile.resident_teams = 1;
    comm->profile.multicast = true; /* the primitives stand in for the switch */
    comm->mapping.ops = &mapping_shared_host;
    return STATUS_OK;
}

static enum status connect_host(struct comm *comm, struct courier *courier)
{
    if (!courier)
        return STATUS_OK;
    /* With too few processors, a rank that spins keeps the one that it waits for from running. */
    comm_domain(comm)->patience =
        comm->options.ranks <= cpu_usable_threads() ? SPINS_BEFORE_YIELDING : 0;
    comm_domain(comm)->abort = comm->abort_word;
    return mapping_connect(&comm->mapping, &comm->model.layout, courier);
}

static enum status run_host(struct comm *comm, struct schedule *schedule, const struct call *calls,
                            size_t count)
{
    (void)calls; /* their streams mean nothing here */
    (void)count;
    while (schedule_next(schedule, &comm->batch))
        host_run(&comm->batch);
    return STATUS_OK;
}

static enum status drain_host(struct comm *comm)
{
    (void)comm; /* its calls return only when they are done */
    return STATUS_OK;
}

static void close_host(struct comm *comm)
{
    mapping_disconnect(&comm->mapping);
}

const struct executor executor_host = {open_host, connect_host, run_host, drain_host, close_host};
