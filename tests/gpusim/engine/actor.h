/* A running task's place in the order: what preceded it, and how its threads learn more. A thread
 * keeps only what it has learned since; each task named there stands for that task's past too. */
#ifndef GPUSIM_ENGINE_ACTOR_H
#define GPUSIM_ENGINE_ACTOR_H

#include "tests/gpusim/engine/ledger.h"

struct engine_clock {
    struct knowledge *known;
};

struct past {
    uint32_t task;
    struct knowledge *known;
};

struct actor {
    uint32_t task;
    int gpu;
    struct task_entry *entry;
    struct knowledge *start;
    struct past *pasts; /* of the other tasks that it has had to look up */
    size_t past_count;
    uint32_t finished[QUEUES]; /* the latest task of each queue that is wholly in `start` */
};

/* A signal that has been read, with what acquiring it brings. */
struct hearsay {
    struct event writer; /* its time is 0 if the writer's own accesses are not released */
    lanes_t writer_lanes;
    uint32_t facts;
    enum scope distance;
};

void actor_begin(struct actor *actor, const char *name, int gpu, const struct engine_clock *clock);
/* Adds the task and all that its threads have learned to the clock. */
void actor_end(struct actor *actor, struct knowledge *learned, struct engine_clock *clock);

INLINE bool actor_follows(const struct actor *actor, uint32_t task)
{
    return task <= actor->finished[QUEUE_OF(task)];
}

/* The narrowest scope that holds both a block of this task and a block of another. */
INLINE enum scope actor_distance(const struct actor *actor, uint32_t block, uint32_t other_task,
                                 uint32_t other_block)
{
    if (other_task == actor->task)
        return other_block == block ? SCOPE_BLOCK : SCOPE_GPU;
    bool same_gpu = actor->gpu != GPUSIM_HOST && ledger_gpu_of(other_task) == actor->gpu;
    return same_gpu ? SCOPE_GPU : SCOPE_SYSTEM;
}

/* The lanes for which an event happens before a thread that has learned `learned`. */
lanes_t actor_knows(struct actor *actor, const struct knowledge *learned, struct event event,
                    bool needs_alias_fence);

struct hearsay hearsay_of(const struct signal *signal, enum scope distance);
void hearsay_learn(struct knowledge **learned, const struct hearsay *hearsay);

#endif
