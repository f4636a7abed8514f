/* The trunks of the networks that share connections. transports/network/circuit.h explains them. */
#ifndef TUTTI_TRANSPORTS_NETWORK_HUB_H
#define TUTTI_TRANSPORTS_NETWORK_HUB_H

#include "transports/network/circuit.h"

/* Networks with equal keys get the same hub, unless `group` is 0. */
struct hub_key {
    uint64_t group;
    const struct transport *transport;
    struct nic nic;
    const struct guard *guard;
};

enum status hub_open(const struct hub_key *key, struct hub **hub);

/* Takes NULL too. The caller's circuits have been closed. */
void hub_close(struct hub *hub);

/* A random number, by which other hubs know it. */
uint64_t hub_name(const struct hub *hub);

#endif
