/* A router's way to the other domains: its depot, and a porter on each of the communicator's NICs.
 */
#ifndef TUTTI_COMM_EXPERTS_WHARF_H
#define TUTTI_COMM_EXPERTS_WHARF_H

#include "src/comm/experts/router.h"

/* All ranks call this together, with the docks as the host sees them. Whether it succeeds or not,
 * wharf_close undoes it. */
enum status wharf_open(struct router *router, struct docks docks, struct bootstrap *bootstrap);

/* Leaving ends the traffic, after a drain. Closing frees the memory too, once no kernel of the
 * router can run any more. Both do nothing without a wharf. */
void wharf_leave(struct router *router);
void wharf_close(struct router *router);

/* Tells the proxies of a call before it is launched or `captured`, and numbers it. Both do nothing
 * with NULL. */
void wharf_expect(struct wharf *wharf, struct routed_call *call, bool captured);
void wharf_cancel_expected(struct wharf *wharf);

#endif
