/* The network's half of a clerk: each message from its ask until it has been matched and moved. */
#ifndef TUTTI_TRANSPORTS_PROXY_ERRANDS_H
#define TUTTI_TRANSPORTS_PROXY_ERRANDS_H

#include "transports/proxy/clerk.h"
#include "transports/proxy/notes.h"

#include <sys/queue.h>

enum errand_state {
    ERRAND_AWAITS_SENDER,
    ERRAND_AWAITS_SLOT, /* to grant */
    ERRAND_AWAITS_DATA,
    ERRAND_AWAITS_GRANT,
    ERRAND_READY, /* for its answer */
    ERRAND_SENDING,
    ERRAND_OVER,
};

struct errand {
    LIST_ENTRY(errand) link; /* among its peer's, while a note may come for it */
    enum errand_state state;
    bool sends;
    uint32_t peer, bytes;
    union note note; /* names the message, and its place at the receiver */
    uint32_t slot;   /* that a send is filled in */
};

struct errands {
    struct clerk_options options;
    struct network *network;
    struct peer **peers;
    uint32_t taken_slots[MAX_LANES][2]; /* a bit for each, of receives and of sends */
    uint32_t farewells;                 /* that have not been heard */
    bool failed;
};

/* The struct stays where it is. Closing undoes as much of opening as was done. */
enum status errands_open(struct errands *errands, const struct clerk_options *options,
                         struct network_address *address);
void errands_close(struct errands *errands);

/* Closes the network. No errand moves any more. */
void errands_hang_up(struct errands *errands);

void errand_begin(struct errands *errands, struct errand *errand, uint32_t lane, bool in_exchange,
                  uint64_t ask);

/* Grants a slot if the errand awaits one and one is free. */
void errand_try_grant(struct errands *errands, struct errand *errand);

/* Gives the errand's buffer, if it can have it now. */
bool errand_try_lend(struct errands *errands, struct errand *errand, uint64_t *offset);

/* The kernel is done with the buffer. */
void errand_take_back(struct errands *errands, struct errand *errand);

void errands_say_farewell(struct errands *errands);

#endif
