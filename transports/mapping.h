/* The mapping interface: it gives every rank of a domain the arenas of all, as plain addresses. */
#ifndef TUTTI_TRANSPORTS_MAPPING_H
#define TUTTI_TRANSPORTS_MAPPING_H

#include "src/base/layout.h"
#include "src/bootstrap/courier.h"

struct mapping;

/* A kind of memory that can be shared through a file descriptor. */
struct mapping_ops {
    const char *name;

    /* Makes and attaches this rank's arena, of which `zeroed` bytes must be zero on return. It may
     * round `mapping->bytes` up. */
    enum status (*create)(struct mapping *mapping, size_t zeroed, char **address, int *descriptor);
    enum status (*attach)(const struct mapping *mapping, int descriptor, char **address);
    void (*detach)(const struct mapping *mapping, char *address);
};

struct mapping {
    const struct mapping_ops *ops;
    int device;
    size_t bytes;
    char *arenas[MAX_DOMAIN_RANKS];
};

extern const struct mapping_ops mapping_shared_host;
extern const struct mapping_ops mapping_vmm; /* needs the device's context to be current */

/* All ranks call this together, with `ops` and `device` set. Whether it succeeds or not,
 * mapping_disconnect undoes it. */
enum status mapping_connect(struct mapping *mapping, const struct layout *layout,
                            struct courier *courier);

/* Local. An arena lives on until the last rank has let go of it, so peers may still write to it. */
void mapping_disconnect(struct mapping *mapping);

#endif
