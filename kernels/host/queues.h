/* The team primitives for queues. The one thread is both the steward and the one who copies. */
#ifndef TUTTI_KERNELS_HOST_QUEUES_H
#define TUTTI_KERNELS_HOST_QUEUES_H

#include "kernels/host/bulk.h"

PORTABLE struct board *team_board(void)
{
    static _Thread_local struct board board;
    return &board;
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
        if (transfer->position)
            team_copy(team, transfer->to, transfer->from, transfer->bytes);
}

PORTABLE bool stewards_any(bool mine)
{
    return mine;
}

PORTABLE bool stewards_keep_waiting(struct team *team, uint32_t *polls)
{
    return keep_waiting(team, polls);
}

/* Each post is a release of its own. */
PORTABLE void steward_release(void)
{
}

PORTABLE void steward_post(char *address, uint64_t value)
{
    store_release(address, value);
}

PORTABLE uint64_t steward_peek(const char *address)
{
    return load_acquire(address);
}

#endif
