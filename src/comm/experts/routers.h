/* A communicator's open routers. */
#ifndef TUTTI_COMM_EXPERTS_ROUTERS_H
#define TUTTI_COMM_EXPERTS_ROUTERS_H

#include "src/comm/comm.h"

void routers_add(struct router *router);
void routers_remove(struct router *router);

/* Breaks the communicator if a kernel has reported a fault. Any thread may call it. */
void routers_check(struct comm *comm);

/* Retires those of a communicator that has drained and is about to close. */
void routers_close(struct comm *comm);

/* Frees the memory of the retired ones that no graph can hold. */
void routers_release(struct comm *comm);

/* Breaks the router's communicator, with the fault in words. A fault of 0 is none. */
void router_break(const struct router *router, uint64_t fault);

#endif
