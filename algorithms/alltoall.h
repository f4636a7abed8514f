/* All-to-all within one domain: every rank pushes straight to every other, in one hop. A chunk is
 * the same stretch of each of the n blocks. */
#ifndef TUTTI_ALGORITHMS_ALLTOALL_H
#define TUTTI_ALGORITHMS_ALLTOALL_H

#include "algorithms/flag_steps.h"
#include "algorithms/pipeline.h"

PORTABLE void alltoall_direct_flag(struct team *team)
{
    const struct work *work = team->work;
    for (struct flag_steps steps = flag_steps_start(team); flag_step_begin(team, steps);
         flag_step_end(team, &steps)) {
        struct inbox inbox = flag_inbox(team, steps, 0);
        struct parts blocks = parts_as_chunks(team, steps.chunk, work->bytes);
        team_flag_scatter(team, inbox, work->send + steps.chunk, blocks);
        team_flag_gather(team, work->recv + steps.chunk, inbox, blocks);
    }
}

PORTABLE void alltoall_direct(struct team *team)
{
    const struct work *work = team->work;
    char *own_block = work->recv + team->domain->rank * work->bytes;
    for (struct pipeline pipeline = pipeline_start(team, 2, false); pipeline.running;
         pipeline_advance(team, &pipeline)) {
        uint64_t chunk;
        if (pipeline_chunk(team, &pipeline, 0, &chunk))
            team_scatter(team, bulk_inbox(team, pipeline_writing_step(&pipeline), 0, 1),
                         work->send == work->recv ? NULL : own_block + chunk, work->send + chunk,
                         parts_as_chunks(team, chunk, work->bytes));
        if (pipeline_chunk(team, &pipeline, 1, &chunk))
            team_gather(team, work->recv + chunk,
                        bulk_inbox(team, pipeline_reading_step(&pipeline), 0, 1),
                        parts_as_chunks(team, chunk, work->bytes), false);
    }
}

#endif
