#include "src/comm/experts/wharf.h"

#include "src/comm/carrier.h"
#include "src/comm/experts/routers.h"
#include "src/comm/gateway.h"
#include "src/comm/health/watch.h"
#include "transports/proxy/proxy.h"

#include <stdlib.h>

_Static_assert(FAULT_ABORTED < 1 << (NEWS_BITS - FAULT_KIND_SHIFT), "a fault can be news");

struct wharf {
    struct router *router;
    struct docks docks;
    struct reservation depot;
    struct booking *booking;
    struct stripe {
        struct wharf *wharf;
        struct shift shift;
        _Atomic uint64_t expected; /* the latest launch, or 0 if its porter has seen that end */
    } stripes[MAX_STRIPES];

    uint64_t launches;
    atomic_bool captured;
    struct partner partners[];
};

static bool has_finished(struct docks docks, uint64_t launch)
{
    for (uint32_t lane = 0; lane < docks.lanes; lane++)
        if (__atomic_load_n(&dock_at(docks, dock_number(docks, lane, 0, TRIP_OUT))->finished,
                            __ATOMIC_ACQUIRE) < launch)
            return false;
    return true;
}

static enum outlook look_out(void *owner)
{
    struct stripe *stripe = owner;
    struct wharf *wharf = stripe->wharf;
    struct comm *comm = wharf->router->comm;
    if (comm->revoked)
        return OUTLOOK_ENDED;
    uint64_t launch = stripe->expected;
    if (launch > 0) {
        /* Even if it has just ended, since the porter must look once more. */
        if (has_finished(wharf->docks, launch))
            atomic_compare_exchange_strong(&stripe->expected, &launch, 0);
        return OUTLOOK_WORK;
    }
    return wharf->captured && comm->executor->has_graphs(comm) ? OUTLOOK_GRAPHS : OUTLOOK_QUIET;
}

/* Every rank that knows of a fault passes it on, so that none hears first that a peer has left. */
static uint64_t reported_fault(void *owner)
{
    return __atomic_load_n(router_report(((struct wharf *)owner)->router), __ATOMIC_RELAXED);
}

static void hear_of_fault(void *owner, uint64_t fault)
{
    router_break(((struct wharf *)owner)->router, fault);
}

static void give_up(void *owner, uint32_t peer, enum status status)
{
    const struct router *router = ((struct wharf *)owner)->router;
    router_break(router, reported_fault(owner));
    watch_lose_link(router->comm, peer, status);
}

static enum status open_stripe(struct wharf *wharf, const struct carrier *carrier, uint32_t stripe,
                               struct bootstrap *bootstrap)
{
    const struct comm *comm = wharf->router->comm;
    struct shift *shift = &wharf->stripes[stripe].shift;
    struct network_address address;
    struct porter_options options = {
        gateway_network(comm, carrier, stripe, wharf->depot.region, bootstrap),
        wharf->docks,
        stripe,
        carrier->stripes,
        wharf->partners,
        reported_fault,
        hear_of_fault,
        give_up,
        wharf};
    TRY(porter_open(&options, &shift->porter, &address));
    TRY(gateway_introduce(comm, bootstrap, porter_network(shift->porter), &address,
                          &wharf->booking));
    porter_greet(shift->porter);
    shift->spin_ms = comm->profile.settings.values[SETTING_PROXY_SPIN];
    shift->outlook = look_out;
    shift->owner = &wharf->stripes[stripe];
    wharf->stripes[stripe].wharf = wharf;
    return proxy_join(shift, &carrier->nics[stripe]);
}

enum status wharf_open(struct router *router, struct docks docks, struct bootstrap *bootstrap)
{
    struct comm *comm = router->comm;
    struct wharf *wharf = router->wharf =
        calloc(1, sizeof *wharf + docks.ranks * sizeof(struct partner));
    if (!wharf)
        return fail_out_of_memory();
    wharf->router = router;
    wharf->docks = docks;
    for (uint32_t rank = 0; rank < docks.ranks; rank++) {
        const struct contact *contact = &router_contacts(router)[rank];
        if (contact->place == NO_PLACE)
            wharf->partners[rank] = (struct partner){
                true, {contact->relayed || contact->from == rank, contact->via == rank}};
    }
    TRY(comm->executor->reserve(comm, router->routing.layout.depot_bytes,
                                comm->pool_on_gpu_bytes > 0, &wharf->depot));
    router->routing.depot = wharf->depot.for_kernels;

    const struct carrier *carrier = gateway_carrier(comm->gateway);
    uint32_t stripes = smaller(carrier->stripes, docks.lanes);
    for (uint32_t stripe = 0; stripe < stripes; stripe++)
        TRY(open_stripe(wharf, carrier, stripe, bootstrap));
    return STATUS_OK;
}

/* The news of a mistake is worth a wait, since only it can tell the others what went wrong. */
static bool is_in_a_hurry(struct wharf *wharf)
{
    return wharf->router->comm->revoked && !reported_fault(wharf);
}

void wharf_leave(struct router *router)
{
    struct wharf *wharf = router->wharf;
    if (!wharf)
        return;
    for (uint32_t stripe = 0; stripe < MAX_STRIPES; stripe++) {
        struct shift *shift = &wharf->stripes[stripe].shift;
        if (shift->proxy)
            proxy_leave(shift, is_in_a_hurry(wharf));
        if (shift->porter)
            porter_close(shift->porter);
        shift->porter = NULL;
    }
}

void wharf_close(struct router *router)
{
    struct wharf *wharf = router->wharf;
    if (!wharf)
        return;
    wharf_leave(router);
    router->comm->executor->release(router->comm, &wharf->depot);
    descriptors_unbook(wharf->booking);
    free(wharf);
    router->wharf = NULL;
}

void wharf_expect(struct wharf *wharf, struct routed_call *call, bool captured)
{
    if (!wharf)
        return;
    if (captured)
        wharf->captured = true;
    else
        call->routing.launch = ++wharf->launches;
    for (uint32_t stripe = 0; stripe < MAX_STRIPES && wharf->stripes[stripe].shift.proxy;
         stripe++) {
        if (!captured)
            wharf->stripes[stripe].expected = wharf->launches;
        proxy_wake(&wharf->stripes[stripe].shift);
    }
}

void wharf_cancel_expected(struct wharf *wharf)
{
    for (uint32_t stripe = 0; wharf && stripe < MAX_STRIPES; stripe++)
        wharf->stripes[stripe].expected = 0;
}
