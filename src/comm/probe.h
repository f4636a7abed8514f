/* Finding out whether writes arrive, before any kernel comes to wait for one. A driver grants peer
 * access even where PCIe ACS or an IOMMU then drops what is sent. The context must be current. */
#ifndef TUTTI_COMM_PROBE_H
#define TUTTI_COMM_PROBE_H

#include "kernels/cuda/module.h"
#include "src/comm/executor.h"

enum { PROBE_SCRATCH_BYTES = MAX_DOMAIN_RANKS * VECTOR_BYTES };

struct probe {
    const struct comm *comm;
    struct bootstrap *domain;
    const struct profile *profiles; /* of the communicator */
    char *scratch;                  /* pinned host memory */
    char *scratch_for_kernels;
};

/* All ranks of the domain call each of these together, and get the same `refusal`. */

/* Asks the driver, which knows only the GPUs that the process can see. */
enum status probe_peer_access(const struct probe *probe, CUdevice device, struct failure *refusal);

/* Writes to every arena, through `multicast` unless that is NULL. Lost writes give STATUS_TIMEOUT.
 */
enum status probe_writes(const struct probe *probe, char *multicast, struct failure *refusal);

#endif
