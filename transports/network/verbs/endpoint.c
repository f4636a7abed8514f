#include "transports/network/verbs/endpoint.h"

#include "transports/network/verbs/list.h"
#include "transports/network/verbs/region.h"

#include <stdlib.h>

enum { ENTRY_BYTES = 64 }; /* what a completion or a receive pins */

static enum status open_queues(struct verbs_endpoint *endpoint)
{
    struct queues *queues = &endpoint->queues;
    const struct port *port = &queues->port;
    struct ibv_context *context = port->device->context;
    queues->domain = verbs.alloc_pd(context);
    if (!queues->domain)
        return port_fail(port, "ibv_alloc_pd", 0);

    /* Whichever meets the limit, the user should hear of all that is still to be locked. */
    size_t locked = (COMPLETIONS + MAX_RECEIVES) * ENTRY_BYTES;
    locked += endpoint->region.on_gpu ? 0 : endpoint->region.bytes;
    queues->completions = verbs.create_cq(context, COMPLETIONS, &endpoint->alarm, NULL, 0);
    if (!queues->completions)
        return port_fail(port, "ibv_create_cq", locked);
    struct ibv_srq_init_attr shape = {&endpoint->alarm, {.max_wr = MAX_RECEIVES, .max_sge = 1}};
    queues->receives = verbs.create_srq(queues->domain, &shape);
    if (!queues->receives)
        return port_fail(port, "ibv_create_srq", locked - COMPLETIONS * ENTRY_BYTES);
    endpoint->receives_owed = MAX_RECEIVES;
    return endpoint_post_receives(endpoint);
}

static enum status open_parts(struct verbs_endpoint *endpoint, const struct nic *nic)
{
    struct queues *queues = &endpoint->queues;
    TRY(port_open(nic, &queues->port));
    TRY(open_queues(endpoint));
    TRY(region_register(&queues->port, queues->domain, &endpoint->region, &endpoint->keys,
                        &endpoint->base.reach));
    return endpoint->region.needs_flush ? flush_open(queues, &endpoint->flush) : STATUS_OK;
}

static void verbs_close(struct endpoint *base)
{
    struct verbs_endpoint *endpoint = (struct verbs_endpoint *)base;
    struct queues *queues = &endpoint->queues;
    flush_close(&endpoint->flush);
    if (endpoint->keys)
        verbs.dereg_mr(endpoint->keys);
    if (queues->receives)
        verbs.destroy_srq(queues->receives);
    if (queues->completions)
        verbs.destroy_cq(queues->completions);
    if (queues->domain)
        verbs.dealloc_pd(queues->domain);
    port_close(&queues->port);
    free(endpoint);
}

static enum status verbs_open(const struct nic *nic, const struct region *region,
                              const struct network_events *events, struct endpoint **opened)
{
    struct verbs_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint)
        return fail_out_of_memory();
    endpoint->base.transport = &transport_verbs;
    endpoint->region = *region;
    endpoint->events = *events;
    TAILQ_INIT(&endpoint->busy);

    enum status status = open_parts(endpoint, nic);
    if (status == STATUS_OK)
        *opened = &endpoint->base;
    else
        verbs_close(&endpoint->base);
    return status;
}

const struct transport transport_verbs = {
    .name = "IB",
    .list = verbs_list,
    .open = verbs_open,
    .close = verbs_close,
    .link_open = verbs_link_open,
    .link_start = verbs_link_start,
    .link_cut = verbs_link_cut,
    .link_close = verbs_link_close,
    .put = verbs_put,
    .progress = verbs_progress,
};
