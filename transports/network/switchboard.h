/* TCP calls, made and taken, until the other end's greeting has come. Nothing blocks, and callers
 * that do not belong to the job never get past here. */
#ifndef TUTTI_TRANSPORTS_NETWORK_SWITCHBOARD_H
#define TUTTI_TRANSPORTS_NETWORK_SWITCHBOARD_H

#include "transports/network/network.h"

/* A call's first words, and the answer to them. */
struct greeting {
    struct token token;
    uint32_t from, to;
    uint32_t status; /* of a refusal, whose text is in place of the card's data */
    struct card card;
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
    union address address;
    struct guard guard;

    uint64_t number; /* of its door */
    int epoll, listener;
    int spare; /* given up when descriptors run out, to learn who is calling and tell them */
    struct call *unknown; /* callers yet to greet, the oldest first */
};

/* Takes a board with its first five fields set, and fills in the port. Close it even on failure. */
enum status switchboard_open(struct switchboard *board);
void switchboard_close(struct switchboard *board);

/* An outgoing call has no time limit but the kernel's, since a slow peer is not a dead one. */
enum status switchboard_dial(struct switchboard *board, uint32_t peer,
                             struct network_address callee, const struct card *card,
                             struct call **call);

/* A call that has its greeting, an outgoing one that has failed, or NULL. */
struct call *switchboard_next(struct switchboard *board);

/* Fails if a call could be taken only by giving up the spare descriptor. */
enum status switchboard_check_room(struct switchboard *board);

/* These return false, with errno set, if the caller has gone. */
bool switchboard_answer(const struct switchboard *board, struct stream stream, uint32_t peer,
                        const struct card *card);
bool switchboard_refuse(const struct switchboard *board, const struct call *call,
                        const struct failure *failure);

/* Both free the call. The first leaves its stream open, and the second takes NULL too. */
struct stream switchboard_hand_over(struct switchboard *board, struct call *call);
void switchboard_hang_up(struct switchboard *board, struct call *call);

#endif
