/* The bulk protocol: plain stores, then one release and one signal per round.
 *
 * A chunk passes through the algorithm's stages, and a stage reads what the one before it wrote
 * `lag` rounds earlier. With a lag of 2, the fence and the hop of one round hide behind the copies
 * of the next. A lane with a single chunk has nothing to hide them behind, and uses a lag of 1.
 *
 * Reuse. A round that writes is a step, and step s writes slot s % 4. A rank signals step s only
 * once it has read all that was written up to step s - 2, and it writes step s only once it has
 * acquired every rank's signal of s - 2. So whatever step s - 4 left in the slot has been read. A
 * call acquires all of its own steps before it ends, which keeps this true across calls. The data
 * signals are thus the credits too, and no call needs a barrier at its start or its end. */
#ifndef TUTTI_ALGORITHMS_PIPELINE_H
#define TUTTI_ALGORITHMS_PIPELINE_H

#include "algorithms/lane.h"

struct pipeline {
    uint64_t first_step;
    uint64_t round;
    uint64_t steps; /* the rounds that write; `lag` more follow that only read */
    uint64_t chunks;
    uint32_t lag;
    bool aliased;
    bool running;
};

PORTABLE struct pipeline pipeline_start(const struct team *team, uint32_t stages, bool aliased)
{
    const struct work *work = team->work;
    struct pipeline pipeline;
    pipeline.first_step = *lane_counter(team, BULK_COUNTER);
    pipeline.round = 0;
    pipeline.chunks =
        divide_up(work->bytes - lane_chunk(team, 0), (uint64_t)work->lanes * work->chunk_bytes);
    pipeline.lag = pipeline.chunks > 1 ? 2 : 1;
    pipeline.steps = pipeline.chunks + (stages - 2) * pipeline.lag;
    pipeline.aliased = aliased;
    pipeline.running = pipeline.first_step != STEP_ABORTED;
    return pipeline;
}

/* Whether `stage` has work in this round, and where its chunk begins. */
PORTABLE bool pipeline_chunk(const struct team *team, const struct pipeline *pipeline,
                             uint32_t stage, uint64_t *chunk)
{
    uint64_t index = pipeline->round - stage * pipeline->lag; /* wraps while the pipeline fills */
    *chunk = lane_chunk(team, index);
    return index < pipeline->chunks;
}

/* The `index`th of `count` equal inboxes in the slot of `step`. */
PORTABLE struct inbox bulk_inbox(const struct team *team, uint64_t step, uint32_t index,
                                 uint32_t count)
{
    const struct layout *layout = &team->domain->layout;
    uint32_t pitch = 2 * layout->part_capacity / count;
    struct inbox inbox = {
        layout_bulk_slot(layout, team->lane, step) + index * layout->ranks * pitch, pitch, 0};
    return inbox;
}

PORTABLE uint64_t pipeline_writing_step(const struct pipeline *pipeline)
{
    return pipeline->first_step + pipeline->round;
}

PORTABLE uint64_t pipeline_reading_step(const struct pipeline *pipeline)
{
    return pipeline_writing_step(pipeline) - pipeline->lag;
}

/* For an algorithm of two stages, which sends once. */
PORTABLE struct inbox whole_inbox(const struct team *team, uint64_t step)
{
    return bulk_inbox(team, step, 0, 1);
}

/* For one of three stages, which sends twice. */
PORTABLE struct inbox inputs_inbox(const struct team *team, uint64_t step)
{
    return bulk_inbox(team, step, 0, 2);
}

PORTABLE struct inbox results_inbox(const struct team *team, uint64_t step)
{
    return bulk_inbox(team, step, 1, 2);
}

PORTABLE void pipeline_advance(struct team *team, struct pipeline *pipeline)
{
    uint64_t round = pipeline->round++;
    if (pipeline->round == pipeline->steps + pipeline->lag) {
        team_store_counter(team, lane_counter(team, BULK_COUNTER),
                           pipeline->first_step + pipeline->steps);
        pipeline->running = false;
        return;
    }

    uint64_t step = pipeline->first_step + round;
    if (pipeline->lag == 2 && round > 0)
        team_wait(team, step - 1, pipeline->aliased);
    /* Gathers this round's accesses for the signal, and hands the wait above to the next round. */
    pipeline->running = team_sync(team);
    if (pipeline->running && round < pipeline->steps)
        team_signal(team, step);
    if (pipeline->running && pipeline->lag == 1) {
        team_wait(team, step, pipeline->aliased);
        /* Hands the wait to the next round, which reads this very step. */
        pipeline->running = team_sync(team);
    }
    if (!pipeline->running)
        lane_abandon(team);
}

#endif
