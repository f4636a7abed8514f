#include "src/comm/carrier.h"

#include <stdlib.h>

void carrier_use_tcp(struct carrier *carrier, const char *reason)
{
    carrier->transport = &transport_tcp;
    carrier->reason = reason;
    carrier->may_fall_back = false;
}

static enum status obey_guard(struct carrier *carrier, int64_t net, enum guard_kind guard)
{
    if (guard == GUARD_NONE)
        return STATUS_OK;
    const char *need =
        guard == GUARD_TLS ? "this job uses TLS" : "this job may not leave its confidential host";
    if (net == NET_IB || net == NET_UCX)
        return fail(STATUS_USAGE,
                    "NCCL_NET is %s, which cannot be encrypted, but %s. Unset NCCL_NET to use TCP, "
                    "or send in clear with NCCL_TUTTI_TLS=off.",
                    setting_word(SETTING_NET, net), need);
    carrier_use_tcp(carrier, need);
    return STATUS_OK;
}

enum status carrier_prefer(struct carrier *carrier, const struct profile *profiles,
                           const struct bootstrap *bootstrap)
{
    static const struct transport *const named[] = {[NET_AUTO] = &transport_verbs,
                                                    [NET_IB] = &transport_verbs,
                                                    [NET_UCX] = &transport_ucx,
                                                    [NET_SOCKET] = &transport_tcp};
    TRY(settings_check_network());
    int64_t net = profiles[0].settings.values[SETTING_NET];
    *carrier =
        (struct carrier){named[net], net == NET_AUTO ? "all ranks have it" : "NCCL_NET names it",
                         .may_fall_back = net == NET_AUTO};
    for (uint32_t rank = bootstrap->rank, other = 0; other < bootstrap->ranks; other++) {
        const struct settings *settings = &profiles[other].settings;
        TRY(setting_compare(SETTING_NET, &profiles[0].settings, settings, (int)other));
        if (net == NET_AUTO && settings->values[SETTING_IB_DISABLE])
            carrier_use_tcp(carrier, "a rank has set NCCL_IB_DISABLE");
        carrier->neighbours_before +=
            other < rank && profiles[other].machine == profiles[rank].machine;
    }
    return obey_guard(carrier, net, bootstrap->tree.guard.kind);
}

/* A NIC and a GPU may meet at the CPU if the GPU's way there is C2C, as they may under NCCL. */
static bool suits_gpudirect(const struct profile *profile, uint32_t distance)
{
    if (profile->c2c && distance == DISTANCE_PHB)
        distance = DISTANCE_P2C;
    return profile->on_gpu && !profile->confidential &&
           distance <= profile->settings.values[SETTING_NET_GDR_LEVEL];
}

enum status carrier_choose(struct carrier *carrier, const struct profile *profile, uint32_t lanes)
{
    struct nic nics[MAX_NICS];
    struct nic_choice choice;
    uint32_t count;
    TRY(carrier->transport->list(nics, &count));
    TRY(profile->on_gpu ? rails_for_gpu(profile->bus_id, nics, count, &choice)
                        : rails_for_host(carrier->neighbours_before, nics, count, &choice));

    carrier->stripes = smaller(choice.count, lanes);
    carrier->distance = choice.distance;
    carrier->rate = 0;
    for (uint32_t stripe = 0; stripe < MAX_STRIPES; stripe++) {
        const struct nic *nic = &nics[choice.nics[stripe % choice.count]];
        carrier->nics[stripe] = *nic;
        if (stripe < carrier->stripes)
            carrier->rate += nic_megabits(nic) / 8.0;
    }
    carrier->tries_gpudirect =
        carrier->transport == &transport_verbs && suits_gpudirect(profile, choice.distance);
    return STATUS_OK;
}

enum status carrier_agree(struct carrier *carrier, const struct comm *comm,
                          struct bootstrap *bootstrap, struct failure *refusal)
{
    TRY(bootstrap_vote(bootstrap, carrier_choose(carrier, &comm->profile, comm->model.layout.lanes),
                       refusal));
    if (refusal->status != STATUS_OK)
        return STATUS_OK;
    struct offer {
        uint32_t nics, megabits;
    } own = {carrier->stripes, (uint32_t)(8 * carrier->rate)};
    struct offer *offers = calloc(bootstrap->ranks, sizeof *offers);
    if (!offers)
        return fail_out_of_memory();
    enum status status = bootstrap_allgather(bootstrap, &own, offers, sizeof own);
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++) {
        own.nics = larger(own.nics, offers[rank].nics);
        own.megabits = smaller(own.megabits, offers[rank].megabits);
    }
    carrier->stripes = own.nics;
    carrier->rate = own.megabits / 8.0;
    free(offers);
    return status;
}

struct pool carrier_pool(const struct carrier *carrier, const struct model *model)
{
    return pool_make(model->cluster.ranks, model->layout.lanes, carrier->stripes,
                     model->slot_bytes);
}
