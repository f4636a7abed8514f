/* The team primitives for flag-in-data. Data passes through small buffers on the stack, which are
 * packed into lines and unpacked from them. */
#ifndef TUTTI_KERNELS_HOST_FLAGS_H
#define TUTTI_KERNELS_HOST_FLAGS_H

#include "kernels/host/bulk.h"

enum { BATCH_BYTES = 256, LINE_EXPANSION = LINE_BYTES / LINE_DATA_BYTES };

struct batch {
    uint32_t words[BATCH_BYTES / sizeof(uint32_t)];
};

/* Whether a batch begins at byte `at` of a part. An empty part still has one, for its line. */
PORTABLE bool has_batch(uint32_t bytes, uint32_t at)
{
    return at == 0 || at < bytes;
}

PORTABLE uint32_t words_for(uint32_t bytes)
{
    return lines_for(bytes) * (LINE_DATA_BYTES / sizeof(uint32_t));
}

/* Sends `bytes` bytes that begin at byte `at` of this rank's part for `rank`. */
PORTABLE void send_batch(const struct team *team, struct inbox to, uint32_t rank, uint32_t at,
                         const struct batch *batch, uint32_t bytes)
{
    char *lines = inbox_entry(team, to, rank, team->domain->rank) + at * LINE_EXPANSION;
    for (uint32_t i = 0; i < words_for(bytes); i++)
        store_release(lines + i * sizeof(uint64_t), (uint64_t)to.flag << 32 | batch->words[i]);
}

PORTABLE bool receive_batch(struct team *team, struct inbox from, uint32_t rank, uint32_t at,
                            struct batch *batch, uint32_t bytes)
{
    const char *lines = inbox_entry(team, from, team->domain->rank, rank) + at * LINE_EXPANSION;
    for (uint32_t i = 0; i < words_for(bytes); i++) {
        uint64_t word, polls = 0;
        while ((word = load_acquire(lines + i * sizeof word)) >> 32 != from.flag)
            if (!keep_waiting(team, polls++))
                return false;
        batch->words[i] = (uint32_t)word;
    }
    return true;
}

PORTABLE void team_flag_scatter(struct team *team, struct inbox to, const char *input,
                                struct parts parts)
{
    struct batch batch = {0};
    for (uint32_t distance = 1; distance <= team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance), bytes = part_bytes(parts, rank);
        for (uint32_t at = 0; has_batch(bytes, at); at += BATCH_BYTES) {
            uint32_t length = smaller(bytes - at, BATCH_BYTES);
            team_copy(team, (char *)&batch, input + rank * parts.stride + at, length);
            send_batch(team, to, rank, at, &batch, length);
        }
    }
}

PORTABLE void team_flag_gather(struct team *team, char *output, struct inbox from,
                               struct parts parts)
{
    for (uint32_t distance = 0; distance < team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance), bytes = part_bytes(parts, rank);
        for (uint32_t at = 0; has_batch(bytes, at); at += BATCH_BYTES) {
            uint32_t length = smaller(bytes - at, BATCH_BYTES);
            struct batch batch;
            if (!receive_batch(team, from, rank, at, &batch, length))
                return;
            memcpy(output + rank * parts.stride + at, &batch, length);
        }
    }
}

static bool reduce_batch(struct team *team, char *result, struct inbox from, uint32_t at,
                         uint32_t bytes)
{
    uint32_t ranks = team->domain->layout.ranks;
    struct batch batches[MAX_DOMAIN_RANKS];
    const char *sources[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (!receive_batch(team, from, rank, at, &batches[rank], bytes))
            return false;
        sources[rank] = (const char *)&batches[rank];
    }
    arithmetic_best()->reduce(result, sources, ranks, bytes, &team->work->reduction);
    return true;
}

PORTABLE void team_flag_reduce(struct team *team, char *output, struct inbox from, uint32_t bytes)
{
    for (uint32_t at = 0; has_batch(bytes, at); at += BATCH_BYTES)
        if (!reduce_batch(team, output + at, from, at, smaller(bytes - at, BATCH_BYTES)))
            return;
}

PORTABLE void team_flag_reduce_and_send(struct team *team, struct inbox to, struct inbox from,
                                        uint32_t bytes)
{
    struct batch result = {0};
    for (uint32_t at = 0; has_batch(bytes, at); at += BATCH_BYTES) {
        uint32_t length = smaller(bytes - at, BATCH_BYTES);
        if (!reduce_batch(team, (char *)&result, from, at, length))
            return;
        for (uint32_t distance = 1; distance <= team->domain->layout.ranks; distance++)
            send_batch(team, to, rank_after(team, distance), at, &result, length);
    }
}

PORTABLE void team_flag_erase(struct team *team, struct inbox to)
{
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        for (uint32_t at = 0; at < to.pitch; at += sizeof(uint64_t))
            store_release(inbox_entry(team, to, rank, team->domain->rank) + at, 0);
}

#endif
