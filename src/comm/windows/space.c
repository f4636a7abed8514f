#include "src/comm/windows/space.h"

#include "algorithms/windows/plan.h"
#include "src/base/log.h"
#include "src/cuda/context.h"

#include <inttypes.h>
#include <string.h>

#define STRIDE_UNIT (UINT64_C(1) << 32)

enum { GATES_BYTES = MAX_LANES * sizeof(struct gate) };

struct descriptor *space_descriptors(const struct space *space)
{
    return (struct descriptor *)(space->control.arenas[space->control.rank] + GATES_BYTES);
}

/* A stretch has room for all memory of the largest GPU. */
static enum status agree_on_stride(struct space *space, struct bootstrap *bootstrap,
                                   struct failure *refusal)
{
    size_t own = 0, all[MAX_DOMAIN_RANKS];
    TRY(bootstrap_vote(bootstrap, CUDA(cuDeviceTotalMem, &own, space->control.context->device),
                       refusal));
    TRY(bootstrap_allgather(bootstrap, &own, all, sizeof own));
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++)
        space->stride = larger(space->stride, round_up(all[rank], STRIDE_UNIT));
    return STATUS_OK;
}

static enum status prepare(struct space *space)
{
    TRY(vmm_granule(space->control.context->device, &space->granule));
    TRY(CUDA(cuMemAddressReserve, (CUdeviceptr *)&space->origin,
             space->comm->options.ranks * space->stride, space->granule, 0, 0));
    return windows_module_load();
}

static enum status try_multicast(struct space *space, struct courier *courier)
{
    struct failure refusal;
    TRY(multicast_connect(&space->multicast, &space->control, space->stride, courier, &refusal));
    if (refusal.status != STATUS_OK && courier->bootstrap->rank == 0)
        log_once(LOG_WARNING, "Windows have no multicast, which slows large all-reduces: %s",
                 refusal.text);
    return STATUS_OK;
}

enum status space_open(struct space *space, struct courier *courier, struct failure *refusal)
{
    const struct comm *comm = space->comm;
    space->control = (struct mapping){comm->options.ranks > 1 ? comm->mapping.ops : &mapping_vmm,
                                      comm->mapping.context, .maker = pthread_self()};
    TRY(agree_on_stride(space, courier->bootstrap, refusal));
    if (refusal->status == STATUS_OK)
        TRY(bootstrap_vote(courier->bootstrap, prepare(space), refusal));
    if (refusal->status == STATUS_OK)
        TRY(mapping_connect_bytes(&space->control,
                                  GATES_BYTES + MAX_WINDOWS * sizeof(struct descriptor),
                                  GATES_BYTES, courier, refusal));
    if (refusal->status == STATUS_OK && comm->model.multicast && comm->options.ranks > 1)
        TRY(try_multicast(space, courier));
    space->transit.domain = *comm_domain(space->comm);
    memcpy(space->transit.gates, space->control.arenas, sizeof space->transit.gates);
    space->transit.stride = space->stride;
    space->transit.to_multicast = (uintptr_t)space->multicast.address - (uintptr_t)space->origin;
    return STATUS_OK;
}

void space_close(struct space *space)
{
    multicast_disconnect(&space->multicast, &space->control);
    mapping_disconnect(&space->control);
    if (space->origin)
        driver.cuMemAddressFree((CUdeviceptr)space->origin,
                                space->comm->options.ranks * space->stride);
}

enum status space_launch(struct space *space, uint32_t digest, const struct call *calls,
                         size_t count, struct venue venue)
{
    struct transit *transit = &space->transit;
    transit->domain.entry = comm_domain(space->comm)->entry;
    transit->domain.digest = digest;
    transit->count = 0;
    for (const struct call *call = calls; call < calls + count; call++) {
        if (!call->placement.lanes)
            continue;
        if (transit->count == MAX_PASSAGES) {
            TRY(windows_module_launch(transit, venue));
            transit->count = 0;
        }
        passage_add(transit, space->origin, call);
        if (log_wants(LOG_TRACE))
            log_line(LOG_TRACE, "Rank %u runs windows-%s on %" PRIu64 " bytes in %u lanes.",
                     transit->domain.rank, call->placement.multicast ? "multicast" : "unicast",
                     call->bytes, call->placement.lanes);
    }
    return transit->count ? windows_module_launch(transit, venue) : STATUS_OK;
}
