/* The team primitives that move bulk data. */
#ifndef TUTTI_KERNELS_HOST_BULK_H
#define TUTTI_KERNELS_HOST_BULK_H

#include "kernels/host/arithmetic.h"
#include "kernels/host/order.h"
#include "kernels/host/push.h"

#include <string.h>

/* A result is spread to the peers in pieces of this size, while it is still in the first cache. */
enum { REDUCE_PIECE_BYTES = 8 << 10 };

/* An output with blocks this long will not stay in the caches, so its old lines are not fetched. */
enum { UNCACHED_BLOCK_BYTES = 4 << 20 };

/* It may take other memory for the output, which only costs time. */
PORTABLE bool is_in_long_output(const struct team *team, const char *address)
{
    const struct work *work = team->work;
    uint64_t blocks = larger(team->domain->layout.ranks, team->domain->uplink.ranks);
    return work->bytes >= UNCACHED_BLOCK_BYTES &&
           (uintptr_t)address - (uintptr_t)work->recv < blocks * work->bytes;
}

PORTABLE void team_copy(struct team *team, char *to, const char *from, uint32_t bytes)
{
    if (bytes >= LEAST_STREAMED_BYTES && is_in_long_output(team, to))
        stream_copy(to, from, bytes);
    else if (bytes > 0) /* or else either may be NULL */
        memcpy(to, from, bytes);
}

PORTABLE void team_copy_input(struct team *team, char *to, const char *input, uint32_t bytes)
{
    const struct reduction *reduction = &team->work->reduction;
    if (reduction->scale.scaling == SCALING_NONE)
        team_copy(team, to, input, bytes);
    else
        arithmetic_best()->scale(to, input, bytes, reduction);
}

/* To this rank's entry at a peer, from byte `at` on. */
PORTABLE void push_to(struct team *team, struct inbox to, uint32_t rank, uint32_t at,
                      const char *from, uint32_t bytes)
{
    static _Thread_local struct habit habits[MAX_DOMAIN_RANKS];
    if (bytes > 0)
        push(&habits[rank], inbox_entry(team, to, rank, team->domain->rank) + at, from, bytes);
}

PORTABLE void team_scatter(struct team *team, struct inbox to, char *own, struct parts input)
{
    uint32_t me = team->domain->rank;
    for (uint32_t distance = 1; distance < team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance);
        if (team->work->reduction.scale.scaling == SCALING_NONE)
            push_to(team, to, rank, 0, part_address(input, rank), part_bytes(input, rank));
        else
            team_copy_input(team, inbox_entry(team, to, rank, me), part_address(input, rank),
                            part_bytes(input, rank));
    }
    if (own)
        team_copy_input(team, own, part_address(input, me), part_bytes(input, me));
}

PORTABLE void team_gather(struct team *team, struct parts output, struct inbox from, bool with_own)
{
    uint32_t me = team->domain->rank;
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        if (rank != me || with_own)
            team_copy(team, part_address(output, rank), inbox_entry(team, from, me, rank),
                      part_bytes(output, rank));
}

static void reduce_and_spread(struct team *team, struct inbox to, char *own_output,
                              const char **sources, uint32_t bytes)
{
    uint32_t ranks = team->domain->layout.ranks;
    for (uint32_t at = 0; at < bytes; at += REDUCE_PIECE_BYTES) {
        uint32_t piece = smaller(bytes - at, REDUCE_PIECE_BYTES);
        arithmetic_best()->reduce(own_output + at, sources, ranks, piece, &team->work->reduction);
        for (uint32_t distance = 1; distance < ranks; distance++)
            push_to(team, to, rank_after(team, distance), at, own_output + at, piece);
        for (uint32_t rank = 0; rank < ranks; rank++)
            sources[rank] += piece;
    }
}

static void reduce_and_stream(struct team *team, char *output, const char **sources, uint32_t bytes)
{
    uint32_t ranks = team->domain->layout.ranks;
    _Alignas(CPU_LINE_BYTES) char sums[REDUCE_PIECE_BYTES];
    for (uint32_t at = 0; at < bytes; at += sizeof sums) {
        uint32_t piece = smaller(bytes - at, sizeof sums);
        arithmetic_best()->reduce(sums, sources, ranks, piece, &team->work->reduction);
        team_copy(team, output + at, sums, piece);
        for (uint32_t rank = 0; rank < ranks; rank++)
            sources[rank] += piece;
    }
}

PORTABLE void team_reduce(struct team *team, struct inbox to, uint32_t root, char *own_output,
                          struct inbox from, const char *own_input, uint32_t bytes)
{
    uint32_t me = team->domain->rank, ranks = team->domain->layout.ranks;
    const char *sources[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < ranks; rank++)
        sources[rank] = rank == me ? own_input : inbox_entry(team, from, me, rank);
    if (root == NO_ROOT)
        reduce_and_spread(team, to, own_output, sources, bytes);
    else if (root == me && own_output != own_input && is_in_long_output(team, own_output))
        reduce_and_stream(team, own_output, sources, bytes);
    else
        arithmetic_best()->reduce(root == me ? own_output : inbox_entry(team, to, root, me),
                                  sources, ranks, bytes, &team->work->reduction);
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
