/* Sets of accesses that are known to have happened: sparse vector clocks.
 *
 * A task is a kernel, a copy or the like. Tasks run on queues, each after the one before it, so
 * knowing anything of a task means knowing all of its predecessors. Within a task, every block has
 * a time that advances at each barrier and fence. */
#ifndef GPUSIM_ENGINE_KNOWLEDGE_H
#define GPUSIM_ENGINE_KNOWLEDGE_H

#include "tests/gpusim/engine/code.h"

/* A task's number is its queue's, followed by its place there, which starts at 1. */
enum { QUEUES = 1024, PLACE_BITS = 22 };
#define QUEUE_OF(task) ((task) >> PLACE_BITS)
#define WHOLE_TASK UINT32_MAX

/* Whatever these lanes of these warps did up to `time`. */
struct fact {
    uint32_t task;
    uint32_t block; /* or WHOLE_TASK */
    uint32_t time;
    uint32_t warps;
    lanes_t lanes;
    uint32_t aliased; /* an alias fence lies on the path by which it is known */
};

/* Facts in order of task and block. */
struct facts {
    const struct fact *items;
    size_t count;
};

/* An immutable set with counted references, for one host thread at a time. NULL is the empty set.
 */
struct knowledge {
    uint32_t references;
    uint32_t published; /* where the ledger has a copy, or 0 */
    size_t count;
    struct fact items[];
};

/* A moment in the life of a warp. */
struct event {
    uint32_t task;
    uint32_t block;
    uint32_t warp;
    uint32_t time;
};

INLINE struct facts facts_of(const struct knowledge *knowledge)
{
    return knowledge ? (struct facts){knowledge->items, knowledge->count} : (struct facts){0};
}

INLINE struct knowledge *knowledge_share(struct knowledge *knowledge)
{
    if (knowledge)
        knowledge->references++;
    return knowledge;
}

void knowledge_drop(struct knowledge *knowledge);
/* These replace the caller's reference by one to a larger set, or leave it if nothing is new. */
void knowledge_learn(struct knowledge **knowledge, struct facts facts);
void knowledge_learn_one(struct knowledge **knowledge, struct fact fact);
void knowledge_merge(struct knowledge **knowledge, struct knowledge *other);
void knowledge_mark_aliased(struct knowledge **knowledge);

/* Whether the facts name this task, or a later one of its queue. */
bool facts_reach(struct facts facts, uint32_t task);

/* The lanes of the event's warp for which the facts cover it. */
lanes_t facts_cover(struct facts facts, struct event event, bool needs_alias_fence);

#endif
