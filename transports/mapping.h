/* The mapping interface: it gives every rank of a domain the arenas of all, as plain addresses. */
#ifndef TUTTI_TRANSPORTS_MAPPING_H
#define TUTTI_TRANSPORTS_MAPPING_H

#include "src/base/layout.h"
#include "src/bootstrap/courier.h"

#include <pthread.h>

struct mapping;

/* What a peer needs in order to attach an arena. */
struct share {
    int descriptor; /* -1 on all ranks or on none; whoever keeps it sets this to -1 */
    char bytes[128];
};

/* A kind of memory, and a way to share it. None of these waits for a peer. */
struct mapping_ops {
    const char *name;
    bool on_gpu;

    /* Makes this rank's arena, of which the first `zeroed` bytes are zero. It may round
     * `mapping->bytes` up. Once it has set the arena's address, that will be detached. */
    enum status (*create)(struct mapping *mapping, size_t zeroed, struct share *share);
    enum status (*attach)(struct mapping *mapping, uint32_t owner, struct share *share);
    void (*detach)(struct mapping *mapping, uint32_t owner);
};

struct mapping {
    const struct mapping_ops *ops;
    const struct context *context; /* of a GPU */
    pthread_t maker;               /* the thread that asked for the communicator */
    bool hurried;                  /* it is being aborted */

    uint32_t rank;
    uint64_t family; /* the same on all ranks */
    size_t bytes;
    char *arenas[MAX_DOMAIN_RANKS];
    uint64_t held[MAX_DOMAIN_RANKS]; /* what else the kind keeps for each */
};

extern const struct mapping_ops mapping_shared_host, mapping_private_host;

/* These need the context to be current. A fabric spans the hosts of an NVLink clique, where no
 * courier opens: it and its multicast take one with nothing but `bootstrap` set. A private arena is
 * for a rank that is alone in its domain. */
extern const struct mapping_ops mapping_fabric, mapping_vmm, mapping_ipc, mapping_registered_host,
    mapping_private;

/* All ranks call this together, with the first fields set. If a step fails on any of them, all get
 * the same `refusal`. Only a broken rendezvous is an error. In every case mapping_disconnect undoes
 * it. */
enum status mapping_connect(struct mapping *mapping, const struct layout *layout,
                            struct courier *courier, struct failure *refusal);

/* The same for memory with a layout of its own, of which the first `zeroed` bytes are zero. */
enum status mapping_connect_bytes(struct mapping *mapping, size_t bytes, size_t zeroed,
                                  struct courier *courier, struct failure *refusal);

/* Local. An arena lives on until the last rank has let go of it, so peers may still write to it. */
void mapping_disconnect(struct mapping *mapping);

#endif
