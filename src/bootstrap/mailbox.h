/* How ranks of a communicator reach each other once it exists: with a letter, to make another from
 * it, or with a query about its health. That must work when the data path has been revoked and some
 * ranks are gone. A mailbox is only a listening socket, which whoever expects either looks into. */
#ifndef TUTTI_BOOTSTRAP_MAILBOX_H
#define TUTTI_BOOTSTRAP_MAILBOX_H

#include "src/bootstrap/bootstrap.h"

#include <pthread.h>
#include <sys/queue.h>

/* Ranks that are left out know nothing of an occasion, so each set of ranks counts its own. */
struct occasion {
    const bool *left_out; /* by rank; the mailbox owns it */
    uint64_t number;
};

enum {
    QUERY_BYTES = 768,
    MOST_VISITORS = 64,
    CUT_OFF_MS = 20000, /* of silence from a rank's host, after which a call to it fails */
};

/* All that a caller says. */
struct greeting {
    struct token token;
    uint64_t is_query;
    char body[QUERY_BYTES];
};

struct mailbox {
    struct lobby *lobby;
    uint32_t rank, ranks;
    struct guard guard;
    struct token token;
    union address own;        /* with port 0 */
    union address *addresses; /* by rank */

    pthread_mutex_t lock;
    LIST_HEAD(, letter) letters;   /* for other occasions than the one that was awaited */
    LIST_HEAD(, visitor) visitors; /* with queries that have not been taken */
    unsigned visitor_count;
    atomic_uint readers; /* that are waiting for letters */
    LIST_HEAD(, occasion_count) counts;
};

void mailbox_init(struct mailbox *mailbox);
void mailbox_destroy(struct mailbox *mailbox);

/* All ranks open together. A rank that is alone need not. */
enum status mailbox_open(struct mailbox *mailbox, struct bootstrap *bootstrap);

/* The next occasion for those of `ranks` that are not in the list. */
enum status mailbox_number(struct mailbox *mailbox, uint32_t ranks, const int *left_out, int count,
                           struct occasion *occasion);

/* Writes to all other ranks of the occasion, and waits for none to read, except that TLS needs
 * each to come for its handshake. The letter holds a ticket, or why there is none. Fails with the
 * first rank that cannot be reached, after trying all. */
enum status mailbox_send(const struct mailbox *mailbox, const struct occasion *occasion,
                         const struct ticket *ticket, const struct failure *failure,
                         struct patience patience);
enum status mailbox_receive(struct mailbox *mailbox, uint32_t sender,
                            const struct occasion *occasion, struct patience patience,
                            struct ticket *ticket);

/* Begins a call to another rank's mailbox, as wire_dial does. */
struct stream mailbox_dial(const struct mailbox *mailbox, uint32_t rank);

/* As lobby_watch and lobby_take, for queries. Whoever takes a stream answers on it, and hangs up.
 */
unsigned mailbox_watch(struct mailbox *mailbox, struct pollfd sockets[LOBBY_SOCKETS]);
enum status mailbox_take_query(struct mailbox *mailbox, char body[QUERY_BYTES],
                               struct stream *stream);

/* For a forked child, whose copy of the listener would make a dead rank look alive. */
void mailbox_forget(struct mailbox *mailbox);

#endif
