/* The root of a rendezvous: a thread in the process that made the id. It admits the ranks, relays
 * their rounds, and tells all of them the first thing that goes wrong. It ends when they leave. */
#ifndef TUTTI_BOOTSTRAP_ROOT_H
#define TUTTI_BOOTSTRAP_ROOT_H

#include "src/bootstrap/wire.h"

/* Listens on `*address` and fills in its port. */
enum status root_start(union address *address, struct token token);

#endif
