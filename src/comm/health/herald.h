/* Tells all ranks of a communicator's first failure. The ranks form a tree, and each that hears
 * tells its neighbours. One that does not answer is passed over, by telling its neighbours. */
#ifndef TUTTI_COMM_HEALTH_HERALD_H
#define TUTTI_COMM_HEALTH_HERALD_H

#include "src/comm/health/inquiry.h"

enum {
    HERALD_CALLS = 16,
    PASS_OVER_MS = 300,
    /* TLS delivers nothing to a rank that has yet to answer, and a busy one may still do that. */
    HERALD_PATIENCE_MS = 1200,
};

struct herald;

/* `informant` has heard already, and is NO_RANK if this rank found it. NULL without memory: then
 * the others hear only when they ask. */
struct herald *herald_open(const struct mailbox *mailbox, const struct failure *cause,
                           uint32_t informant);
void herald_close(struct herald *herald);

/* False once it has told all that it must. */
bool herald_advance(struct herald *herald);

/* Gives the count. */
unsigned herald_watch(const struct herald *herald, struct pollfd sockets[HERALD_CALLS]);

#endif
