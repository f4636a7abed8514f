/* What ranks and the root of a rendezvous say to each other over TCP. No socket blocks.
 *
 * A rank greets the root with a hello, and is answered with an introduction. It greets the rank
 * that this names, and tells the root once it has been welcomed there. All but the greetings are
 * frames. A frame with a failure, from either side, ends the rendezvous for everyone. */
#ifndef TUTTI_BOOTSTRAP_WIRE_H
#define TUTTI_BOOTSTRAP_WIRE_H

#include "src/base/identifiers.h"
#include "src/base/layout.h"
#include "src/bootstrap/outlet.h"
#include "src/bootstrap/patience.h"
#include "src/bootstrap/stream.h"

#define WIRE_MAGIC UINT32_C(0x69747554) /* "Tuti" */

enum {
    /* Raised with every change to messages, arena layout, protocols or the cost model. */
    WIRE_VERSION = 5,
    WIRE_MAX_RANKS = 16384,
    WIRE_MAX_CONTRIBUTION = 4096,
    /* For a connection to open, and for a peer that is known to be listening to answer. */
    WIRE_CALL_SECONDS = 30,
};

/* The contents of an ncclUniqueId, which others may read and alter on its way. */
struct ticket {
    uint32_t magic;
    uint32_t version;
    struct token token;
    union address root;
    struct detours detours; /* for hosts that cannot reach it there */
    bool fixed;             /* by NCCL_COMM_ID: there is no root until rank 0 starts one */
    bool guessed;           /* other hosts may know the root by another of its addresses */
    uint8_t guard;          /* its kind, never its key */
};

struct hello {
    struct token token;
    uint32_t rank;
    uint32_t ranks; /* 0 to dismiss a root that serves nobody any more */
    uint32_t version;
    uint32_t timeout_seconds; /* 0 for none */
    union address listener;
    uint32_t guard; /* its kind */
};

struct introduction {
    struct token token; /* for all that follows, since a fixed ticket's may be guessed */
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

/* Takes the same time wherever the tokens differ. */
bool tokens_equal(struct token a, struct token b);

/* Opens a listener, and fills in its port if that is 0. It is -1 or open, even on failure. */
enum status wire_listen(union address *address, const struct guard *guard, int *listener);

/* Begins to connect, or gives no stream and sets errno. The first send tells the outcome. */
struct stream wire_dial(const union address *address, const struct door *door);

/* Turns off Nagle's delay, and sets the pace of the probes that notice a host that vanishes. */
void wire_configure(int socket);

/* A caller must have spoken. Until then its callee defers the call, and newer Linux kernels take
 * no words on a deferred call whose probe they have answered. */
void wire_begin_probes(int socket);

/* Closes a socket unless it is -1, and makes it so. Unlike close alone, this reaches the peer even
 * if a forked child holds a copy. It keeps errno. */
void wire_hang_up(int *socket);

/* These move all bytes or return false with errno set, to ECONNRESET if the peer has closed. The
 * first is for a caller's first words, and begins the probes. */
bool wire_send(struct stream stream, const void *data, size_t bytes, struct patience patience);
bool wire_receive(struct stream stream, void *data, size_t bytes, struct patience patience);
bool wire_send_frame(struct stream stream, const void *data, size_t bytes,
                     struct patience patience);

/* For a caller that will read no answer: waits until what it has sent has gone out. */
bool wire_flush(struct stream stream, struct patience patience);

/* Has a caller's next frame fail with EKEYREJECTED, whether or not it speaks TLS. */
void wire_refuse_key(int socket);

/* Waits only briefly, and reports nothing, since there is nothing more to be done. */
void wire_send_failure(struct stream stream, const struct failure *failure);

/* Reads the start of a frame. One with a failure it reads whole, and otherwise `failure` is OK. */
bool wire_receive_frame(struct stream stream, uint32_t *bytes, struct failure *failure,
                        struct patience patience);

#endif
