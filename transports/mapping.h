/* The mapping interface: it gives every rank of a domain the arenas of all, as plain addresses. */
#ifndef TUTTI_TRANSPORTS_MAPPING_H
#define TUTTI_TRANSPORTS_MAPPING_H

#include "src/base/layout.h"
#include "src/bootstrap/courier.h"

struct mapping;

/* A kind of memory, and a way to share it. */
struct mapping_ops {
    const char *name;

    /* Makes this rank's arena, of which `zeroed` bytes must be zero before any peer has it, and
     * attaches those of all ranks. It may round `mapping->bytes` up. */
    enum status (*connect)(struct mapping *mapping, size_t zeroed, struct courier *courier);
    void (*detach)(const struct mapping *mapping, char *address);
};

struct mapping {
    const struct mapping_ops *ops;
    int device;
    size_t bytes;
    char *arenas[MAX_DOMAIN_RANKS];
};

extern const struct mapping_ops mapping_shared_host;

/* These need the device's context to be current. The second spans the hosts of an NVLink clique,
 * where no courier opens: it and its multicast take one with nothing but `bootstrap` set. */
extern const struct mapping_ops mapping_vmm, mapping_fabric;

/* All ranks call this together, with `ops` and `device` set. Whether it succeeds or not,
 * mapping_disconnect undoes it. */
enum status mapping_connect(struct mapping *mapping, const struct layout *layout,
                            struct courier *courier);

/* Local. An arena lives on until the last rank has let go of it, so peers may still write to it. */
void mapping_disconnect(struct mapping *mapping);

/* For a kind that travels as descriptors: attaches every peer's, and closes `own`. */
typedef enum status mapping_attach(const struct mapping *mapping, int descriptor, char **address);
enum status mapping_trade(struct mapping *mapping, struct courier *courier, int own,
                          mapping_attach *attach);

/* Adds to this thread's failure whose arena it was. */
enum status mapping_blame(const struct mapping *mapping, enum status status,
                          const struct bootstrap *bootstrap, uint32_t owner);

#endif
