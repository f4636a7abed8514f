/* Which collectives skip the arena, and each rank's share of them. */
#ifndef TUTTI_ALGORITHMS_WINDOWS_PLAN_H
#define TUTTI_ALGORITHMS_WINDOWS_PLAN_H

#include "algorithms/plan.h"
#include "algorithms/windows/transit.h"

/* How much of each buffer peers would touch: all of it, or nothing. Both are 0 for a call that
 * cannot run on windows. */
struct exposure {
    uint64_t send, recv;
};
struct exposure passage_exposure(const struct call *call, uint32_t ranks);

/* Takes the offsets of the exposed buffers, and whether their windows have multicast. Gives the
 * call's placement, which is empty if the arena serves it better. Ranks that make the same call at
 * the same offsets get the same. */
struct placement passage_place(const struct model *model, const struct call *call,
                               struct placement offered);

double passage_microseconds(const struct model *model, const struct call *call);

/* Adds a placed call. Offsets count from `origin` in rank 0's copy. */
void passage_add(struct transit *transit, char *origin, const struct call *call);

#endif
