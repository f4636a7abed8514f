/* The addresses that a communicator's windows share: a stretch for each rank, in which a window has
 * the same offset on all, and one such stretch of multicast addresses, since a switch has too few
 * groups for each window to take one. The context must be current in each call. */
#ifndef TUTTI_COMM_WINDOWS_SPACE_H
#define TUTTI_COMM_WINDOWS_SPACE_H

#include "kernels/cuda/windows/module.h"
#include "src/comm/comm.h"
#include "transports/multicast.h"

#include <sys/queue.h>

/* With the gates, their descriptors fill 2 MiB. */
enum { MAX_WINDOWS = 15000 };

struct space {
    LIST_ENTRY(space) link;
    struct comm *comm;
    char *origin; /* of rank 0's stretch */
    uint64_t stride;
    size_t granule;
    struct mapping control; /* the gates, and then the descriptors */
    struct multicast multicast;
    struct transit transit; /* each launch sets its passages */

    /* Under the registry's lock. */
    LIST_HEAD(, window) windows; /* the newest first */
    unsigned visitors;           /* threads that are unmapping one */
};

/* All ranks open together, and get the same `refusal`. Closing undoes as much as was done. */
enum status space_open(struct space *space, struct courier *courier, struct failure *refusal);
void space_close(struct space *space);

struct descriptor *space_descriptors(const struct space *space);

/* Launches those of the calls that have a placement. This one needs no context. */
enum status space_launch(struct space *space, uint32_t digest, const struct call *calls,
                         size_t count, struct venue venue);

#endif
