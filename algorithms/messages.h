/* The sends and receives of a group, put into the queues that an exchange works through. */
#ifndef TUTTI_ALGORITHMS_MESSAGES_H
#define TUTTI_ALGORITHMS_MESSAGES_H

#include "algorithms/plan.h"
#include "src/base/status.h"

struct messages {
    struct message_entry {
        struct message message;
        uint32_t phase;    /* each has launches of its own */
        uint32_t distance; /* around all ranks */
        uint64_t turn;     /* its place in its queue */
    } *entries;
    size_t count, taken;
};

/* Picks the messages out of the calls, and joins each send to self with its receive. */
enum status messages_open(struct messages *messages, const struct cluster *cluster, uint32_t rank,
                          const struct call *calls, size_t count);
void messages_close(struct messages *messages);

/* Writes an exchange of at most `room` bytes. False if none fits, or no message is left. */
bool messages_take(struct messages *messages, const struct model *model, struct work *work,
                   size_t room, double *microseconds);

#endif
