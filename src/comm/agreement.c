#include "src/comm/agreement.h"

#include "src/comm/domains.h"

_Static_assert(MOST_PREFERENCES - MOST_RANGES == 0, "the model takes all of a setting");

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

static uint32_t lanes_wanted(const struct settings *settings)
{
    return larger(settings->values[SETTING_MIN_CTAS], settings->values[SETTING_MIN_NCHANNELS]);
}

static uint32_t lanes_allowed(const struct settings *settings, uint32_t by_default)
{
    uint64_t blocks = settings->values[SETTING_MAX_CTAS];
    uint64_t channels = settings->values[SETTING_MAX_NCHANNELS];
    uint64_t most = blocks && channels ? smaller(blocks, channels) : larger(blocks, channels);
    return smaller(most ? most : larger(by_default, lanes_wanted(settings)), MAX_LANES);
}

const char *multicast_obstacle(const struct profile *profile)
{
    const int64_t *values = profile->settings.values;
    if (!values[SETTING_NVLS_ENABLE])
        return "NCCL_NVLS_ENABLE is 0";
    if (!(list_for(values[SETTING_ALGO], FUNCTION_ALLREDUCE) & (ALGO_NVLS | ALGO_NVLS_TREE)))
        return "NCCL_ALGO leaves it out";
    if (values[SETTING_REPRODUCIBLE])
        return "sums must be reproducible";
    if (!profile->multicast)
        return profile->confidential ? "Confidential Computing forbids it" : "the GPU lacks it";
    if (profile->sharers > 1)
        return "the GPU serves several ranks";
    /* Host ranks act a switch out. */
    return profile->on_gpu && best_rung(profile->rungs) > RUNG_VMM ? "it would need VMM" : NULL;
}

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

enum setting algorithm_setting(enum collective collective)
{
    return names[collective].forcing;
}

static struct preference preference_at(const struct settings *settings, enum collective collective,
                                       unsigned place)
{
    enum setting setting = algorithm_setting(collective);
    struct size_range range = range_at(settings->values[setting], place);
    return (struct preference){range.most_bytes,
                               algorithms_named(collective, setting_word(setting, range.word))};
}

/* A forced algorithm goes before NCCL_PROTO, which has lists for only some collectives. */
static algorithms allowed_by(const struct settings *settings, enum collective collective)
{
    struct preference first = preference_at(settings, collective, 0);
    algorithms forced = first.most_bytes == NO_END ? first.algorithms : 0;
    if (forced || names[collective].function == FUNCTION_COUNT)
        return forced ? forced : algorithms_of(collective);

    unsigned protocols = list_for(settings->values[SETTING_PROTO], names[collective].function);
    algorithms flags = algorithms_with_flags();
    return algorithms_of(collective) & ((protocols & (PROTO_LL | PROTO_LL128) ? flags : 0) |
                                        (protocols & PROTO_SIMPLE ? ~flags : 0));
}

/* All ranks must plan alike, so the slowest domain sets the pace. */
static const struct speeds *speeds_of(const struct profile *profiles, const struct cluster *cluster)
{
    if (!profiles[0].on_gpu)
        return &speeds_host;
    uint32_t generation = UINT32_MAX;
    bool over_pcie = false;
    for (uint32_t rank = 0; rank < cluster->ranks; rank++) {
        const struct profile *profile = &profiles[rank];
        uint32_t size = cluster_domain_size(cluster, cluster->seats[rank].domain);
        if (size > 1 && best_rung(profile->rungs) == RUNG_HOST)
            return &speeds_through_host;
        over_pcie |= size > profile->sharers && !profile->nvlink;
        generation = smaller(generation, profile->generation);
    }
    if (over_pcie)
        return &speeds_pcie;
    return generation < 9 ? &speeds_ampere : generation == 9 ? &speeds_hopper : &speeds_blackwell;
}

/* The network wants long messages, so between domains half the lanes take twice the chunk. */
enum { DEFAULT_LANES = 32, WIDER_BETWEEN_DOMAINS = 2 };

/* A host rank has one lane, and pays for each message with system calls of its own. */
enum { DEFAULT_HOST_CHUNK_BYTES = 4 * DEFAULT_CHUNK_BYTES };

static void lay_out_for_network(const struct profile *first, uint32_t rank, uint32_t lanes,
                                struct model *model)
{
    const struct settings *settings = &first->settings;
    const struct cluster *cluster = &model->cluster;
    uint32_t chunk = settings->values[SETTING_CHUNK_SIZE];
    if (!first->on_gpu && chunk == DEFAULT_CHUNK_BYTES)
        chunk = DEFAULT_HOST_CHUNK_BYTES;
    uint32_t size = cluster_domain_size(cluster, cluster->seats[rank].domain);
    model->slot_bytes = larger(chunk / 2 / CACHE_LINE_BYTES, cluster->smallest) * CACHE_LINE_BYTES;
    uint32_t part = smaller(model->slot_bytes, WIDER_BETWEEN_DOMAINS * chunk / cluster->largest);
    model->layout = layout_make(size, lanes, size * part);
    layout_add_uplink(&model->layout, cluster_roster_bytes(cluster));
    model->reproducible = settings->values[SETTING_REPRODUCIBLE];
    model->forced_schedule = 1U << settings->values[SETTING_RAIL_ALGO] >> 1; /* "auto" is first */
}

enum status agree(struct profile *profiles, uint32_t ranks, uint32_t rank, uint32_t *leaders,
                  struct model *model)
{
    *model = (struct model){.min_lanes = 1};
    TRY(check_alike(profiles, ranks));
    TRY(domains_form(profiles, ranks, leaders));
    TRY(cluster_make(leaders, ranks, &model->cluster));
    bool across = model->cluster.domains > 1, multicast = !across;
    uint32_t lanes = MAX_LANES;
    for (const struct profile *profile = profiles; profile < profiles + ranks; profile++) {
        /* A team that is not running cannot answer its peers, so all must fit on the GPU. */
        lanes = smaller(lanes, larger(profile->resident_teams / profile->sharers, 1));
        lanes = smaller(lanes, lanes_allowed(&profile->settings,
                                             DEFAULT_LANES / (across ? WIDER_BETWEEN_DOMAINS : 1)));
        model->min_lanes = larger(model->min_lanes, lanes_wanted(&profile->settings));
        multicast &= !multicast_obstacle(profile);
    }

    const struct settings *settings = &profiles[0].settings;
    model->speeds = speeds_of(profiles, &model->cluster);
    if (across)
        lay_out_for_network(profiles, rank, lanes, model);
    else
        model->layout = layout_make(ranks, lanes, settings->values[SETTING_CHUNK_SIZE]);
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        model->allowed[collective] = allowed_by(settings, collective);
        for (unsigned place = 0; place < MOST_PREFERENCES; place++)
            model->preferences[collective][place] = preference_at(settings, collective, place);
    }
    if (settings->values[SETTING_REPRODUCIBLE] &&
        model->allowed[COLLECTIVE_ALLREDUCE] == 1 << REDUCE_MULTICAST)
        return fail(
            STATUS_USAGE,
            "NCCL_TUTTI_ALLREDUCE_ALGO forces multicast, whose sums have no fixed order, but "
            "NCCL_TUTTI_REPRODUCIBLE or NCCL_ALGO asks for one. Unset one of them.");
    model->multicast = multicast && model_wants_multicast(model);
    return STATUS_OK;
}

bool all_allow_windows(const struct profile *profiles, uint32_t ranks)
{
    for (const struct profile *profile = profiles; profile < profiles + ranks; profile++)
        if (!profile->on_gpu || !profile->settings.values[SETTING_WIN_ENABLE] ||
            best_rung(profile->rungs) > RUNG_VMM)
            return false;
    return true;
}
