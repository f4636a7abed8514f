/* A router: memory of its own on a communicator, whose mapping, launch order and abort it shares.
 */
#ifndef TUTTI_COMM_EXPERTS_ROUTER_H
#define TUTTI_COMM_EXPERTS_ROUTER_H

#include "algorithms/experts/plan.h"
#include "src/comm/executor.h"

/* The host memory that teams see begins with the report. The contacts follow on their way to the
 * arena, and then the docks. */
enum { CONTACTS_OFFSET = CACHE_LINE_BYTES };

struct router {
    struct comm *comm;
    struct router *next; /* of the communicator's open ones, or of its retired ones */
    bool closed;
    bool captured;       /* in some graph */
    atomic_uint holders; /* the program, and the communicator */

    struct router_shape shape;
    struct routing routing;
    struct mapping mapping;
    size_t charged_bytes; /* to its GPU's budget */
    struct reservation pinned;
    struct wharf *wharf; /* NULL if there is only one domain */
};

/* The executor's share. */
struct router_executor {
    const struct mapping_ops *unshared; /* for a communicator of one rank */

    /* With the domain's courier: maps the arena, and puts the contacts there. */
    enum status (*connect)(struct router *router, struct courier *courier);
    enum status (*run)(struct router *router, struct routed_call *call, void *stream);

    /* Undoes as much of connect as was done. */
    void (*close)(struct router *router);
};

extern const struct router_executor router_on_host, router_on_gpu;

/* For executors. */
enum status router_map(struct router *router, struct courier *courier);

static inline uint32_t router_contacts_bytes(uint32_t ranks)
{
    return round_up(ranks * sizeof(struct contact), CACHE_LINE_BYTES);
}

static inline const struct contact *router_contacts(const struct router *router)
{
    return (const struct contact *)(router->pinned.region.base + CONTACTS_OFFSET);
}

static inline uint64_t *router_report(const struct router *router)
{
    return (uint64_t *)router->pinned.region.base;
}

enum status router_memory(const struct comm *comm, const struct router_shape *shape,
                          size_t *device_bytes, size_t *host_bytes);

/* All ranks call this together, even one that has an `early` failure, so that the others hear. */
enum status router_create(struct comm *comm, const struct router_shape *shape,
                          const struct failure *early, struct router **router);

/* It fills in the call's routing. */
enum status router_run(struct router *router, struct routed_call *call, void *stream);

/* The communicator may have been closed, but not freed. While a graph may hold its calls, its
 * memory stays. */
enum status router_destroy(struct router *router);

#endif
