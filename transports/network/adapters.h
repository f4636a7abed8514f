/* The NICs that a network may use. The first is its home. The others are listed and opened only
 * when a link needs them, and only on a transport that mends a link by moving it to another. */
#ifndef TUTTI_TRANSPORTS_NETWORK_ADAPTERS_H
#define TUTTI_TRANSPORTS_NETWORK_ADAPTERS_H

#include "transports/network/circuit.h"

enum { HOME = 0 };

struct adapter {
    struct nic nic;
    char name[NIC_NAME_BYTES + 12]; /* "mlx5_0:1" */
    struct endpoint *endpoint;      /* or NULL */
    uint32_t links;
    struct failure failure; /* of the latest try to open a link */
    int64_t failed_ms;
};

struct adapters {
    const struct transport *transport;
    struct region region;
    struct network_events events;
    struct hub *hub;

    struct adapter *all;
    uint32_t count;
    int64_t listed_ms;
};

/* A link, and the place of the adapter that it is on. */
struct mooring {
    struct link *link; /* or NULL */
    uint32_t place;
    struct card card;
    struct circuit *circuit;
};

/* Takes a struct with its first four fields set. Close it even on failure, after its links. */
enum status adapters_open(struct adapters *adapters, const struct nic *home);
void adapters_close(struct adapters *adapters);

/* Opens a link on the first adapter that can, going round from `first`, which may be any number.
 * If none can, the failure is the home's. */
enum status adapters_link(struct adapters *adapters, uint32_t first, uint32_t peer,
                          struct mooring *mooring);
void adapters_unlink(struct adapters *adapters, struct mooring *mooring);

bool adapters_home_works(struct adapters *adapters);

/* Hosts that are alike give the NICs of one rail the same mark. An unknown mark finds home. */
uint64_t adapters_mark(const struct adapters *adapters, uint32_t place);
uint32_t adapters_find(struct adapters *adapters, uint64_t mark);

bool adapters_progress(struct adapters *adapters);

#endif
