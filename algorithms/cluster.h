/* How a communicator's ranks divide into domains, whose ranks map each other's memory. Domains are
 * numbered by their lowest ranks, and a rank's place in its domain follows the ranks' order. */
#ifndef TUTTI_ALGORITHMS_CLUSTER_H
#define TUTTI_ALGORITHMS_CLUSTER_H

#include "src/base/portable.h"
#include "src/base/status.h"

struct seat {
    uint32_t domain, place;
};

struct cluster {
    uint32_t ranks, domains;
    uint32_t smallest, largest; /* of the domains */
    struct seat *seats;         /* by rank */
    uint32_t *roster;           /* where each domain's ranks begin and the last's end; then those */
};

/* `leaders` has the lowest rank of each rank's domain. */
enum status cluster_make(const uint32_t *leaders, uint32_t ranks, struct cluster *cluster);
void cluster_free(struct cluster *cluster);

static inline uint32_t cluster_domain_size(const struct cluster *cluster, uint32_t domain)
{
    return cluster->roster[domain + 1] - cluster->roster[domain];
}

static inline uint32_t cluster_rank_at(const struct cluster *cluster, struct seat seat)
{
    return cluster->roster[cluster->domains + 1 + cluster->roster[seat.domain] + seat.place];
}

static inline uint32_t cluster_roster_bytes(const struct cluster *cluster)
{
    return (cluster->domains + 1 + cluster->ranks) * sizeof *cluster->roster;
}

#endif
