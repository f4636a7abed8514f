#include "tests/network/winding.h"

#ifdef TUTTI_HAVE_VERBS
#include "transports/network/verbs/endpoint.h"
#endif
#ifdef TUTTI_HAVE_UCX
#include "transports/network/ucx/endpoint.h"
#endif

void wind_link(const struct transport *transport, struct link *base, uint64_t count)
{
#ifdef TUTTI_HAVE_VERBS
    if (transport == &transport_verbs) {
        struct verbs_link *link = (struct verbs_link *)base;
        struct verbs_endpoint *endpoint = link->endpoint;
        link->reported = link->completed = link->posted = link->queued = count;
        endpoint->delivered = endpoint->visible = endpoint->flushing = endpoint->arrived = count;
        endpoint->flushes_done = endpoint->flushes_posted = count;
    }
#endif
#ifdef TUTTI_HAVE_UCX
    if (transport == &transport_ucx) {
        struct ucx_link *link = (struct ucx_link *)base;
        link->posted = link->retired = link->delivered = count;
    }
#endif
    (void)transport, (void)base, (void)count;
}
