/* What every collective comes to in a communicator of one rank, which has no arena. */
#ifndef TUTTI_ALGORITHMS_LOCAL_H
#define TUTTI_ALGORITHMS_LOCAL_H

#include "algorithms/lane.h"

PORTABLE void local_copy(struct team *team)
{
    const struct work *work = team->work;
    uint64_t chunk;
    for (uint64_t index = 0; (chunk = lane_chunk(team, index)) < work->bytes; index++)
        team_copy(team, work->recv + chunk, work->send + chunk, lane_chunk_bytes(team, chunk));
}

#endif
