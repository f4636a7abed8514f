/* What ranks and the root of a rendezvous say to each other over TCP.
 *
 * A rank sends a hello. Then, round after round, every rank sends one frame and the root answers
 * with all of them. A failure, from either side, ends the rendezvous for everyone. */
#ifndef TUTTI_BOOTSTRAP_WIRE_H
#define TUTTI_BOOTSTRAP_WIRE_H

#include "src/base/layout.h"
#include "src/bootstrap/address.h"

#define WIRE_MAGIC UINT32_C(0x69747554) /* "Tuti" */

enum {
    /* Raised with every change to messages, arena layout, protocols or the cost model. */
    WIRE_VERSION = 1,
    WIRE_MAX_RANKS = MAX_DOMAIN_RANKS,
    WIRE_MAX_CONTRIBUTION = 1024,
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
    uint64_t process;
    union address root;
};

struct hello {
    struct token token;
    uint32_t rank;
    uint32_t ranks;
    uint32_t timeout_seconds; /* 0 for none */
    uint32_t in_root_process;
};

/* With a status other than STATUS_OK, the bytes that follow are the failure's text. */
struct frame {
    uint32_t status;
    uint32_t bytes;
};

enum status random_fill(void *buffer, size_t bytes);

/* Takes the same time wherever the tokens differ. */
bool tokens_equal(struct token a, struct token b);

/* Opens a listener that never blocks, and fills in its port. It is -1 or open, even on failure. */
enum status wire_listen(union address *address, int *listener);

/* Connects, sends and gives the socket, or gives -1 with errno set. */
int wire_call(const union address *address, const void *greeting, size_t bytes);

/* These move all bytes or return false with errno set, to ECONNRESET if the peer has closed. */
bool wire_send(int socket, const void *data, size_t bytes);
bool wire_receive(int socket, void *data, size_t bytes);
bool wire_send_frame(int socket, enum status status, const void *data, size_t bytes);

/* Reads the text that follows a failure's frame. */
bool wire_receive_failure(int socket, struct frame frame, struct failure *failure);

/* Turns off Nagle's delay, and bounds each later send and receive unless `seconds` is 0. */
void wire_configure(int socket, unsigned seconds);

#endif
