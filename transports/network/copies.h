/* Copies of the puts that a link has called sent, and that might yet be lost with it. All zeros,
 * there are none. */
#ifndef TUTTI_TRANSPORTS_NETWORK_COPIES_H
#define TUTTI_TRANSPORTS_NETWORK_COPIES_H

#include "transports/network/put_queue.h"

struct copies {
    struct put_queue puts;
    size_t weight; /* at most the bytes that they took on the link */
    size_t trimmed_weight;
};

/* Takes over the put's own copy, if it has one. */
enum status copies_keep(struct copies *copies, struct put put, const struct region *region);

/* Whether they have grown enough for a trim to be worth its system call. */
bool copies_are_many(const struct copies *copies);

/* Drops all that lie before the link's last `backlog` bytes. */
void copies_trim(struct copies *copies, size_t backlog);

/* Moves them to the front of the queue. */
enum status copies_put_back(struct copies *copies, struct put_queue *unsent);

#endif
