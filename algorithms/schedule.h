/* Turns the calls that a group made on one communicator into as few batches as will hold them.
 * Collectives come first and in order, so they get the same lanes on every rank. Those that run
 * on windows are left out. */
#ifndef TUTTI_ALGORITHMS_SCHEDULE_H
#define TUTTI_ALGORITHMS_SCHEDULE_H

#include "algorithms/messages.h"

struct schedule {
    const struct model *model;
    uint32_t rank;
    const struct call *unplanned; /* no collective before this one is left */
    const struct call *unnormed;  /* the same for norms between domains */
    const struct call *end;
    struct messages messages;
    const struct call *counted; /* whose counts are planned, and whose rows come next */
    uint32_t digest;            /* of its collectives, for the stamps. The caller sets it. */
    bool captured;              /* in a graph. The executor sets it. */
    double microseconds;        /* modelled, for the batches so far */
};

/* Fails if the calls cannot work together. Otherwise the schedule must be closed. */
enum status schedule_open(struct schedule *schedule, const struct model *model, uint32_t rank,
                          const struct call *calls, size_t count);
void schedule_close(struct schedule *schedule);

/* Replaces the works of the batch. False when none are left. */
bool schedule_next(struct schedule *schedule, union batch *batch);

#endif
