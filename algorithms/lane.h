/* A lane's share of the work, and the counters that carry its place from one call to the next. */
#ifndef TUTTI_ALGORITHMS_LANE_H
#define TUTTI_ALGORITHMS_LANE_H

#include "algorithms/team.h"

/* Where this lane's chunk number `index` begins. Past its last chunk, that is past the buffer. */
PORTABLE uint64_t lane_chunk(const struct team *team, uint64_t index)
{
    return (index * team->work->lanes + team->lane) * team->work->chunk_bytes;
}

PORTABLE uint32_t lane_chunk_bytes(const struct team *team, uint64_t chunk)
{
    return smaller(team->work->chunk_bytes, team->work->bytes - chunk);
}

/* Each rank gets a slice of the chunk. */
PORTABLE struct parts parts_as_slices(const struct team *team, uint64_t chunk)
{
    struct parts parts = {team->work->part_bytes, team->work->part_bytes,
                          team->work->bytes - chunk};
    return parts;
}

/* Each rank gets a whole chunk, `stride` bytes after the previous rank's. */
PORTABLE struct parts parts_as_chunks(const struct team *team, uint64_t chunk, uint64_t stride)
{
    struct parts parts = {stride, lane_chunk_bytes(team, chunk), UINT64_MAX};
    return parts;
}

/* Only this lane touches its counters, and calls on a communicator never overlap. */
PORTABLE uint64_t *lane_counter(const struct team *team, enum counter counter)
{
    const struct domain *domain = team->domain;
    return (uint64_t *)(domain->arenas[domain->rank] +
                        layout_counter(&domain->layout, team->lane, counter));
}

/* Later calls must do nothing. They would repeat this step with other data, and a slow peer could
 * take that for the data that it is still waiting for. */
PORTABLE void lane_abandon(struct team *team)
{
    team_store_counter(team, lane_counter(team, FLAG_COUNTER), STEP_ABORTED);
    team_store_counter(team, lane_counter(team, BULK_COUNTER), STEP_ABORTED);
}

#endif
