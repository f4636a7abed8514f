#include "src/comm/agreement.h"

#include "src/base/log.h"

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

/* Whoever turns a path off has usually seen it hang or corrupt data, so it is never taken anyway.
 */
static enum status check_path_allowed(const struct profile *profile, uint32_t rank)
{
    const int64_t *values = profile->settings.values;
    enum setting ban = profile->on_gpu ? SETTING_P2P_DISABLE : SETTING_SHM_DISABLE;
    if (values[ban] || (profile->on_gpu && values[SETTING_P2P_LEVEL] == DISTANCE_LOC))
        return fail(STATUS_USAGE,
                    "%s on rank %u forbids %s, and Tutti has no other path between ranks. Unset "
                    "it, or use NVIDIA's NCCL.",
                    setting_name(values[ban] ? ban : SETTING_P2P_LEVEL), rank,
                    profile->on_gpu ? "access between GPUs" : "shared host memory");
    /* Only an NVLink switch has multicast, and NVLink meets every limit. */
    if (profile->on_gpu && !profile->multicast && values[SETTING_P2P_LEVEL] != DISTANCE_SYS)
        log_once(LOG_WARNING, "NCCL_P2P_LEVEL=%s is not enforced: all GPUs access each other.",
                 setting_word(SETTING_P2P_LEVEL, values[SETTING_P2P_LEVEL]));
    return STATUS_OK;
}

static uint32_t lanes_wanted(const struct settings *settings)
{
    return larger(settings->values[SETTING_MIN_CTAS], settings->values[SETTING_MIN_NCHANNELS]);
}

static uint32_t lanes_allowed(const struct settings *settings)
{
    uint64_t blocks = settings->values[SETTING_MAX_CTAS];
    uint64_t channels = settings->values[SETTING_MAX_NCHANNELS];
    uint64_t most = blocks && channels ? smaller(blocks, channels) : larger(blocks, channels);
    return smaller(most ? most : larger(DEFAULT_LANES, lanes_wanted(settings)), MAX_LANES);
}

static bool multicast_allowed(const struct settings *settings)
{
    const int64_t *values = settings->values;
    return values[SETTING_NVLS_ENABLE] && !values[SETTING_REPRODUCIBLE] &&
           list_for(values[SETTING_ALGO], FUNCTION_ALLREDUCE) & (ALGO_NVLS | ALGO_NVLS_TREE);
}

/* A forced algorithm goes before NCCL_PROTO, which has lists for only some collectives. */
static algorithms allowed_by(const struct settings *settings, enum collective collective)
{
    static const struct {
        enum setting forcing;
        enum function function;
    } names[COLLECTIVE_COUNT] = {
        [COLLECTIVE_ALLREDUCE] = {SETTING_ALLREDUCE_ALGO, FUNCTION_ALLREDUCE},
        [COLLECTIVE_REDUCESCATTER] = {SETTING_REDUCESCATTER_ALGO, FUNCTION_REDUCESCATTER},
        [COLLECTIVE_REDUCE] = {SETTING_REDUCE_ALGO, FUNCTION_REDUCE},
        [COLLECTIVE_ALLTOALL] = {SETTING_ALLTOALL_ALGO, FUNCTION_COUNT},
        [COLLECTIVE_ALLGATHER] = {SETTING_ALLGATHER_ALGO, FUNCTION_ALLGATHER},
        [COLLECTIVE_GATHER] = {SETTING_GATHER_ALGO, FUNCTION_COUNT},
        [COLLECTIVE_SCATTER] = {SETTING_SCATTER_ALGO, FUNCTION_COUNT},
        [COLLECTIVE_BROADCAST] = {SETTING_BROADCAST_ALGO, FUNCTION_BROADCAST},
    };
    enum setting forcing = names[collective].forcing;
    algorithms forced =
        algorithms_named(collective, setting_word(forcing, settings->values[forcing]));
    if (forced || names[collective].function == FUNCTION_COUNT)
        return forced ? forced : algorithms_of(collective);

    unsigned protocols = list_for(settings->values[SETTING_PROTO], names[collective].function);
    algorithms flags = algorithms_with_flags();
    return algorithms_of(collective) & ((protocols & (PROTO_LL | PROTO_LL128) ? flags : 0) |
                                        (protocols & PROTO_SIMPLE ? ~flags : 0));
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
        if (sharers < ranks)
            TRY(check_path_allowed(profile, rank));
        /* A team that is not running cannot answer its peers, so all must fit on the GPU. */
        lanes = smaller(lanes, larger(profile->resident_teams / sharers, 1));
        lanes = smaller(lanes, lanes_allowed(&profile->settings));
        min_lanes = larger(min_lanes, lanes_wanted(&profile->settings));
        generation = smaller(generation, profile->generation);
        multicast &= profile->multicast && sharers == 1 && multicast_allowed(&profile->settings);
    }

    const struct settings *settings = &profiles[0].settings;
    *model = (struct model){
        .speeds = speeds_of(profiles[0].on_gpu, generation),
        .layout = layout_make(ranks, lanes, settings->values[SETTING_CHUNK_SIZE]),
        .min_lanes = min_lanes,
    };
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        model->allowed[collective] = allowed_by(settings, collective);
    if (settings->values[SETTING_REPRODUCIBLE] &&
        model->allowed[COLLECTIVE_ALLREDUCE] == 1 << REDUCE_MULTICAST)
        return fail(
            STATUS_USAGE,
            "NCCL_TUTTI_ALLREDUCE_ALGO forces multicast, whose sums have no fixed order, but "
            "NCCL_TUTTI_REPRODUCIBLE or NCCL_ALGO asks for one. Unset one of them.");
    model->multicast = multicast && model_wants_multicast(model);
    return STATUS_OK;
}
