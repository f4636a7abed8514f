/* Each rank's kernel writes a mark to all arenas. Once all those kernels have ended, another reads
 * the rank's own arena. That is the time limit: no kernel waits, so a dead path cannot hang one. */
#include "src/comm/probe.h"

#include <string.h>

/* Memory that an earlier probe has used holds none that is alike. */
struct mark {
    uint64_t family, nanoseconds;
};
_Static_assert(sizeof(struct mark) == VECTOR_BYTES, "a mark is one store");

static const char *bus_id_of(const struct probe *probe, uint32_t place)
{
    return probe->profiles[bootstrap_rank_name(probe->domain, place)].bus_id;
}

static enum status check_peer_access(const struct probe *probe, CUdevice device)
{
    for (uint32_t place = 0; place < probe->domain->ranks; place++) {
        CUdevice peer;
        int reaches = 1;
        if (driver.cuDeviceGetByPCIBusId(&peer, bus_id_of(probe, place)) == CUDA_SUCCESS &&
            peer != device)
            TRY(CUDA(cuDeviceCanAccessPeer, &reaches, device, peer));
        if (!reaches)
            return fail(
                STATUS_SYSTEM,
                "GPU %s has no peer access to GPU %s. NCCL_P2P_DISABLE=1 skips the attempt.",
                probe->comm->profile.bus_id, bus_id_of(probe, place));
    }
    return STATUS_OK;
}

enum status probe_peer_access(const struct probe *probe, CUdevice device, struct failure *refusal)
{
    return bootstrap_vote(probe->domain, check_peer_access(probe, device), refusal);
}

/* In a bulk slot, whose content means nothing until a signal says so. */
static size_t mark_offset(const struct probe *probe, uint32_t writer)
{
    return layout_bulk(&probe->comm->model.layout, 0) + writer * sizeof(struct mark);
}

static enum status write_mark(const struct probe *probe, char *multicast, struct mark mark)
{
    struct setup_copy copy = {probe->scratch_for_kernels, sizeof mark,
                              .targets = multicast ? 1 : probe->domain->ranks,
                              .multicast = multicast != NULL};
    for (uint32_t place = 0; place < copy.targets; place++)
        copy.to[place] = (multicast ? multicast : probe->comm->mapping.arenas[place]) +
                         mark_offset(probe, probe->domain->rank);
    memcpy(probe->scratch, &mark, sizeof mark);
    return module_copy(&copy);
}

static enum status read_marks(const struct probe *probe, const struct mark *expected,
                              const char *remedy)
{
    const struct bootstrap *domain = probe->domain;
    struct setup_copy copy = {probe->comm->mapping.arenas[domain->rank] + mark_offset(probe, 0),
                              domain->ranks * sizeof *expected, .targets = 1,
                              .to = {probe->scratch_for_kernels}};
    TRY(module_copy(&copy));
    for (uint32_t place = 0; place < domain->ranks; place++)
        if (memcmp(probe->scratch + place * sizeof *expected, &expected[place], sizeof *expected) !=
            0)
            return fail(STATUS_TIMEOUT, "A test write by GPU %s (rank %u) never reached GPU %s. %s",
                        bus_id_of(probe, place), bootstrap_rank_name(domain, place),
                        probe->comm->profile.bus_id, remedy);
    return STATUS_OK;
}

enum status probe_writes(const struct probe *probe, char *multicast, struct failure *refusal)
{
    struct mark own = {probe->comm->mapping.family, now_ns()};
    TRY(bootstrap_vote(probe->domain, write_mark(probe, multicast, own), refusal));
    if (refusal->status != STATUS_OK)
        return STATUS_OK;

    struct mark all[MAX_DOMAIN_RANKS];
    TRY(bootstrap_allgather(probe->domain, &own, all, sizeof own));
    const char *remedy = multicast || probe->comm->rung == RUNG_FABRIC
                             ? "Check the NVLink fabric and its manager."
                             : "The usual causes are PCIe ACS and the IOMMU: turn them off, or "
                               "set the IOMMU to pass-through.";
    return bootstrap_vote(probe->domain, read_marks(probe, all, remedy), refusal);
}
