/* One more address for the arenas of a domain, at which an NVLink switch reaches all of them. */
#ifndef TUTTI_TRANSPORTS_MULTICAST_H
#define TUTTI_TRANSPORTS_MULTICAST_H

#include "src/cuda/vmm.h"
#include "transports/mapping.h"

struct multicast {
    vmm_handle handle;
    bool has_handle;
    bool bound;
    char *address;
    size_t bytes;
};

/* All ranks call this together, with their contexts current. If a step fails on any of them, all
 * end with no address and the same `refusal`. Only a broken rendezvous is an error. The arenas
 * take the first of the `bytes`, and the caller may bind other memory in the rest. */
enum status multicast_connect(struct multicast *multicast, const struct mapping *mapping,
                              size_t bytes, struct courier *courier, struct failure *refusal);
void multicast_disconnect(struct multicast *multicast, const struct mapping *mapping);

#endif
