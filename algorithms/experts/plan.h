/* Laying out a router's memory, and working out who trades with whom. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_PLAN_H
#define TUTTI_ALGORITHMS_EXPERTS_PLAN_H

#include "algorithms/cluster.h"
#include "algorithms/experts/routing.h"

/* What all ranks ask of a router. */
struct router_shape {
    uint32_t relays, experts, topk, hidden, max_tokens, token_bytes, slots, lanes;
};

/* Half of a token. */
static inline uint32_t router_most_scale_bytes(const struct router_shape *shape)
{
    return shape->token_bytes / 2;
}

/* Fails if a put would be too long for the network. */
enum status router_lay_out(const struct router_shape *shape, const struct cluster *cluster,
                           struct router_layout *layout);

struct contact router_contact(const struct cluster *cluster, bool relays, uint32_t own,
                              uint32_t other);

#endif
