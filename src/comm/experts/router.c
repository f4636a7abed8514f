#include "src/comm/experts/router.h"

#include "src/base/log.h"
#include "src/comm/budget.h"
#include "src/comm/experts/routers.h"
#include "src/comm/experts/wharf.h"
#include "src/comm/health/watch.h"

#include <stdlib.h>
#include <string.h>

enum { GPU_PAGE_BYTES = 2 << 20 };

static const struct router_executor *executor_of(const struct comm *comm)
{
    return comm->profile.on_gpu ? &router_on_gpu : &router_on_host;
}

/* Whatever has proved to work for the communicator's own arena, if it has one. */
static const struct mapping_ops *arena_kind(const struct comm *comm)
{
    return comm->options.ranks > 1 ? comm->mapping.ops : executor_of(comm)->unshared;
}

static struct docks docks_for(const struct router_layout *layout, char *pinned)
{
    return (struct docks){pinned + CONTACTS_OFFSET + router_contacts_bytes(layout->ranks),
                          layout->ranks, layout->lanes, layout->slots};
}

static size_t pinned_bytes(const struct router_layout *layout)
{
    struct docks docks = {NULL, layout->ranks, layout->lanes, layout->slots};
    return CONTACTS_OFFSET + router_contacts_bytes(layout->ranks) +
           (layout->depot_bytes ? docks_bytes(docks) : 0);
}

enum status router_memory(const struct comm *comm, const struct router_shape *shape,
                          size_t *device_bytes, size_t *host_bytes)
{
    struct router_layout layout;
    TRY(router_lay_out(shape, &comm->model.cluster, &layout));
    bool arena_on_gpu = arena_kind(comm)->on_gpu, depot_on_gpu = comm->pool_on_gpu_bytes > 0;
    *device_bytes = (arena_on_gpu ? round_up(layout.arena_bytes, GPU_PAGE_BYTES) : 0) +
                    (depot_on_gpu ? round_up(layout.depot_bytes, GPU_PAGE_BYTES) : 0);
    *host_bytes = pinned_bytes(&layout) + (arena_on_gpu ? 0 : layout.arena_bytes) +
                  (depot_on_gpu ? 0 : layout.depot_bytes);
    return STATUS_OK;
}

enum status router_map(struct router *router, struct courier *courier)
{
    const struct router_layout *layout = &router->routing.layout;
    struct failure refusal;
    TRY(mapping_connect_bytes(&router->mapping, layout->arena_bytes, layout->contacts, courier,
                              &refusal));
    TRY(failure_restore(&refusal));
    struct domain *domain = &router->routing.domain;
    memcpy(domain->arenas, router->mapping.arenas, sizeof domain->arenas);
    domain->rank = courier->bootstrap->rank;
    domain->layout.ranks = courier->bootstrap->ranks;
    return STATUS_OK;
}

static enum status connect_executor(struct router *router, struct bootstrap *domain)
{
    struct courier courier = {.bootstrap = domain};
    if (router->comm->rung == RUNG_FABRIC && domain->ranks > 1) /* no descriptor can pass */
        return executor_of(router->comm)->connect(router, &courier);
    TRY(courier_open(domain, &courier));
    enum status status = executor_of(router->comm)->connect(router, &courier);
    courier_close(&courier);
    return status;
}

static enum status connect_domain(struct router *router, struct bootstrap *bootstrap)
{
    const struct cluster *cluster = &router->comm->model.cluster;
    if (cluster->domains == 1)
        return connect_executor(router, bootstrap);
    uint32_t leaders[MAX_ROUTED_RANKS];
    for (uint32_t rank = 0; rank < cluster->ranks; rank++)
        leaders[rank] = cluster_rank_at(cluster, (struct seat){cluster->seats[rank].domain, 0});
    struct bootstrap domain;
    TRY(bootstrap_subgroup(bootstrap, leaders, &domain));
    enum status status = connect_executor(router, &domain);
    bootstrap_leave(&domain, status);
    return status;
}

static enum status check_same_shape(const struct router *router, struct bootstrap *bootstrap)
{
    struct router_shape *shapes = calloc(bootstrap->ranks, sizeof *shapes);
    if (!shapes)
        return fail_out_of_memory();
    enum status status = bootstrap_allgather(bootstrap, &router->shape, shapes, sizeof *shapes);
    for (uint32_t rank = 1; status == STATUS_OK && rank < bootstrap->ranks; rank++)
        if (memcmp(&shapes[rank], shapes, sizeof *shapes) != 0)
            status =
                fail(STATUS_ARGUMENT,
                     "Ranks 0 and %u ask for different routers. Give all the same config.", rank);
    free(shapes);
    return status;
}

static enum status prepare(struct router *router)
{
    struct comm *comm = router->comm;
    const struct cluster *cluster = &comm->model.cluster;
    struct routing *routing = &router->routing;
    routing->domain = *comm_domain(comm);
    routing->rank = comm->options.rank;
    router->mapping =
        (struct mapping){arena_kind(comm), comm->mapping.context, .maker = pthread_self()};
    TRY(router_lay_out(&router->shape, cluster, &routing->layout));
    TRY(router_memory(comm, &router->shape, &router->charged_bytes, &(size_t){0}));
    TRY(budget_charge_router(comm, router->charged_bytes));
    TRY(comm->executor->reserve(comm, pinned_bytes(&routing->layout), false, &router->pinned));
    routing->report = router->pinned.for_kernels;
    struct contact *contacts = (struct contact *)router_contacts(router);
    for (uint32_t rank = 0; rank < cluster->ranks; rank++)
        contacts[rank] = router_contact(cluster, router->shape.relays, routing->rank, rank);
    return STATUS_OK;
}

static enum status set_up(struct router *router, const struct failure *early,
                          struct bootstrap *bootstrap)
{
    struct routing *routing = &router->routing;
    TRY(failure_restore(early));
    TRY(check_same_shape(router, bootstrap));
    TRY(prepare(router));
    TRY(connect_domain(router, bootstrap));
    if (routing->layout.depot_bytes > 0) {
        routing->docks = docks_for(&routing->layout, router->pinned.for_kernels);
        TRY(wharf_open(router, docks_for(&routing->layout, router->pinned.region.base), bootstrap));
    }
    /* As at init, no rank may launch while another still allocates or loads. */
    return bootstrap_barrier(bootstrap);
}

static void release(struct router *router)
{
    wharf_close(router);
    router->mapping.hurried = router->comm->aborted;
    executor_of(router->comm)->close(router);
    router->comm->executor->release(router->comm, &router->pinned);
    budget_refund_router(router->comm, router->charged_bytes);
}

static enum status meet_and_set_up(struct router *router, const struct failure *early)
{
    struct bootstrap bootstrap;
    TRY(comm_check_usable(router->comm));
    routers_release(router->comm);
    TRY(descent_meet_again(router->comm, &bootstrap));
    enum status status = set_up(router, early, &bootstrap);
    bootstrap_leave(&bootstrap, status);
    if (status != STATUS_OK) {
        release(router);
        return status;
    }
    routers_add(router);
    const struct router_layout *layout = &router->routing.layout;
    log_line(LOG_INFO, "Rank %u has a router: lanes %u, arena %zu bytes, depot %zu bytes.",
             router->routing.rank, layout->lanes, router->mapping.bytes, layout->depot_bytes);
    return STATUS_OK;
}

enum status router_create(struct comm *comm, const struct router_shape *shape,
                          const struct failure *early, struct router **created)
{
    struct router *router = calloc(1, sizeof *router);
    if (!router)
        return fail_out_of_memory();
    router->comm = comm;
    router->shape = *shape;
    router->holders = 2;
    pthread_mutex_lock(&comm->in_use);
    enum status status = meet_and_set_up(router, early);
    pthread_mutex_unlock(&comm->in_use);
    if (status == STATUS_OK)
        *created = router;
    else
        free(router);
    return status;
}

static enum status run(struct router *router, struct routed_call *call, void *stream)
{
    TRY(comm_check_usable(router->comm));
    call->routing = router->routing;
    struct journal *journal = watch_journal(router->comm);
    if (journal)
        call->routing.domain.entry =
            journal_add(journal, (struct signature){call->tokens, call->slot,
                                                    .form = call->trip == TRIP_OUT ? FORM_DISPATCH
                                                                                   : FORM_COMBINE});
    TRY(executor_of(router->comm)->run(router, call, stream));
    /* Every rank is told by its kernel, but this one's caller need not wait for that. */
    if (call->trip == TRIP_OUT && call->tokens > router->shape.max_tokens)
        router_break(router,
                     fault_make(FAULT_TOO_MANY_TOKENS, router->routing.rank, 0, call->tokens));
    return comm_check_usable(router->comm);
}

enum status router_run(struct router *router, struct routed_call *call, void *stream)
{
    pthread_mutex_lock(&router->comm->in_use);
    enum status status = run(router, call, stream);
    pthread_mutex_unlock(&router->comm->in_use);
    return status;
}

static void retire(struct router *router)
{
    routers_remove(router);
    wharf_leave(router);
    router->closed = true;
    router->next = router->comm->retired_routers;
    router->comm->retired_routers = router;
}

void routers_close(struct comm *comm)
{
    while (comm->routers)
        retire(comm->routers);
}

static void let_go(struct router *router)
{
    if (--router->holders == 0)
        free(router);
}

void routers_release(struct comm *comm)
{
    for (struct router **link = &comm->retired_routers, *router; (router = *link);) {
        if (router->captured && comm->executor->has_graphs(comm)) {
            link = &router->next;
        } else {
            *link = router->next;
            release(router);
            let_go(router);
        }
    }
}

static enum status close_router(struct router *router)
{
    struct comm *comm = router->comm;
    enum status status = STATUS_OK;
    pthread_mutex_lock(&comm->in_use);
    if (!router->closed) {
        status = comm->executor->drain(comm);
        retire(router);
        routers_release(comm);
    }
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

/* Once there is a reaper, it closes the router, and may be kept waiting meanwhile. */
enum status router_destroy(struct router *router)
{
    enum status status =
        router->comm->reaper.stage == CLOSE_OPEN ? close_router(router) : STATUS_OK;
    let_go(router);
    return status;
}
