/* TCP calls, made and taken, until the other end's greeting has come. Nothing blocks, and callers
 * that do not belong to the job never get past here. */
#ifndef TUTTI_TRANSPORTS_NETWORK_SWITCHBOARD_H
#define TUTTI_TRANSPORTS_NETWORK_SWITCHBOARD_H

#include "transports/network/circuit.h"
#include "transports/network/network.h"

/* What one end of a link that is to be made says of itself. */
struct offer {
    /* Of a refusal, whose text takes the card's place. STATUS_IN_PROGRESS means "not now". */
    uint32_t status;
    uint32_t attempt; /* of this outage */
    uint64_t dials;   /* that it has made to the other */
    uint64_t heard;   /* signals from the other */
    uint64_t nic;     /* its mark */
    uint64_t has_spare_interface;
    struct splice splice;
    struct card card;
};

/* A call's first words, and the answer to them. */
struct greeting {
    struct token token;
    uint32_t from, to;
    struct offer offer;
};

struct call {
    struct call *next_unknown;
    struct stream stream;
    bool outgoing, spoken;
    uint32_t peer;
    int error; /* the errno that ended an outgoing call, or 0 */
    int64_t began_ms;
    size_t heard;             /* bytes of the other end's greeting */
    struct greeting greeting; /* ours until it is spoken, and then the other end's */
};

struct switchboard {
    struct token token;
    uint32_t rank, ranks;
    struct network_address address;
    struct guard guard;

    int epoll, listeners[MAX_LISTENERS];
    uint32_t peers; /* that it has called or been called by, as its owner counts them */
    int spare;      /* given up when descriptors run out, to learn who is calling and tell them */
    struct call *unknown; /* callers yet to greet, the oldest first */
};

/* Takes a board with its first five fields set, and fills in the ports and the door's number. Any
 * address but the first is left out if it cannot be listened on. Close it even on failure. */
enum status switchboard_open(struct switchboard *board);
void switchboard_close(struct switchboard *board);

/* Calls the listener at `place`. The call has no time limit but the kernel's. */
enum status switchboard_dial(struct switchboard *board, uint32_t peer,
                             const struct network_address *callee, uint32_t place,
                             const struct offer *offer, struct call **call);

/* A call that has its greeting, an outgoing one that has failed, or NULL. */
struct call *switchboard_next(struct switchboard *board);

/* Fails if a call could be taken only by giving up the spare descriptor. */
enum status switchboard_check_room(struct switchboard *board);

/* Returns false, with errno set, if the caller has gone. */
bool switchboard_answer(const struct switchboard *board, struct stream stream, uint32_t peer,
                        const struct offer *offer);

/* Both free the call. The first leaves its stream open, and the second takes NULL too. */
struct stream switchboard_hand_over(struct switchboard *board, struct call *call);
void switchboard_hang_up(struct switchboard *board, struct call *call);

#endif
