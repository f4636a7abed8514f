#include "src/comm/domains.h"

#include "src/base/log.h"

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
        entries[rank] = entry_make(rank, 0, profiles[rank].uuid, profiles[rank].on_gpu ? 0 : rank);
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

/* Nothing tells how far apart two GPUs are, but only whether each has NVLink. */
static bool may_use_peers(const struct profile *profile)
{
    const int64_t *values = profile->settings.values;
    int64_t level = values[SETTING_P2P_LEVEL];
    if (values[SETTING_P2P_DISABLE] || level == DISTANCE_LOC)
        return false;
    if (!profile->nvlink && level >= DISTANCE_PIX && level < DISTANCE_SYS)
        log_once(LOG_WARNING, "NCCL_P2P_LEVEL=%s is not enforced: all GPUs access each other.",
                 setting_word(SETTING_P2P_LEVEL, level));
    return profile->nvlink || level >= DISTANCE_PIX;
}

/* Whoever turns a path off has usually seen it hang or corrupt data, so it is never taken anyway.
 * The fabric is for all ranks or none. */
static void rule_out_rungs(struct profile *profiles, uint32_t ranks)
{
    bool by_fabric = true;
    for (struct profile *profile = profiles; profile < profiles + ranks; profile++) {
        if (profile->on_gpu && profile->sharers < ranks && !may_use_peers(profile))
            profile->rungs &= rungs_from(RUNG_HOST);
        if (profile->settings.values[SETTING_SHM_DISABLE])
            profile->rungs &= ~(1U << RUNG_HOST);
        by_fabric &= best_rung(profile->rungs) == RUNG_FABRIC;
    }
    for (uint32_t rank = 0; !by_fabric && rank < ranks; rank++)
        profiles[rank].rungs &= rungs_from(RUNG_VMM);
}

static struct entry domain_entry(const struct profile *profile, uint32_t rank)
{
    enum rung rung = best_rung(profile->rungs);
    if (rung == RUNG_FABRIC)
        return entry_make(rank, rung, profile->clique.cluster, profile->clique.id);
    return entry_make(rank, rung, NULL, rung == RUNG_NETWORK ? rank : profile->machine);
}

/* More ranks than a domain holds make several of nearly equal size. */
static void find_leaders(const struct profile *profiles, uint32_t ranks, struct entry *entries,
                         uint32_t *leaders)
{
    for (uint32_t rank = 0; rank < ranks; rank++)
        entries[rank] = domain_entry(&profiles[rank], rank);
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
    rule_out_rungs(profiles, ranks);
    find_leaders(profiles, ranks, entries, leaders);
    free(entries);
    return status;
}
