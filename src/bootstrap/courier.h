/* Passes file descriptors between the ranks of one machine. That a descriptor arrives, with the
 * communicator's token, is what proves two ranks to be neighbours. */
#ifndef TUTTI_BOOTSTRAP_COURIER_H
#define TUTTI_BOOTSTRAP_COURIER_H

#include "src/bootstrap/bootstrap.h"

struct courier {
    struct bootstrap *bootstrap;
    int socket;
    uint64_t names[WIRE_MAX_RANKS];
};

/* All ranks open together. */
enum status courier_open(struct bootstrap *bootstrap, struct courier *courier);
void courier_close(struct courier *courier);

/* All ranks call this together. Each sends `descriptor` to `target`, and gets one if `received` is
 * not NULL. A descriptor of -1 sends nothing. No rank may be the target of two. */
enum status courier_pass(struct courier *courier, int descriptor, uint32_t target, int *received);

#endif
