#include "src/comm/gpu_domain.h"

#include "src/base/log.h"
#include "src/comm/gpu_memory.h"
#include "src/comm/probe.h"
#include "src/cuda/context.h"

#include <string.h>

enum {
    POLLS_BETWEEN_ABORT_CHECKS = 1024, /* about half a millisecond */
    /* Under Confidential Computing, a look at host memory may have to migrate its page. */
    POLLS_BETWEEN_CONFIDENTIAL_ABORT_CHECKS = 8 * POLLS_BETWEEN_ABORT_CHECKS,
    SCRATCH_OFFSET = 64 * CACHE_LINE_BYTES,
};

_Static_assert(sizeof(struct alarm) <= SCRATCH_OFFSET, "the abort word begins an alarm");

enum status gpu_domain_open(struct gpu_domain *own, struct comm *comm)
{
    uint32_t ranks = comm->options.ranks;
    uint32_t roster_bytes = cluster_roster_bytes(&(struct cluster){ranks, .domains = ranks});
    size_t scratch_bytes = larger(round_up(roster_bytes, VECTOR_BYTES), PROBE_SCRATCH_BYTES);
    TRY(gpu_reserve_pinned(SCRATCH_OFFSET + scratch_bytes, &own->pinned));
    comm->abort_word = (uint32_t *)own->pinned.region.base;
    comm_domain(comm)->abort = (const uint32_t *)own->pinned.for_kernels;
    comm_domain(comm)->patience = comm->profile.confidential
                                      ? POLLS_BETWEEN_CONFIDENTIAL_ABORT_CHECKS
                                      : POLLS_BETWEEN_ABORT_CHECKS;
    return STATUS_OK;
}

void gpu_domain_close(struct gpu_domain *own, struct comm *comm)
{
    gpu_domain_disconnect(own, comm);
    gpu_release(&own->pinned);
}

/* By a kernel: under Confidential Computing, a host copy may queue behind one that spins. */
static enum status upload_roster(const struct probe *probe)
{
    const struct model *model = &probe->comm->model;
    char *arena = probe->comm->mapping.arenas[probe->domain->rank];
    struct setup_copy copy = {probe->scratch_for_kernels,
                              round_up(model->layout.roster_bytes, VECTOR_BYTES), .targets = 1,
                              .to = {arena + layout_roster(&model->layout)}};
    memcpy(probe->scratch, model->cluster.roster, model->layout.roster_bytes);
    return copy.bytes ? module_copy(&copy) : STATUS_OK;
}

/* On such a fabric, a failed bind is reported to ruin the context. */
static enum status check_fabric(const struct profile *profile)
{
    if (nvml_fabric_is_unready(profile->uuid))
        return fail(STATUS_SYSTEM,
                    "GPU %s has not joined its NVLink fabric. Check the Fabric Manager.",
                    profile->bus_id);
    return STATUS_OK;
}

static enum status try_multicast(struct multicast *multicast, struct comm *comm,
                                 struct courier *courier, const struct probe *probe)
{
    struct failure refusal;
    TRY(bootstrap_vote(probe->domain, check_fabric(&comm->profile), &refusal));
    if (refusal.status == STATUS_OK)
        TRY(multicast_connect(multicast, &comm->mapping, comm->mapping.bytes, courier, &refusal));
    if (refusal.status == STATUS_OK)
        TRY(probe_writes(probe, multicast->address, &refusal));
    comm->model.multicast = refusal.status == STATUS_OK;
    if (!comm->model.multicast)
        multicast_disconnect(multicast, &comm->mapping);
    comm_domain(comm)->multicast = multicast->address;
    if (!comm->model.multicast && comm->options.rank == 0)
        log_line(LOG_WARNING,
                 "Multicast is off for this communicator, which slows large all-reduces: %s "
                 "NCCL_NVLS_ENABLE=0 skips the attempt.",
                 refusal.text);
    return STATUS_OK;
}

/* VMM and legacy IPC take the same path between two GPUs, so what the path lacks, both do. */
static enum status try_unicast(struct comm *comm, struct courier *courier,
                               const struct probe *probe, struct fall *fall)
{
    static const struct mapping_ops *const mappings[] = {[RUNG_FABRIC] = &mapping_fabric,
                                                         [RUNG_VMM] = &mapping_vmm,
                                                         [RUNG_IPC] = &mapping_ipc,
                                                         [RUNG_HOST] = &mapping_registered_host,
                                                         [RUNG_NETWORK] = &mapping_private};
    bool between_peers = comm->rung == RUNG_VMM || comm->rung == RUNG_IPC;
    comm->mapping.ops = mappings[comm->rung];
    if (between_peers)
        TRY(probe_peer_access(probe, comm->mapping.context->device, &fall->cause));
    if (fall->cause.status != STATUS_OK) {
        fall->to = RUNG_HOST;
        return STATUS_OK;
    }
    TRY(mapping_connect(&comm->mapping, &comm->model.layout, courier, &fall->cause));
    if (fall->cause.status != STATUS_OK || comm->rung == RUNG_NETWORK)
        return STATUS_OK;
    TRY(probe_writes(probe, NULL, &fall->cause));
    if (between_peers && fall->cause.status == STATUS_TIMEOUT)
        fall->to = RUNG_HOST;
    return STATUS_OK;
}

enum status gpu_domain_connect(struct gpu_domain *own, struct comm *comm, struct courier *courier,
                               const struct profile *profiles, struct fall *fall)
{
    struct probe probe = {comm, courier->bootstrap, profiles,
                          own->pinned.region.base + SCRATCH_OFFSET,
                          own->pinned.for_kernels + SCRATCH_OFFSET};
    TRY(try_unicast(comm, courier, &probe, fall));
    if (fall->cause.status != STATUS_OK)
        return STATUS_OK;
    TRY(upload_roster(&probe));
    return comm->model.multicast ? try_multicast(&own->multicast, comm, courier, &probe)
                                 : STATUS_OK;
}

void gpu_domain_disconnect(struct gpu_domain *own, struct comm *comm)
{
    comm->mapping.hurried = comm->aborted;
    multicast_disconnect(&own->multicast, &comm->mapping);
    mapping_disconnect(&comm->mapping);
}
