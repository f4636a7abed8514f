/* The team primitives for flag-in-data. Data passes through small buffers on the stack, which are
 * packed into lines and unpacked from them. */
#ifndef TUTTI_KERNELS_HOST_FLAGS_H
#define TUTTI_KERNELS_HOST_FLAGS_H

#include "kernels/host/bulk.h"

enum { PACKET_BYTES = 256, LINE_EXPANSION = LINE_BYTES / LINE_DATA_BYTES };

struct packet {
    uint32_t words[PACKET_BYTES / sizeof(uint32_t)];
};

/* Whether a packet begins at byte `at` of a part. An empty part still has one, for its line. */
PORTABLE bool has_packet(uint32_t bytes, uint32_t at)
{
    return at == 0 || at < bytes;
}

PORTABLE uint32_t words_for(uint32_t bytes)
{
    return lines_for(bytes) * (LINE_DATA_BYTES / sizeof(uint32_t));
}

/* Sends `bytes` bytes that begin at byte `at` of this rank's part for `rank`. */
PORTABLE void send_packet(const struct team *team, struct inbox to, uint32_t rank, uint32_t at,
                          const struct packet *packet, uint32_t bytes)
{
    char *lines = inbox_entry(team, to, rank, team->domain->rank) + at * LINE_EXPANSION;
    for (uint32_t i = 0; i < words_for(bytes); i++)
        store_release(lines + i * sizeof(uint64_t), (uint64_t)to.flag << 32 | packet->words[i]);
}

/* Whether all of the words had come. */
PORTABLE bool unpack(struct packet *packet, const char *lines, uint32_t words, uint32_t flag)
{
    uint32_t stale = 0;
    for (uint32_t i = 0; i < words; i++) {
        uint64_t word = load_acquire(lines + i * sizeof word);
        stale |= word >> 32 ^ flag;
        packet->words[i] = (uint32_t)word;
    }
    return !stale;
}

PORTABLE bool receive_packet(struct team *team, struct inbox from, uint32_t rank, uint32_t at,
                             struct packet *packet, uint32_t bytes)
{
    const char *lines = inbox_entry(team, from, team->domain->rank, rank) + at * LINE_EXPANSION;
    uint32_t words = words_for(bytes);
    for (struct wait wait = wait_begin();;) {
        fetch_ahead(team, rank, lines, words * sizeof(uint64_t));
        if (unpack(packet, lines, words, from.flag))
            return true;
        if (!keep_waiting(team, &wait))
            return false;
        if (wait.report_is_due)
            report_wait(team->domain, team->lane, rank, false, wait.reported_ms);
    }
}

/* Data may end within its last line. Clearing the whole packet would show in a short call. */
PORTABLE char *packet_for(struct packet *packet, uint32_t bytes)
{
    memset((char *)packet + (lines_for(bytes) - 1) * LINE_DATA_BYTES, 0, LINE_DATA_BYTES);
    return (char *)packet;
}

PORTABLE void team_flag_scatter(struct team *team, struct inbox to, struct parts input)
{
    struct packet packet;
    for (uint32_t distance = 1; distance <= team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance), bytes = part_bytes(input, rank);
        for (uint32_t at = 0; has_packet(bytes, at); at += PACKET_BYTES) {
            uint32_t length = smaller(bytes - at, PACKET_BYTES);
            team_copy_input(team, packet_for(&packet, length), part_address(input, rank) + at,
                            length);
            send_packet(team, to, rank, at, &packet, length);
        }
    }
}

PORTABLE void team_flag_gather(struct team *team, struct parts output, struct inbox from)
{
    for (uint32_t distance = 0; distance < team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance), bytes = part_bytes(output, rank);
        for (uint32_t at = 0; has_packet(bytes, at); at += PACKET_BYTES) {
            uint32_t length = smaller(bytes - at, PACKET_BYTES);
            struct packet packet;
            if (!receive_packet(team, from, rank, at, &packet, length))
                return;
            team_copy(team, part_address(output, rank) + at, (char *)&packet, length);
        }
    }
}

static bool reduce_packet(struct team *team, char *result, struct inbox from, uint32_t at,
                          uint32_t bytes)
{
    uint32_t ranks = team->domain->layout.ranks;
    struct packet packets[MAX_DOMAIN_RANKS];
    const char *sources[MAX_DOMAIN_RANKS];
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (!receive_packet(team, from, rank, at, &packets[rank], bytes))
            return false;
        sources[rank] = (const char *)&packets[rank];
    }
    arithmetic_best()->reduce(result, sources, ranks, bytes, &team->work->reduction);
    return true;
}

PORTABLE void team_flag_reduce(struct team *team, char *output, struct inbox from, uint32_t bytes)
{
    for (uint32_t at = 0; has_packet(bytes, at); at += PACKET_BYTES)
        if (!reduce_packet(team, output + at, from, at, smaller(bytes - at, PACKET_BYTES)))
            return;
}

PORTABLE void team_flag_reduce_and_send(struct team *team, struct inbox to, struct inbox from,
                                        uint32_t bytes)
{
    struct packet result;
    for (uint32_t at = 0; has_packet(bytes, at); at += PACKET_BYTES) {
        uint32_t length = smaller(bytes - at, PACKET_BYTES);
        if (!reduce_packet(team, packet_for(&result, length), from, at, length))
            return;
        for (uint32_t distance = 1; distance <= team->domain->layout.ranks; distance++)
            send_packet(team, to, rank_after(team, distance), at, &result, length);
    }
}

PORTABLE void team_flag_erase(struct team *team, struct inbox to)
{
    for (uint32_t rank = 0; rank < team->domain->layout.ranks; rank++)
        for (uint32_t at = 0; at < to.pitch; at += sizeof(uint64_t))
            store_release(inbox_entry(team, to, rank, team->domain->rank) + at, 0);
}

#endif
