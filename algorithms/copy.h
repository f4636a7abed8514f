/* Collectives within one domain that only move data. */
#ifndef TUTTI_ALGORITHMS_COPY_H
#define TUTTI_ALGORITHMS_COPY_H

#include "algorithms/flag_steps.h"
#include "algorithms/pipeline.h"

/* One hop: each rank pushes block r straight to rank r. The blocks decide whether that is an
 * all-to-all, an all-gather, a gather, a scatter or a broadcast. */
PORTABLE void copy_direct_flag(struct team *team)
{
    for (struct flag_steps steps = flag_steps_start(team); flag_step_begin(team, steps);
         flag_step_end(team, &steps)) {
        struct inbox inbox = flag_inbox(team, steps, 0);
        team_flag_scatter(team, inbox, parts_to_send(team, steps.chunk));
        team_flag_gather(team, parts_to_receive(team, steps.chunk), inbox);
    }
}

PORTABLE void copy_direct(struct team *team)
{
    for (struct pipeline pipeline = pipeline_start(team, 2, false); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t chunk;
        if (pipeline_chunk(team, &pipeline, 0, &chunk))
            team_scatter(team, whole_inbox(team, pipeline_writing_step(&pipeline)),
                         part_address(parts_to_receive(team, chunk), team->domain->rank),
                         parts_to_send(team, chunk));
        if (pipeline_chunk(team, &pipeline, 1, &chunk))
            team_gather(team, parts_to_receive(team, chunk),
                        whole_inbox(team, pipeline_reading_step(&pipeline)), false);
    }
}

/* A broadcast in two hops: the root deals slices to the others, which pass them on. So no link
 * carries more than the buffer once. */
PORTABLE void copy_relay(struct team *team)
{
    const struct work *work = team->work;
    uint32_t rank = team->domain->rank, root = work->root;
    for (struct pipeline pipeline = pipeline_start(team, 3, false); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t now = pipeline_writing_step(&pipeline), then = pipeline_reading_step(&pipeline);
        uint64_t chunk;
        if (rank == root && pipeline_chunk(team, &pipeline, 0, &chunk)) {
            team_scatter(team, inputs_inbox(team, now), NULL,
                         parts_as_slices(team, work->send, chunk, root));
            if (work->recv != work->send)
                team_copy(team, work->recv + chunk, work->send + chunk,
                          lane_chunk_bytes(team, chunk));
        }
        if (rank != root && pipeline_chunk(team, &pipeline, 1, &chunk)) {
            struct parts output = parts_as_slices(team, work->recv, chunk, root);
            const char *slice = inbox_entry(team, inputs_inbox(team, then), rank, root);
            uint32_t bytes = part_bytes(output, rank);
            team_scatter(team, results_inbox(team, now), part_address(output, rank),
                         parts_spaced(slice, bytes, 0, root, bytes));
        }
        if (rank != root && pipeline_chunk(team, &pipeline, 2, &chunk))
            team_gather(team, parts_as_slices(team, work->recv, chunk, root),
                        results_inbox(team, then), false);
    }
}

/* What every call comes to in a communicator of one rank, which has no arena. */
PORTABLE void copy_local(struct team *team)
{
    const struct work *work = team->work;
    uint64_t chunk;
    for (uint64_t index = 0; (chunk = lane_chunk(team, index)) < work->bytes; index++)
        team_copy_input(team, work->recv + chunk, work->send + chunk,
                        lane_chunk_bytes(team, chunk));
}

#endif
