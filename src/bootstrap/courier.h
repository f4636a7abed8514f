/* Passes file descriptors between the ranks of one machine, at most MAX_DOMAIN_RANKS of them. */
#ifndef TUTTI_BOOTSTRAP_COURIER_H
#define TUTTI_BOOTSTRAP_COURIER_H

#include "src/bootstrap/bootstrap.h"
#include "src/bootstrap/parcel.h"

struct courier {
    struct bootstrap *bootstrap;
    int socket;
    uint64_t names[MAX_DOMAIN_RANKS];
    uint32_t passes;

    /* What has arrived and not been asked for yet, labelled with its pass. */
    struct parcel *held;
    size_t held_count;
};

/* All ranks open together. */
enum status courier_open(struct bootstrap *bootstrap, struct courier *courier);
void courier_close(struct courier *courier);

/* All ranks make the same number of these calls, but wait only for what they receive. Each sends
 * `descriptor` to `target`, and gets one if `received` is not NULL. A descriptor of -1 sends
 * nothing. No rank may be the target of two. */
enum status courier_pass(struct courier *courier, int descriptor, uint32_t target, int *received);

#endif
