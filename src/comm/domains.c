#include "src/comm/domains.h"

#include <stdlib.h>
#include <string.h>

/* Sorting these brings together the ranks that have something in common, in their order. */
struct entry {
    struct key {
        uint8_t uuid[UUID_BYTES];
        uint32_t number;
        uint32_t kind;
    } key;
    uint32_t rank;
};

enum { BY_MACHINE, BY_CLIQUE, BY_GPU, BY_RANK };

static int compare_keys(const struct entry *a, const struct entry *b)
{
    return memcmp(&a->key, &b->key, sizeof a->key);
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    int order = compare_keys(a, b);
    return order ? order : (int)a->rank - (int)b->rank;
}

static struct entry entry_make(uint32_t rank, uint32_t kind, const uint8_t *uuid, uint32_t number)
{
    struct entry entry = {{.number = number, .kind = kind}, rank};
    if (uuid)
        memcpy(entry.key.uuid, uuid, UUID_BYTES);
    return entry;
}

static uint32_t run_length(const struct entry *first, const struct entry *end)
{
    uint32_t length = 1;
    while (first + length < end && compare_keys(first, first + length) == 0)
        length++;
    return length;
}

static enum status count_sharers(struct profile *profiles, uint32_t ranks, struct entry *entries)
{
    for (uint32_t rank = 0; rank < ranks; rank++)
        entries[rank] = profiles[rank].on_gpu ? entry_make(rank, BY_GPU, profiles[rank].uuid, 0)
                                              : entry_make(rank, BY_RANK, NULL, rank);
    qsort(entries, ranks, sizeof *entries, compare_entries);
    for (uint32_t first = 0, length; first < ranks; first += length) {
        length = run_length(entries + first, entries + ranks);
        for (uint32_t i = 0; i < length; i++) {
            uint32_t rank = entries[first + i].rank,
                     other = entries[first + (i == 0 && length > 1)].rank;
            profiles[rank].sharers = length;
            /* Ranks that NCCL_HOSTID sets apart share on purpose, as NCCL lets them. */
            if (other != rank && profiles[other].machine == profiles[rank].machine &&
                !profiles[rank].settings.values[SETTING_MULTI_RANK_GPU_ENABLE])
                return fail(STATUS_USAGE,
                            "Ranks %u and %u are on the same GPU. Make each rank's own GPU current "
                            "before init, or set NCCL_MULTI_RANK_GPU_ENABLE=1.",
                            rank, other);
        }
    }
    return STATUS_OK;
}

/* Whoever turns a path off has usually seen it hang or corrupt data, so it is never taken anyway.
 */
static struct entry domain_entry(const struct profile *profile, uint32_t rank, bool by_clique)
{
    const int64_t *values = profile->settings.values;
    if (!profile->on_gpu && values[SETTING_SHM_DISABLE])
        return entry_make(rank, BY_RANK, NULL, rank);
    if (profile->on_gpu &&
        (values[SETTING_P2P_DISABLE] || values[SETTING_P2P_LEVEL] == DISTANCE_LOC))
        return entry_make(rank, BY_GPU, profile->uuid, profile->machine);
    return by_clique ? entry_make(rank, BY_CLIQUE, profile->clique.cluster, profile->clique.id)
                     : entry_make(rank, BY_MACHINE, NULL, profile->machine);
}

/* More ranks than a domain holds make several of nearly equal size. */
static void find_leaders(const struct profile *profiles, uint32_t ranks, struct entry *entries,
                         uint32_t *leaders)
{
    bool by_clique = true;
    for (uint32_t rank = 0; rank < ranks; rank++)
        by_clique &= profiles[rank].in_clique;
    for (uint32_t rank = 0; rank < ranks; rank++)
        entries[rank] = domain_entry(&profiles[rank], rank, by_clique);
    qsort(entries, ranks, sizeof *entries, compare_entries);
    for (uint32_t first = 0, length; first < ranks; first += length) {
        length = run_length(entries + first, entries + ranks);
        uint32_t parts = divide_up(length, MAX_DOMAIN_RANKS);
        for (uint32_t i = 0; i < length; i++)
            leaders[entries[first + i].rank] =
                entries[first + divide_up(i * parts / length * length, parts)].rank;
    }
}

enum status domains_form(struct profile *profiles, uint32_t ranks, uint32_t *leaders)
{
    struct entry *entries = calloc(ranks, sizeof *entries);
    if (!entries)
        return fail_out_of_memory();
    enum status status = count_sharers(profiles, ranks, entries);
    find_leaders(profiles, ranks, entries, leaders);
    free(entries);
    return status;
}
