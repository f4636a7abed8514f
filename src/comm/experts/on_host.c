/* A router in host memory. */
#include "kernels/host/experts.h"
#include "src/comm/experts/wharf.h"

#include <string.h>

static enum status connect_on_host(struct router *router, struct courier *courier)
{
    const struct routing *routing = &router->routing;
    TRY(router_map(router, courier));
    memcpy(routing->domain.arenas[routing->domain.rank] + routing->layout.contacts,
           router_contacts(router), router_contacts_bytes(routing->layout.ranks));
    return STATUS_OK;
}

static enum status run_on_host(struct router *router, struct routed_call *call, void *stream)
{
    (void)stream;
    wharf_expect(router->wharf, call, false);
    host_route(call);
    return STATUS_OK;
}

static void close_on_host(struct router *router)
{
    mapping_disconnect(&router->mapping);
}

const struct router_executor router_on_host = {&mapping_private_host, connect_on_host, run_on_host,
                                               close_on_host};
