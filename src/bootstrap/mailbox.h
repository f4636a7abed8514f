/* How ranks of a communicator reach each other once it exists, to make another from it. That must
 * work when the data path has been revoked and some ranks are gone. A mailbox is only a listening
 * socket: the kernel keeps the letters until the rank comes for one, so there is no thread. */
#ifndef TUTTI_BOOTSTRAP_MAILBOX_H
#define TUTTI_BOOTSTRAP_MAILBOX_H

#include "src/bootstrap/bootstrap.h"

#include <pthread.h>
#include <sys/queue.h>

/* Ranks that are left out know nothing of an occasion, so each set of ranks counts its own. */
struct occasion {
    bool left_out[WIRE_MAX_RANKS];
    uint64_t number;
};

struct mailbox {
    int listener;
    struct token token;
    union address addresses[WIRE_MAX_RANKS];

    pthread_mutex_t lock;
    LIST_HEAD(, letter) letters; /* for other occasions than the one that was awaited */
    LIST_HEAD(, occasion_count) counts;
};

void mailbox_init(struct mailbox *mailbox);
void mailbox_destroy(struct mailbox *mailbox);

/* All ranks open together. */
enum status mailbox_open(struct mailbox *mailbox, struct bootstrap *bootstrap);

/* Gives the occasion the next number for its ranks. */
enum status mailbox_number(struct mailbox *mailbox, struct occasion *occasion);

/* Does not wait for the rank. The letter holds a ticket, or why there is none. */
enum status mailbox_send(const struct mailbox *mailbox, uint32_t rank,
                         const struct occasion *occasion, const struct ticket *ticket,
                         const struct failure *failure);
enum status mailbox_receive(struct mailbox *mailbox, uint32_t sender,
                            const struct occasion *occasion, struct patience patience,
                            struct ticket *ticket);

#endif
