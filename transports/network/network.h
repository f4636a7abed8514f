/* The network interface: put, signal and progress between ranks, over any transport. Two ranks
 * connect when either first puts to the other, and involve nobody else. A link that fails is made
 * again where its transport allows, on another NIC if need be, and each put still lands once. One
 * thread at a time uses a network, and nothing here waits for a peer. */
#ifndef TUTTI_TRANSPORTS_NETWORK_NETWORK_H
#define TUTTI_TRANSPORTS_NETWORK_NETWORK_H

#include "src/bootstrap/wire.h"
#include "transports/network/transport.h"

struct network;

enum { MAX_LISTENERS = 3 };

/* Where a rank's network can be called, the best first. */
struct network_address {
    struct outlet listeners[MAX_LISTENERS];
    uint32_t count;
    uint64_t number; /* of its door, at random, since a rank may have several networks */
    uint64_t hub;    /* its name */
};

struct network_options {
    const struct transport *transport;
    struct nic nic;
    struct region region;
    struct network_events events; /* `broken` also tells of a peer that cannot be reached */
    struct token token;           /* callers without it are dropped */
    uint32_t rank, ranks;
    union address listener;    /* this rank's own, with port 0. It listens on others too. */
    const struct guard *guard; /* or NULL for none. It is copied. Only TCP can obey one. */

    /* The networks of a process that have the same transport, NIC and guard, and the same group
     * other than 0, share their connections. */
    uint64_t group;
};

enum status network_open(const struct network_options *options, struct network **network,
                         struct network_address *address);

/* What is unsent may be dropped, with no event. Afterwards nothing touches the region. A put is
 * sure to outlive this only if the peer has answered it: `sent` does not say that it arrived. */
void network_close(struct network *network);

/* How the NIC reaches the region, for the log. */
const char *network_reach(const struct network *network);

/* Copies the addresses of all ranks. It must precede the first put, but callers are admitted
 * without it. */
enum status network_introduce(struct network *network, const struct network_address *addresses);

/* Only queues. A failure comes as `broken` from a later progress, and puts to that peer are then
 * dropped. */
void network_put(struct network *network, uint32_t peer, const struct put *put);

/* Returns whether anything moved. */
bool network_progress(struct network *network);

#endif
