/* Reductions within one domain. In the two-shot forms one rank reduces each element and the others
 * copy its result; in the one-shot forms all reduce in the same order. Either way all get equal
 * bits. */
#ifndef TUTTI_ALGORITHMS_REDUCE_H
#define TUTTI_ALGORITHMS_REDUCE_H

#include "algorithms/flag_steps.h"
#include "algorithms/pipeline.h"
#include "algorithms/stamps.h"

/* One hop: each rank sends block r to rank r, which reduces them. The blocks decide whether that is
 * an all-reduce, a reduce-scatter or a reduce. */
PORTABLE void reduce_oneshot_flag(struct team *team)
{
    for (struct flag_steps steps = flag_steps_start(team); flag_step_begin(team, steps);
         flag_step_end(team, &steps)) {
        struct inbox inputs = flag_inbox(team, steps, 0);
        struct parts blocks = parts_to_send(team, steps.chunk);
        team_flag_scatter(team, inputs, as_terms(blocks));
        /* In place, the reduction overwrites input that other members may still be sending. */
        team_sync(team);
        team_flag_reduce(team, team->work->recv + steps.chunk, inputs,
                         part_bytes(blocks, team->domain->rank));
    }
}

/* Whether this rank's own part can go from input to output without passing through its arena.
 * Peers see no difference, so local alignment may decide. */
PORTABLE bool own_part_is_direct(const struct team *team, struct parts input)
{
    uint32_t rank = team->domain->rank;
    uintptr_t bits = (uintptr_t)part_address(input, rank) | part_bytes(input, rank);
    return (bits | (uintptr_t)team->work->recv) % VECTOR_BYTES == 0 &&
           team->work->reduction.scale.scaling == SCALING_NONE;
}

PORTABLE char *own_entry(const struct team *team, struct inbox inbox)
{
    return inbox_entry(team, inbox, team->domain->rank, team->domain->rank);
}

PORTABLE void send_terms(struct team *team, struct inbox to, struct parts input)
{
    team_scatter(team, to, own_part_is_direct(team, input) ? NULL : own_entry(team, to),
                 as_terms(input));
}

PORTABLE void reduce_into_output(struct team *team, struct inbox from, uint64_t chunk)
{
    uint32_t rank = team->domain->rank;
    struct parts input = parts_to_send(team, chunk);
    char *output = team->work->recv + chunk, *staged = own_entry(team, from);
    bool direct = own_part_is_direct(team, input);
    team_reduce(team, from, rank, direct ? output : staged, from,
                direct ? part_address(input, rank) : staged, part_bytes(input, rank));
    if (direct)
        return;
    /* Other members copy the result than those who reduced it. */
    team_sync(team);
    team_copy(team, output, staged, part_bytes(input, rank));
}

PORTABLE void reduce_oneshot(struct team *team)
{
    for (struct pipeline pipeline = pipeline_start(team, 2, false); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t chunk;
        if (pipeline_chunk(team, &pipeline, 0, &chunk))
            send_terms(team, whole_inbox(team, pipeline_writing_step(&pipeline)),
                       parts_to_send(team, chunk));
        if (pipeline_chunk(team, &pipeline, 1, &chunk))
            reduce_into_output(team, whole_inbox(team, pipeline_reading_step(&pipeline)), chunk);
    }
}

/* An all-reduce in two hops: reduce-scatter, then all-gather. */
PORTABLE void reduce_twoshot_flag(struct team *team)
{
    const struct work *work = team->work;
    for (struct flag_steps steps = flag_steps_start(team); flag_step_begin(team, steps);
         flag_step_end(team, &steps)) {
        struct inbox inputs = flag_inbox(team, steps, 0), results = flag_inbox(team, steps, 1);
        struct parts slices = parts_as_slices(team, work->send, steps.chunk, NO_ROOT);
        team_flag_scatter(team, inputs, as_terms(slices));
        team_flag_reduce_and_send(team, results, inputs, part_bytes(slices, team->domain->rank));
        team_flag_gather(team, parts_as_slices(team, work->recv, steps.chunk, NO_ROOT), results);
    }
}

enum { STAGE_SEND, STAGE_REDUCE, STAGE_RECEIVE, TWOSHOT_STAGES };

/* The same by pushing, overlapped chunk by chunk. With a root, only that gathers. It then reduces
 * no slice, since its link is full with the results alone. */
PORTABLE void reduce_twoshot(struct team *team)
{
    const struct work *work = team->work;
    uint32_t rank = team->domain->rank, root = work->root;
    for (struct pipeline pipeline = pipeline_start(team, TWOSHOT_STAGES, false); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t now = pipeline_writing_step(&pipeline), then = pipeline_reading_step(&pipeline);
        uint64_t chunk;
        if (pipeline_chunk(team, &pipeline, STAGE_SEND, &chunk))
            send_terms(team, inputs_inbox(team, now),
                       parts_as_slices(team, work->send, chunk, root));
        if (pipeline_chunk(team, &pipeline, STAGE_REDUCE, &chunk)) {
            struct inbox from = inputs_inbox(team, then), to = results_inbox(team, now);
            struct parts input = parts_as_slices(team, work->send, chunk, root);
            char *output = work->recv + chunk + part_start(input, rank);
            bool direct = own_part_is_direct(team, input);
            team_reduce(team, to, root, direct ? output : own_entry(team, to), from,
                        direct ? part_address(input, rank) : own_entry(team, from),
                        part_bytes(input, rank));
        }
        if (pipeline_chunk(team, &pipeline, STAGE_RECEIVE, &chunk) &&
            (root == NO_ROOT || root == rank))
            team_gather(team, parts_as_slices(team, work->recv, chunk, root),
                        results_inbox(team, then),
                        !own_part_is_direct(team, parts_as_slices(team, work->send, chunk, root)));
    }
}

/* With no gaps between its entries, so that it holds a chunk as the buffer does. */
PORTABLE struct inbox packed(const struct team *team, struct inbox inbox)
{
    inbox.pitch = team->work->part_bytes;
    return inbox;
}

/* An all-reduce in which the switch both sums and spreads, so each byte crosses a link about once.
 */
PORTABLE void reduce_multicast(struct team *team)
{
    const struct work *work = team->work;
    uint32_t rank = team->domain->rank;
    for (struct pipeline pipeline = pipeline_start(team, TWOSHOT_STAGES, true); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t now = pipeline_writing_step(&pipeline), then = pipeline_reading_step(&pipeline);
        uint64_t chunk;
        /* Any sooner, the first fence would have a remote store to wait for. In a batch this
         * repeats the launch's own push. */
        if (pipeline.round == 1)
            stamp_push(team->domain, team->lane);
        /* The stage that uses the links goes first, so that its stores drain behind the others. */
        if (pipeline_chunk(team, &pipeline, STAGE_REDUCE, &chunk))
            team_multicast_reduce(
                team, packed(team, results_inbox(team, now)),
                packed(team, inputs_inbox(team, then)),
                part_bytes(parts_as_slices(team, work->send, chunk, NO_ROOT), rank));
        if (pipeline_chunk(team, &pipeline, STAGE_SEND, &chunk))
            team_copy_input(team, inbox_entry(team, inputs_inbox(team, now), rank, 0),
                            work->send + chunk, lane_chunk_bytes(team, chunk));
        if (pipeline_chunk(team, &pipeline, STAGE_RECEIVE, &chunk))
            team_copy(team, work->recv + chunk,
                      inbox_entry(team, results_inbox(team, then), rank, 0),
                      lane_chunk_bytes(team, chunk));
    }
}

#endif
