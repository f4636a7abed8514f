/* The team primitives that move bulk data. */
#ifndef TUTTI_KERNELS_HOST_BULK_H
#define TUTTI_KERNELS_HOST_BULK_H

#include "kernels/host/arithmetic.h"
#include "kernels/host/order.h"

#include <string.h>

/* A result is spread to the peers in pieces of this size, while it is still in the first cache. */
enum { REDUCE_PIECE_BYTES = 8 << 10 };

PORTABLE void team_copy(struct team *team, char *output, const char *input, uint32_t bytes)
{
    const struct reduction *reduction = &team->work->reduction;
    if (reduction->scale.scaling == SCALING_NONE)
        memcpy(output, input, bytes);
    else
        arithmetic_best()->scale(output, input, bytes, reduction);
}

PORTABLE void team_scatter(struct team *team, struct inbox to, char *own, const char *input,
                           struct parts parts)
{
    uint32_t me = team->domain->rank;
    for (uint32_t distance = 1; distance < team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance);
        team_copy(team, inbox_entry(team, to, rank, me), input + rank * parts.stride,
                  part_bytes(parts, rank));
    }
    if (own)
        team_copy(team, own, input + me * parts.stride, part_bytes(parts, me));
}

PORTABLE void team_stage(struct team *team, struct inbox to, const char *input, struct parts parts)
{
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        team_copy(team, inbox_entry(team, to, team->domain->rank, rank),
                  input + rank * parts.stride, part_bytes(parts, rank));
}

PORTABLE void team_gather(struct team *team, char *output, struct inbox from, struct parts parts,
                          bool with_own)
{
    uint32_t me = team->domain->rank;
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        if (rank != me || with_own)
            memcpy(output + rank * parts.stride, inbox_entry(team, from, me, rank),
                   part_bytes(parts, rank));
}

static void reduce_and_spread(struct team *team, struct inbox to, char *own_output,
                              const char **sources, uint32_t bytes)
{
    uint32_t ranks = team->domain->layout.ranks;
    for (uint32_t at = 0; at < bytes; at += REDUCE_PIECE_BYTES) {
        uint32_t piece = smaller(bytes - at, REDUCE_PIECE_BYTES);
        arithmetic_best()->reduce(own_output + at, sources, ranks, piece, &team->work->reduction);
        for (uint32_t distance = 1; distance < ranks; distance++)
            memcpy(inbox_entry(team, to, rank_after(team, distance), team->domain->rank) + at,
                   own_output + at, piece);
        for (uint32_t rank = 0; rank < ranks; rank++)
            sources[rank] += piece;
    }
}

PORTABLE void team_reduce(struct team *team, struct inbox to, char *own_output, struct inbox from,
                          const char *own_input, uint32_t bytes)
{
    uint32_t me = team->domain->rank;
    const char *sources[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        sources[rank] = rank == me ? own_input : inbox_entry(team, from, me, rank);
    reduce_and_spread(team, to, own_output, sources, bytes);
}

/* The thread does what a switch would: it reads from every arena and writes to every arena. */
PORTABLE void team_multicast_reduce(struct team *team, struct inbox to, struct inbox from,
                                    uint32_t bytes)
{
    uint32_t me = team->domain->rank;
    const char *sources[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        sources[rank] = inbox_entry(team, from, rank, me);
    reduce_and_spread(team, to, inbox_entry(team, to, me, me), sources, bytes);
}

#endif
