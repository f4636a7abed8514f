/* Each link has a circuit to its peer, which carries TCP's puts and tells any transport when the
 * peer has gone. Circuits between the same two hubs share one connection, a trunk.
 *
 * Every circuit begins with a call, which shows its own network's token. The caller proposes a
 * place on a trunk, if it has one. If the callee still has that trunk, the call is hung up.
 * Otherwise it becomes a new trunk.
 *
 * Any thread that works on a hub moves the data of all its circuits, under the hub's lock. So a
 * network that is idle or has ended holds up no other. */
#ifndef TUTTI_TRANSPORTS_NETWORK_CIRCUIT_H
#define TUTTI_TRANSPORTS_NETWORK_CIRCUIT_H

#include "transports/network/transport.h"

#include <sys/queue.h>

struct hub;

/* Where one end has put a circuit, or would. */
struct splice {
    uint64_t hub;
    uint64_t trunk; /* or 0. The other end's name for it is the complement. */
    uint64_t circuit;
};

/* An endpoint's share of a hub. It begins as zeros, but for the region. */
struct subscriber {
    const struct region *region; /* or NULL, if its circuits carry no puts */
    struct hub *hub;
    TAILQ_HEAD(, circuit) with_news;
    bool has_moved;
};

/* A circuit's news comes in its order, and ends with the circuit. */
struct news {
    enum { NEWS_SIGNAL, NEWS_SENT, NEWS_END } kind;
    struct link *link;
    uint32_t signal;
    void *cookie;
};

/* ---- For connections ---- */

enum status circuit_open(struct hub *hub, struct circuit **circuit);

/* Afterwards the circuit touches no region. */
void circuit_close(struct circuit *circuit);

/* Whether a call to that hub has just begun that will become a trunk, so that another had better
 * wait for it. */
bool hub_expects_trunk(struct hub *hub, uint64_t far_hub);

/* For each call that a caller makes, and once for a callee. Nothing is shared with NO_HUB. */
enum { NO_HUB = 0 };
struct splice circuit_propose(struct circuit *circuit, uint64_t far_hub);
struct splice circuit_answer(struct circuit *circuit, const struct splice *proposal);

/* Takes the call's stream, whatever comes of it, once the answer has passed. */
enum status circuit_settle(struct circuit *circuit, const struct splice *other,
                           struct stream stream);

/* ---- For transports ---- */

void circuit_subscribe(struct circuit *circuit, struct subscriber *subscriber, struct link *link);

/* Returns whether any of the subscriber's data has moved since it last asked. */
bool subscriber_work(struct subscriber *subscriber);
bool subscriber_next(struct subscriber *subscriber, struct news *news);

/* Only queues. A circuit that has ended drops it. */
enum status circuit_put(struct circuit *circuit, const struct put *put);

/* Tells the other end that this one gives up the link, but stays. */
void circuit_give_up(struct circuit *circuit);

/* Ends the whole trunk. From then on the kernel acknowledges no more data, and all that it has is
 * delivered. So what the peer has seen acknowledged is never lost. */
void circuit_cut(struct circuit *circuit);

/* Of all that the trunk has sent, only so many bytes at the end could be lost with it. */
size_t circuit_backlog(const struct circuit *circuit);

/* Looks anew, and gives 0 while the circuit is open. Otherwise it gives one of these, or the errno
 * that ended the trunk. */
enum { CIRCUIT_CLOSED = -1, CIRCUIT_GIVEN_UP = -2, CIRCUIT_MISUSED = -3 };
int circuit_ending(struct circuit *circuit);

/* Fails for a circuit that has ended. */
enum status circuit_explain(struct circuit *circuit);

#endif
