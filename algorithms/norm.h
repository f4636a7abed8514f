/* The residual add and RMSNorm that may end an all-reduce, in the same launch.
 *
 * The all-reduce is cut as if it had no rows, so it keeps its hops, and a long row has many lanes
 * to move it. A lane then normalises the rows that lie wholly in its chunks. Rows that run on into
 * other lanes' chunks fall to whichever of those lanes finishes last, so none waits for another:
 * they count their arrivals at the place where the rows begin.
 *
 * Reuse. The last arrival returns a count to zero. Lanes of one launch may be at different works,
 * so each work of a batch has counts of its own. */
#ifndef TUTTI_ALGORITHMS_NORM_H
#define TUTTI_ALGORITHMS_NORM_H

#include "algorithms/team.h"

PORTABLE void norm_rows(struct team *team, uint64_t first, uint64_t end)
{
    uint32_t most = NORM_STRETCHES / work_norm(team->work)->row_stretches;
    for (uint64_t row = first; row < end; row += most) {
        uint32_t rows = smaller(end - row, most);
        team_add_residual(team, row, rows);
        /* A row's factor needs the sums of squares of all members. */
        team_sync(team);
        team_normalise(team, row, rows);
        /* The next rows' sums take their place. */
        team_sync(team);
    }
}

/* Of the rows that begin in the chunks of `place`: those that end there too if it is this lane's,
 * and the others if this lane came last. */
PORTABLE void norm_place(struct team *team, uint32_t place, bool came_last)
{
    const struct work *work = team->work;
    uint32_t row_bytes = work_norm(work)->norm.row_bytes;
    for (uint64_t chunk = (uint64_t)place * work->chunk_bytes; chunk < work->bytes;
         chunk += (uint64_t)work->lanes * work->chunk_bytes) {
        uint64_t end = smaller(chunk + work->chunk_bytes, work->bytes);
        uint64_t first = (chunk + row_bytes - 1) / row_bytes, unended = end / row_bytes;
        norm_rows(team, place == team->place ? first : larger(first, unended),
                  unended + (came_last && unended * row_bytes < end));
    }
}

/* Inlined, since a kernel whose parameters escape to a call reloads them in all of its loops. */
PORTABLE void run_norm(struct team *team)
{
    /* Gathers the lane's sums, for its own members and for the arrival. */
    if (!team_sync(team))
        return;
    team_arrive(team);
    /* Hands the other lanes' sums to all members. */
    team_sync(team);
    uint64_t last_at = team_came_last();
    for (uint64_t left = last_at | UINT64_C(1) << team->place; left; left &= left - 1)
        norm_place(team, lowest_place(left), last_at >> lowest_place(left) & 1);
}

/* What comes before a norm whose sums are there already: with one rank, or between domains. */
PORTABLE void norm_local(struct team *team)
{
    (void)team;
}

#endif
