/* The root of a rendezvous: a thread that gives each arriving rank the next place in the tree, and
 * the address of its parent there. It stays connected only to the first, through which failures
 * pass both ways, and ends once all have arrived. */
#ifndef TUTTI_BOOTSTRAP_ROOT_H
#define TUTTI_BOOTSTRAP_ROOT_H

#include "src/bootstrap/wire.h"

/* Listens on the ticket's address, and fills in the port unless the ticket is fixed. If that
 * address `is_guess`, it also fills in the detours. */
enum status root_start(struct ticket *ticket, const struct guard *guard, bool is_guess);

/* Fixed tickets differ only in their address, of which all hosts know the port alike. */
static inline struct door root_door(const struct ticket *ticket, const struct guard *guard)
{
    return (struct door){guard, ticket->token, DOOR_ROOT,
                         ticket->fixed ? address_port(&ticket->root) : 0};
}

#endif
