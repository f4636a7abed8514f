/* Choosing what carries data between domains: the transport, and this rank's NICs. */
#ifndef TUTTI_COMM_CARRIER_H
#define TUTTI_COMM_CARRIER_H

#include "src/comm/comm.h"
#include "src/topo/rails.h"
#include "transports/network/transport.h"
#include "transports/proxy/pool.h"

#define CARRIER_WITHOUT_GPUDIRECT "GPUDirect is off, so data passes through host memory: %s"

struct carrier {
    const struct transport *transport;
    const char *reason; /* for it, as words that follow "since" */
    bool may_fall_back;
    uint32_t neighbours_before; /* lower ranks on this machine */

    uint32_t stripes; /* the same on all ranks, so one with fewer NICs names some twice */
    struct nic nics[MAX_STRIPES];
    uint32_t distance; /* from the GPU to the farthest of them */
    bool tries_gpudirect;
    double rate; /* of the slowest rank, in bytes per microsecond */
};

/* The transport that the settings of all ranks ask for, and that the guard allows. */
enum status carrier_prefer(struct carrier *carrier, const struct profile *profiles,
                           const struct bootstrap *bootstrap);

void carrier_use_tcp(struct carrier *carrier, const char *reason);

/* Picks this rank's NICs, and gives the stripes and the rate that it would have by itself. */
enum status carrier_choose(struct carrier *carrier, const struct profile *profile, uint32_t lanes);

/* All ranks call this together. If any has no NIC for the transport, all get the same `refusal`. */
enum status carrier_agree(struct carrier *carrier, const struct comm *comm,
                          struct bootstrap *bootstrap, struct failure *refusal);

struct pool carrier_pool(const struct carrier *carrier, const struct model *model);

#endif
