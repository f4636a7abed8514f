/* The root of a rendezvous: a thread that gives each arriving rank the next place in the tree, and
 * the address of its parent there. It stays connected only to the first, through which failures
 * pass both ways, and ends once all have arrived. */
#ifndef TUTTI_BOOTSTRAP_ROOT_H
#define TUTTI_BOOTSTRAP_ROOT_H

#include "src/bootstrap/wire.h"

/* Listens on the ticket's address, and fills in the port unless the ticket is fixed. */
enum status root_start(struct ticket *ticket);

#endif
