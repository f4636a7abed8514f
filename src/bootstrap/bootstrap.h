/* How the ranks of a new communicator find each other and agree, before any data path exists.
 * Every rank makes the same calls in the same order, or leaves with its failure. */
#ifndef TUTTI_BOOTSTRAP_BOOTSTRAP_H
#define TUTTI_BOOTSTRAP_BOOTSTRAP_H

#include "src/bootstrap/patience.h"
#include "src/bootstrap/wire.h"

struct bootstrap {
    int socket;
    uint32_t rank;
    uint32_t ranks;
    struct token token;
    struct patience patience;
};

/* Starts a rendezvous in this process. */
enum status ticket_make(struct ticket *ticket);
enum status ticket_check(const struct ticket *ticket);

/* Ends a rendezvous that no rank will join. */
void ticket_dismiss(const struct ticket *ticket);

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

#endif
