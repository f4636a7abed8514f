/* How things end with one peer, for clerks and porters alike: by a farewell, or with the link. */
#ifndef TUTTI_TRANSPORTS_PROXY_PARTING_H
#define TUTTI_TRANSPORTS_PROXY_PARTING_H

#include "src/base/status.h"

#include <stdint.h>

struct parting {
    bool owes_farewell;   /* it has yet to confirm ours */
    bool has_left;        /* we have had its own */
    struct failure *loss; /* of the link, to be freed */
};

/* `farewells` counts those that all peers owe. */
void parting_await_farewell(struct parting *parting, uint32_t *farewells);
void parting_end_farewell(struct parting *parting, uint32_t *farewells);

/* Keeps this thread's latest failure. False if there is no memory for it. */
bool parting_keep_loss(struct parting *parting, enum status status);

/* The failure of rank `own`, which needs a peer that has left or is lost. `ended` is what a peer
 * that leaves has done with. */
enum status parting_explain(const struct parting *parting, uint32_t own, uint32_t peer,
                            const char *ended);

#endif
