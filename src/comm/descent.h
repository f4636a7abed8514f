/* Making a communicator out of another, by splitting or shrinking it. */
#ifndef TUTTI_COMM_DESCENT_H
#define TUTTI_COMM_DESCENT_H

#include "src/bootstrap/mailbox.h"

enum { NO_COLOR = -1 };

struct descent {
    struct comm *parent; /* or NULL; valid until the child has connected */
    struct occasion occasion;
    bool splits;
    struct choice {
        int color, key;
    } choice;
};

/* Agrees with the parent's other ranks on the child's ticket, rank and size. A rank with no colour
 * ends with a size of 0. */
enum status descent_resolve(struct comm *child, struct patience patience);

/* Brings all ranks of a communicator to a new rendezvous, in their own order. */
enum status descent_meet_again(struct comm *comm, struct bootstrap *bootstrap);

#endif
