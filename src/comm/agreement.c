#include "src/comm/agreement.h"

#include <string.h>

static enum status check_alike(const struct profile *profiles, uint32_t ranks)
{
    for (uint32_t rank = 1; rank < ranks; rank++) {
        if (profiles[rank].on_gpu != profiles[0].on_gpu)
            return fail(STATUS_USAGE,
                        "One of ranks 0 and %u is on a GPU and the other on host memory. Use "
                        "tuttiCommInitHost on all ranks or on none.",
                        rank);
        TRY(settings_compare(&profiles[0].settings, &profiles[rank].settings, (int)rank));
    }
    return STATUS_OK;
}

static enum status count_on_same_gpu(const struct profile *profiles, uint32_t ranks, uint32_t rank,
                                     uint32_t *count)
{
    const struct profile *profile = &profiles[rank];
    *count = 1;
    for (uint32_t other = 0; profile->on_gpu && other < ranks; other++) {
        if (other == rank || memcmp(profiles[other].uuid, profile->uuid, UUID_BYTES) != 0)
            continue;
        if (!profile->settings.values[SETTING_MULTI_RANK_GPU_ENABLE])
            return fail(STATUS_USAGE,
                        "Ranks %u and %u are on the same GPU. Make each rank's own GPU current "
                        "before init, or set NCCL_MULTI_RANK_GPU_ENABLE=1.",
                        rank, other);
        ++*count;
    }
    return STATUS_OK;
}

static uint32_t lanes_allowed(const struct settings *settings)
{
    int64_t most = settings->values[SETTING_MAX_CTAS], least = settings->values[SETTING_MIN_CTAS];
    return smaller(most ? (uint64_t)most : larger(DEFAULT_LANES, least), MAX_LANES);
}

static enum algorithm forced_by(const struct settings *settings, enum setting setting,
                                enum collective collective)
{
    return algorithm_find(collective, setting_word(setting, settings->values[setting]));
}

static const struct speeds *speeds_of(bool on_gpu, uint32_t generation)
{
    if (!on_gpu)
        return &speeds_host;
    return generation < 9 ? &speeds_ampere : generation == 9 ? &speeds_hopper : &speeds_blackwell;
}

enum status agree(const struct profile *profiles, uint32_t ranks, struct model *model)
{
    if (ranks == 0)
        return fail(STATUS_INTERNAL, "A communicator has no ranks.");
    TRY(check_alike(profiles, ranks));
    uint32_t lanes = MAX_LANES, min_lanes = 1, generation = UINT32_MAX;
    bool multicast = true;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const struct profile *profile = &profiles[rank];
        uint32_t sharers;
        TRY(count_on_same_gpu(profiles, ranks, rank, &sharers));
        /* A team that is not running cannot answer its peers, so all must fit on the GPU. */
        lanes = smaller(lanes, larger(profile->resident_teams / sharers, 1));
        lanes = smaller(lanes, lanes_allowed(&profile->settings));
        min_lanes = larger(min_lanes, profile->settings.values[SETTING_MIN_CTAS]);
        generation = smaller(generation, profile->generation);
        multicast &=
            profile->multicast && sharers == 1 && profile->settings.values[SETTING_NVLS_ENABLE];
    }

    const struct settings *settings = &profiles[0].settings;
    *model = (struct model){
        .speeds = speeds_of(profiles[0].on_gpu, generation),
        .layout = layout_make(ranks, lanes, settings->values[SETTING_CHUNK_SIZE]),
        .min_lanes = min_lanes,
        .forced = {forced_by(settings, SETTING_ALLREDUCE_ALGO, COLLECTIVE_ALLREDUCE),
                   forced_by(settings, SETTING_ALLTOALL_ALGO, COLLECTIVE_ALLTOALL)},
    };
    model->multicast =
        multicast && !settings->values[SETTING_REPRODUCIBLE] && model_wants_multicast(model);
    return STATUS_OK;
}
