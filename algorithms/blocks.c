#include "algorithms/blocks.h"

#include <string.h>

uint32_t blocks_needed(enum algorithm algorithm, uint32_t ranks)
{
    switch (algorithm) {
    case REDUCE_ONESHOT_FLAG:
    case REDUCE_ONESHOT: return ranks;
    case COPY_DIRECT_FLAG:
    case COPY_DIRECT: return 2 * ranks;
    default: return 0;
    }
}

static struct block whole(const struct call *call, const char *buffer)
{
    return (struct block){(char *)buffer, call->bytes};
}

static struct block nth(const struct call *call, const char *buffer, uint32_t index)
{
    return whole(call, buffer + index * call->bytes);
}

/* Each of these leaves the block alone if nothing passes between the two ranks. */
static void fill_sent(struct block *block, const struct call *call, uint32_t rank, uint32_t peer)
{
    switch (call->collective) {
    case COLLECTIVE_ALLREDUCE:
    case COLLECTIVE_ALLGATHER: *block = whole(call, call->send); break;
    case COLLECTIVE_REDUCESCATTER:
    case COLLECTIVE_ALLTOALL: *block = nth(call, call->send, peer); break;
    case COLLECTIVE_REDUCE:
    case COLLECTIVE_GATHER: *block = peer == call->root ? whole(call, call->send) : *block; break;
    case COLLECTIVE_SCATTER:
        *block = rank == call->root ? nth(call, call->send, peer) : *block;
        break;
    default: *block = rank == call->root ? whole(call, call->send) : *block; break;
    }
}

static void fill_received(struct block *block, const struct call *call, uint32_t rank,
                          uint32_t peer)
{
    switch (call->collective) {
    case COLLECTIVE_ALLTOALL:
    case COLLECTIVE_ALLGATHER: *block = nth(call, call->recv, peer); break;
    case COLLECTIVE_GATHER:
        *block = rank == call->root ? nth(call, call->recv, peer) : *block;
        break;
    default: *block = peer == call->root ? whole(call, call->recv) : *block; break;
    }
}

void blocks_fill(struct work *work, uint32_t ranks, uint32_t rank, const struct call *const *calls,
                 uint32_t count)
{
    uint32_t needed = blocks_needed(work->algorithm, ranks);
    if (needed == 0)
        return;
    struct block *sent = memset(work + 1, 0, needed * sizeof *sent), *received = sent + ranks;
    bool copies = needed > ranks;
    for (const struct call *const *call = calls; call < calls + count; call++) {
        for (uint32_t peer = 0; peer < ranks; peer++) {
            fill_sent(&sent[peer], *call, rank, peer);
            if (copies)
                fill_received(&received[peer], *call, rank, peer);
        }
        if ((*call)->root == rank)
            work->recv = (*call)->recv;
    }
    if (copies && sent[rank].address == received[rank].address)
        sent[rank].bytes = received[rank].bytes = 0;
}
