/* All-reduce within one domain. In the two-shot forms one rank reduces each element and all copy
 * its result; in the one-shot form all reduce in the same order. Either way all get equal bits. */
#ifndef TUTTI_ALGORITHMS_ALLREDUCE_H
#define TUTTI_ALGORITHMS_ALLREDUCE_H

#include "algorithms/flag_steps.h"
#include "algorithms/pipeline.h"

/* One hop: every rank sends its whole input to every rank. */
PORTABLE void allreduce_oneshot_flag(struct team *team)
{
    const struct work *work = team->work;
    for (struct flag_steps steps = flag_steps_start(team); flag_step_begin(team, steps);
         flag_step_end(team, &steps)) {
        struct inbox inputs = flag_inbox(team, steps, 0);
        struct parts copies = parts_as_chunks(team, steps.chunk, 0);
        team_flag_scatter(team, inputs, work->send + steps.chunk, copies);
        /* In place, the reduction overwrites input that other members may still be sending. */
        team_sync(team);
        team_flag_reduce(team, work->recv + steps.chunk, inputs, copies.bytes);
    }
}

/* Two hops: reduce-scatter, then all-gather. */
PORTABLE void allreduce_twoshot_flag(struct team *team)
{
    const struct work *work = team->work;
    for (struct flag_steps steps = flag_steps_start(team); flag_step_begin(team, steps);
         flag_step_end(team, &steps)) {
        struct inbox inputs = flag_inbox(team, steps, 0), results = flag_inbox(team, steps, 1);
        struct parts slices = parts_as_slices(team, steps.chunk);
        team_flag_scatter(team, inputs, work->send + steps.chunk, slices);
        team_flag_reduce_and_send(team, results, inputs, part_bytes(slices, team->domain->rank));
        team_flag_gather(team, work->recv + steps.chunk, results, slices);
    }
}

enum { STAGE_SEND, STAGE_REDUCE, STAGE_RECEIVE, ALLREDUCE_STAGES };

PORTABLE struct inbox inputs_of(const struct team *team, uint64_t step)
{
    return bulk_inbox(team, step, 0, 2);
}

PORTABLE struct inbox results_of(const struct team *team, uint64_t step)
{
    return bulk_inbox(team, step, 1, 2);
}

/* Whether this rank's own slice can go from input to output without passing through its arena.
 * Peers see no difference, so local alignment may decide. */
PORTABLE bool own_slice_is_direct(const struct team *team, uint64_t chunk)
{
    const struct work *work = team->work;
    uint32_t bytes = part_bytes(parts_as_slices(team, chunk), team->domain->rank);
    return ((uintptr_t)work->send | (uintptr_t)work->recv | bytes) % VECTOR_BYTES == 0 &&
           work->reduction.scale.scaling == SCALING_NONE;
}

/* Reduce-scatter and all-gather by pushing, overlapped chunk by chunk. */
PORTABLE void allreduce_twoshot(struct team *team)
{
    const struct work *work = team->work;
    uint32_t rank = team->domain->rank;
    for (struct pipeline pipeline = pipeline_start(team, ALLREDUCE_STAGES, false); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t now = pipeline_writing_step(&pipeline), then = pipeline_reading_step(&pipeline);
        uint64_t chunk;
        if (pipeline_chunk(team, &pipeline, STAGE_SEND, &chunk)) {
            struct inbox to = inputs_of(team, now);
            char *own = own_slice_is_direct(team, chunk) ? NULL : inbox_entry(team, to, rank, rank);
            team_scatter(team, to, own, work->send + chunk, parts_as_slices(team, chunk));
        }
        if (pipeline_chunk(team, &pipeline, STAGE_REDUCE, &chunk)) {
            struct inbox from = inputs_of(team, then), to = results_of(team, now);
            uint64_t slice = chunk + rank * work->part_bytes;
            bool direct = own_slice_is_direct(team, chunk);
            team_reduce(team, to, direct ? work->recv + slice : inbox_entry(team, to, rank, rank),
                        from, direct ? work->send + slice : inbox_entry(team, from, rank, rank),
                        part_bytes(parts_as_slices(team, chunk), rank));
        }
        if (pipeline_chunk(team, &pipeline, STAGE_RECEIVE, &chunk))
            team_gather(team, work->recv + chunk, results_of(team, then),
                        parts_as_slices(team, chunk), !own_slice_is_direct(team, chunk));
    }
}

/* The same stages, but the switch both sums and spreads, so each byte crosses a link about once. */
PORTABLE void allreduce_multicast(struct team *team)
{
    const struct work *work = team->work;
    for (struct pipeline pipeline = pipeline_start(team, ALLREDUCE_STAGES, true); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t now = pipeline_writing_step(&pipeline), then = pipeline_reading_step(&pipeline);
        uint64_t chunk;
        /* The stage that uses the links goes first, so that its stores drain behind the others. */
        if (pipeline_chunk(team, &pipeline, STAGE_REDUCE, &chunk))
            team_multicast_reduce(team, results_of(team, now), inputs_of(team, then),
                                  part_bytes(parts_as_slices(team, chunk), team->domain->rank));
        if (pipeline_chunk(team, &pipeline, STAGE_SEND, &chunk))
            team_stage(team, inputs_of(team, now), work->send + chunk,
                       parts_as_slices(team, chunk));
        if (pipeline_chunk(team, &pipeline, STAGE_RECEIVE, &chunk))
            team_gather(team, work->recv + chunk, results_of(team, then),
                        parts_as_slices(team, chunk), true);
    }
}

#endif
