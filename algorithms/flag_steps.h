/* The flag-in-data protocol. Every 8-byte word carries its own flag, so data needs no fence and no
 * signal, at the price of twice the bytes.
 *
 * Reuse. Step s uses slot s % 2. In every step a rank hears from every rank, and it ends the step
 * with a team_sync. So a rank that begins step s knows that all ranks have begun s - 1, and hence
 * have read all of s - 2, whose slot it is about to overwrite.
 *
 * Stale lines. A flag is the step's low 32 bits with bit 0 set. It is never zero, and a slot sees
 * it only once in 2^32 steps. Each sender erases its lines every 2^31 steps, so that a receiver,
 * which does not wait for the erasing, is then far from looking for any flag that it removes. */
#ifndef TUTTI_ALGORITHMS_FLAG_STEPS_H
#define TUTTI_ALGORITHMS_FLAG_STEPS_H

#include "algorithms/lane.h"

struct flag_steps {
    uint64_t *counter;
    uint64_t step;
    uint64_t chunk;
};

PORTABLE struct flag_steps flag_steps_start(const struct team *team)
{
    uint64_t *counter = lane_counter(team, FLAG_COUNTER);
    struct flag_steps steps = {counter, *counter, lane_chunk(team, 0)};
    return steps;
}

/* With `half` 0, an entry may also run on into the second half. */
PORTABLE struct inbox flag_inbox(const struct team *team, struct flag_steps steps, uint32_t half)
{
    const struct layout *layout = &team->domain->layout;
    struct inbox inbox = {layout_flag_slot(layout, team->lane, steps.step) +
                              half * layout_flag_half_bytes(layout),
                          layout_flag_sender_pitch(layout), (uint32_t)steps.step | 1};
    return inbox;
}

/* False when no step is left. */
PORTABLE bool flag_step_begin(struct team *team, struct flag_steps steps)
{
    if (steps.step == STEP_ABORTED || steps.chunk >= team->work->bytes)
        return false;
    if (steps.step % (UINT64_C(1) << 31) < FLAG_SLOTS && steps.step >= FLAG_SLOTS) {
        team_flag_erase(team, flag_inbox(team, steps, 0));
        /* Another member may send on a line that this one erased; the zeros must land first. */
        team_sync(team);
    }
    return true;
}

PORTABLE void flag_step_end(struct team *team, struct flag_steps *steps)
{
    /* No member may send the next step while another still reads this one: see Reuse. */
    if (team_sync(team)) {
        steps->step++;
        steps->chunk += (uint64_t)team->work->lanes * team->work->chunk_bytes;
        team_store_counter(team, steps->counter, steps->step);
    } else {
        steps->step = STEP_ABORTED;
        lane_abandon(team);
    }
}

#endif
