/* The team primitives for queues. The one thread is both the steward and the one who copies. */
#ifndef TUTTI_KERNELS_HOST_QUEUES_H
#define TUTTI_KERNELS_HOST_QUEUES_H

#include "kernels/host/bulk.h"

PORTABLE struct board *team_board(void)
{
    static _Thread_local struct board board;
    return &board;
}

PORTABLE struct round *team_rounds(void)
{
    static _Thread_local struct round rounds[2];
    return rounds;
}

PORTABLE bool team_is_steward(void)
{
    return true;
}

PORTABLE uint32_t team_steward(void)
{
    return 0;
}

PORTABLE uint32_t team_stewards(void)
{
    return 1;
}

PORTABLE void team_transfer(struct team *team, const struct transfer *transfers, uint32_t count)
{
    for (const struct transfer *transfer = transfers; transfer < transfers + count; transfer++)
        team_copy(team, transfer->to, transfer->from, transfer->bytes);
}

static void widen_input(struct team *team, const struct transfer *transfer, uint32_t widening)
{
    char scaled[REDUCE_PIECE_BYTES];
    for (uint32_t at = 0; at < transfer->bytes; at += sizeof scaled) {
        uint32_t piece = smaller(transfer->bytes - at, sizeof scaled);
        team_copy_input(team, scaled, transfer->from + at, piece);
        arithmetic_best()->widen(transfer->to + at * widening, scaled, piece,
                                 &team->work->reduction);
    }
}

PORTABLE void team_transfer_inputs(struct team *team, const struct transfer *transfers,
                                   uint32_t count, uint32_t widening)
{
    for (const struct transfer *transfer = transfers; transfer < transfers + count; transfer++)
        if (widening > 1)
            widen_input(team, transfer, widening);
        else if (transfer->bytes > 0)
            team_copy_input(team, transfer->to, transfer->from, transfer->bytes);
}

PORTABLE void team_transfer_outputs(struct team *team, const struct transfer *transfers,
                                    uint32_t count, uint32_t widening)
{
    if (widening == 1)
        team_transfer(team, transfers, count);
    else
        for (const struct transfer *transfer = transfers; transfer < transfers + count; transfer++)
            arithmetic_best()->narrow(transfer->to, transfer->from, transfer->bytes,
                                      &team->work->reduction);
}

PORTABLE void team_fold(struct team *team, const struct fold *fold)
{
    const char *result = NULL;
    for (uint32_t i = 0; i < fold->target_count; i++) {
        char *target = fold->targets[i];
        if (target && result) {
            team_copy(team, target, result, fold->bytes);
        } else if (target) {
            arithmetic_best()->reduce(target, fold->sources, fold->source_count, fold->bytes,
                                      &fold->reduction);
            result = target;
        }
    }
}

PORTABLE void stewards_sync(void)
{
}

PORTABLE bool stewards_any(bool mine)
{
    return mine;
}

PORTABLE bool stewards_keep_waiting(struct team *team, struct wait *wait)
{
    return keep_waiting(team, wait);
}

#endif
