/* A lane's share of the work, and the counters that carry its place from one call to the next. */
#ifndef TUTTI_ALGORITHMS_LANE_H
#define TUTTI_ALGORITHMS_LANE_H

#include "algorithms/team.h"

/* Where this lane's chunk number `index` begins. Past its last chunk, that is past the buffer. */
PORTABLE uint64_t lane_chunk(const struct team *team, uint64_t index)
{
    return (index * team->work->lanes + team->place) * team->work->chunk_bytes;
}

PORTABLE uint32_t lane_chunk_bytes(const struct team *team, uint64_t chunk)
{
    return smaller(team->work->chunk_bytes, team->work->bytes - chunk);
}

PORTABLE struct parts parts_spaced(const char *start, uint32_t bytes, uint32_t stride,
                                   uint32_t absent, uint64_t limit)
{
    struct parts parts = {false, false, bytes, NULL, 0, (char *)start, stride, absent, limit};
    return parts;
}

/* Each rank but `absent` has a slice of the buffer's chunk. */
PORTABLE struct parts parts_as_slices(const struct team *team, const char *buffer, uint64_t chunk,
                                      uint32_t absent)
{
    const struct work *work = team->work;
    return parts_spaced(buffer + chunk, work->part_bytes, work->part_bytes, absent,
                        work->bytes - chunk);
}

PORTABLE struct parts parts_of_blocks(const struct team *team, const struct block *blocks,
                                      uint64_t chunk)
{
    struct parts parts = {true,    false, lane_chunk_bytes(team, chunk), blocks, chunk, NULL, 0,
                          NO_ROOT, 0};
    return parts;
}

PORTABLE struct parts as_terms(struct parts parts)
{
    parts.terms = true;
    return parts;
}

PORTABLE struct parts parts_to_send(const struct team *team, uint64_t chunk)
{
    return parts_of_blocks(team, work_blocks(team->work), chunk);
}

PORTABLE struct parts parts_to_receive(const struct team *team, uint64_t chunk)
{
    return parts_of_blocks(team, work_blocks(team->work) + team->domain->layout.ranks, chunk);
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
    member_store(&((struct alarm *)team->domain->abort)->abandoned, 1);
}

#endif
