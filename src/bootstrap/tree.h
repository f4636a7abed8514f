/* The connections between the ranks of a rendezvous. They form a tree, whose places are numbered
 * level by level. In a round, records go up to the top, and all of them come down again. A failure,
 * or the loss of a link, spreads along every link from where it is first known. */
#ifndef TUTTI_BOOTSTRAP_TREE_H
#define TUTTI_BOOTSTRAP_TREE_H

#include "src/bootstrap/lobby.h"

/* The root says these too. */
#define TREE_WENT_AWAY "Rank %u went away during initialisation (%m). See its own log."
#define TREE_TIMED_OUT "Initialisation timed out after %u s. Missing ranks: %s"

enum {
    TREE_FANOUT = 8,
    /* For whoever knows more about a delay to time out first, and to be heard. */
    TREE_GRACE_SECONDS = 10,
};

struct branch {
    struct stream stream;
    uint32_t rank; /* as messages name it */
    bool heard;    /* in this round */
};

/* Its bytes follow it. */
struct record {
    uint32_t rank;
    uint32_t bytes;
};

struct tree {
    uint32_t rank; /* as messages name it */
    uint32_t place, size;
    struct guard guard;
    struct token token;
    struct patience patience;

    struct branch parent; /* the top's leads to the root, until all ranks have arrived */
    struct branch children[TREE_FANOUT];
    unsigned linked;     /* of those */
    struct lobby *lobby; /* until that is all */

    char *records;
    size_t bytes;
    bool complete; /* the records are those of a whole round */
    uint32_t rounds;
    bool watched;         /* since the last round */
    struct failure cause; /* as the other ranks have been told it */
};

static inline uint32_t tree_parent_of(uint32_t place)
{
    return place ? (place - 1) / TREE_FANOUT : 0;
}

unsigned tree_children(const struct tree *tree);

/* Opens the lobby for the children, and fills in the port. */
enum status tree_listen(struct tree *tree, union address *address);

/* The two halves of linking to a parent. It answers while it watches, or is in a round. */
enum status tree_greet(struct tree *tree, uint32_t parent_rank, const union address *parent);
enum status tree_await_welcome(struct tree *tree, const union address *parent);
enum status tree_await_children(struct tree *tree);

/* Adds a record, unless it is NULL, and leaves those of all ranks in `records`, in no order. */
enum status tree_round(struct tree *tree, const struct record *record, const void *data);

/* Between rounds, waits a little for `socket` while it listens for failures. */
enum status tree_watch(struct tree *tree, int socket);

/* Takes on a failure that is already worded for all ranks, and spreads it. */
enum status tree_end(struct tree *tree, const struct failure *cause);

/* This thread's failure, worded for the other ranks. */
struct failure tree_word(const struct tree *tree, enum status outcome);

enum status tree_fail_aborted(const struct tree *tree);
void tree_close(struct tree *tree, enum status outcome);

#endif
