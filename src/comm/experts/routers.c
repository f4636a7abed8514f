#include "src/comm/experts/routers.h"

#include "src/comm/experts/router.h"

/* Over all lists, since a watchdog may ask for errors while a router is destroyed. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

static enum status describe(const struct router_shape *shape, uint64_t fault)
{
    uint32_t rank = fault_rank(fault), detail = fault_detail(fault), token = (uint32_t)fault;
    switch (fault_kind(fault)) {
    case FAULT_TOO_MANY_TOKENS:
        return fail(
            STATUS_ARGUMENT,
            "Rank %u dispatched %u tokens, so token %u is past the router's capacity. Raise "
            "maxTokens, or split the batch.",
            rank, token, shape->max_tokens);
    case FAULT_BAD_ID:
        return fail(
            STATUS_ARGUMENT,
            "Rank %u dispatched token %u, whose id %u is out of range. Use an expert from 0 "
            "to %u, or -1 for none.",
            rank, token, detail, shape->experts - 1);
    case FAULT_NO_ROOM:
        return fail(STATUS_ARGUMENT,
                    "Rank %u has no room for token %u of rank %u. Give its dispatch more capacity.",
                    rank, token, detail);
    case FAULT_OTHER_CARGO:
        return fail(STATUS_ARGUMENT,
                    "Ranks %u and %u dispatch different kinds of token. Give all ranks the same "
                    "format, rowBytes and scaleBytes.",
                    rank, detail);
    case FAULT_OUT_OF_TURN:
        return fail(STATUS_USAGE,
                    "Rank %u used slot %u of its router out of turn. Receive after each send, and "
                    "combine at most once after each dispatch.",
                    rank, detail);
    default:
        return fail(STATUS_ARGUMENT,
                    "Rank %u's call does not suit the batch in slot %u of its router. Keep the "
                    "dispatch's tokens and format, and give a combine its rows.",
                    rank, detail);
    }
}

void router_break(const struct router *router, uint64_t fault)
{
    if (!fault || router->comm->revoked)
        return;
    __atomic_store_n(router_report(router), fault, __ATOMIC_RELAXED); /* for the porters */
    comm_break(router->comm, describe(&router->shape, fault));
}

static void check(const struct router *router)
{
    router_break(router, __atomic_load_n(router_report(router), __ATOMIC_RELAXED));
}

void routers_add(struct router *router)
{
    pthread_mutex_lock(&lists_lock);
    router->next = router->comm->routers;
    router->comm->routers = router;
    pthread_mutex_unlock(&lists_lock);
}

void routers_remove(struct router *router)
{
    pthread_mutex_lock(&lists_lock);
    check(router);
    if (router->comm->routers == router)
        router->comm->routers = router->next;
    for (struct router *other = router->comm->routers; other; other = other->next)
        if (other->next == router)
            other->next = router->next;
    pthread_mutex_unlock(&lists_lock);
}

void routers_check(struct comm *comm)
{
    if (!comm->routers)
        return;
    pthread_mutex_lock(&lists_lock);
    for (const struct router *router = comm->routers; router; router = router->next)
        check(router);
    pthread_mutex_unlock(&lists_lock);
}
