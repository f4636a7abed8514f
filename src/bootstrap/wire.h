/* What ranks and the root of a rendezvous say to each other over TCP. No socket blocks.
 *
 * A rank greets the root with a hello, and is answered with an introduction. It greets the rank
 * that this names, and tells the root once it has been welcomed there. All but the greetings are
 * frames. A frame with a failure, from either side, ends the rendezvous for everyone. */
#ifndef TUTTI_BOOTSTRAP_WIRE_H
#define TUTTI_BOOTSTRAP_WIRE_H

#include "src/base/layout.h"
#include "src/bootstrap/address.h"
#include "src/bootstrap/patience.h"

#define WIRE_MAGIC UINT32_C(0x69747554) /* "Tuti" */

enum {
    /* Raised with every change to messages, arena layout, protocols or the cost model. */
    WIRE_VERSION = 2,
    WIRE_MAX_RANKS = 16384,
    WIRE_MAX_CONTRIBUTION = 4096,
    /* For a connection to open, and for a peer that is known to be listening to answer. */
    WIRE_CALL_SECONDS = 30,
};

/* Known only to the ranks of one communicator. */
struct token {
    uint64_t words[2];
};

/* The contents of an ncclUniqueId. */
struct ticket {
    uint32_t magic;
    uint32_t version;
    struct token token;
    union address root;
    bool fixed;   /* by NCCL_COMM_ID: there is no root until rank 0 starts one */
    bool guessed; /* other hosts may know the root by another of its addresses */
};

struct hello {
    struct token token;
    uint32_t rank;
    uint32_t ranks; /* 0 to dismiss a root that serves nobody any more */
    uint32_t version;
    uint32_t timeout_seconds; /* 0 for none */
    union address listener;
};

struct introduction {
    struct token token; /* for all that follows, since a fixed ticket's is no secret */
    int64_t left_ms;    /* until the root's deadline */
    uint32_t timeout_seconds;
    uint32_t place; /* in the tree */
    uint32_t parent_rank;
    union address parent;
};

/* With a status other than STATUS_OK, the bytes that follow are the failure's text. */
struct frame {
    uint32_t status;
    uint32_t bytes;
};

enum status random_fill(void *buffer, size_t bytes);

/* Tells apart data that nobody has chosen to collide. */
uint64_t digest_of(const void *data, size_t bytes);

/* Takes the same time wherever the tokens differ. */
bool tokens_equal(struct token a, struct token b);

/* Opens a listener, and fills in its port if that is 0. It is -1 or open, even on failure. */
enum status wire_listen(union address *address, int *listener);

/* Begins to connect and gives the socket, or -1 with errno set. The first send tells the outcome.
 */
int wire_dial(const union address *address);

/* Turns off Nagle's delay, and has the kernel notice a host that vanishes. */
void wire_configure(int socket);

/* Closes a socket unless it is -1, and makes it so. Unlike close alone, this reaches the peer even
 * if a forked child holds a copy. It keeps errno. */
void wire_hang_up(int *socket);

/* These move all bytes or return false with errno set, to ECONNRESET if the peer has closed. */
bool wire_send(int socket, const void *data, size_t bytes, struct patience patience);
bool wire_receive(int socket, void *data, size_t bytes, struct patience patience);
bool wire_send_frame(int socket, const void *data, size_t bytes, struct patience patience);

/* Waits only briefly, and reports nothing, since there is nothing more to be done. */
void wire_send_failure(int socket, const struct failure *failure);

/* Reads the start of a frame. One with a failure it reads whole, and otherwise `failure` is OK. */
bool wire_receive_frame(int socket, uint32_t *bytes, struct failure *failure,
                        struct patience patience);

#endif
