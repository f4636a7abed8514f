/* How the ranks of a new communicator find each other and agree, before any data path exists.
 * Every rank makes the same calls in the same order, or leaves with its failure. */
#ifndef TUTTI_BOOTSTRAP_BOOTSTRAP_H
#define TUTTI_BOOTSTRAP_BOOTSTRAP_H

#include "src/bootstrap/ticket.h"
#include "src/bootstrap/tree.h"

struct bootstrap {
    uint32_t rank;
    uint32_t ranks;
    struct token token;
    union address address;  /* at which peers can reach this rank, with port 0 */
    union address detour;   /* by which it reached the root, if it took one */
    struct detours offered; /* by a rank on the root's host, whose `address` is only a guess */
    uint32_t *names;        /* of a subgroup's ranks, or NULL */
    struct tree tree;
};

/* Does not wait for later ranks. They may wait for this one's next call, which should come soon.
 * After a failure there is nothing to leave. */
enum status bootstrap_join(const struct ticket *ticket, uint32_t rank, uint32_t ranks,
                           struct patience patience, struct bootstrap *bootstrap);

/* With a failure, the other ranks' next call gives STATUS_REMOTE and this thread's text. */
void bootstrap_leave(struct bootstrap *bootstrap, enum status outcome);

/* `bytes` is at most WIRE_MAX_CONTRIBUTION. */
enum status bootstrap_allgather(struct bootstrap *bootstrap, const void *mine, void *all,
                                size_t bytes);
enum status bootstrap_barrier(struct bootstrap *bootstrap);

/* For a step that all ranks can do without: gives every rank the outcome of the lowest rank that
 * failed, if any did. */
enum status bootstrap_vote(struct bootstrap *bootstrap, enum status mine, struct failure *verdict);

/* Sets machines[r] to the lowest rank that shares rank r's machine: one that a courier can reach
 * from there, and whose NCCL_HOSTID is the same. Fails if there are several, and the guard
 * allows only one. It also settles this rank's address, which may have been a guess. */
enum status bootstrap_locate(struct bootstrap *bootstrap, uint32_t *machines);

/* Gives the ranks with equal values in `groups`, which all ranks pass alike, a bootstrap of their
 * own, in which they keep their order. After a failure there is no child to leave. A rank that
 * fails later, in either, must leave both with that failure. */
enum status bootstrap_subgroup(struct bootstrap *parent, const uint32_t *groups,
                               struct bootstrap *child);

/* What the communicator calls a rank of this bootstrap, for messages. */
uint32_t bootstrap_rank_name(const struct bootstrap *bootstrap, uint32_t rank);

#endif
