#include "src/comm/choices.h"

#include "algorithms/routes.h"
#include "src/base/log.h"
#include "src/base/span.h"
#include "src/comm/carrier.h"
#include "src/comm/gateway.h"

#include <inttypes.h>

#define FAILED "it failed, as a warning has said"
#define CONFIDENTIAL "Confidential Computing forbids it"

static const char *why_no_fabric(const struct comm *comm)
{
    const struct profile *profile = &comm->profile;
    if (comm->neighbours == comm->options.ranks)
        return "all ranks are on one machine";
    if (!profile->settings.values[SETTING_MNNVL_ENABLE])
        return "NCCL_MNNVL_ENABLE is 0";
    return profile->confidential ? CONFIDENTIAL : "not all GPUs can share memory between hosts";
}

static const char *why_skipped(const struct comm *comm, enum rung rung)
{
    const struct profile *profile = &comm->profile;
    const int64_t *values = profile->settings.values;
    if (comm->failed_rungs >> rung & 1)
        return FAILED;
    if (profile->rungs >> rung & 1)
        return rung == RUNG_FABRIC ? "no other host is in its clique"
                                   : "no other rank on its machine has it";
    if (rung == RUNG_FABRIC)
        return why_no_fabric(comm);
    if (rung == RUNG_HOST)
        return values[SETTING_SHM_DISABLE] ? "NCCL_SHM_DISABLE is set" : CONFIDENTIAL;
    if ((profile->rungs | comm->failed_rungs) >> RUNG_IPC & 1)
        return "the driver lacks it";
    return values[SETTING_P2P_DISABLE] ? "NCCL_P2P_DISABLE is set" : "NCCL_P2P_LEVEL forbids it";
}

static const char *rung_name(enum rung rung)
{
    static const char *const mappings[] = {[RUNG_FABRIC] = "the NVLink fabric",
                                           [RUNG_VMM] = "VMM",
                                           [RUNG_IPC] = "legacy IPC",
                                           [RUNG_HOST] = "shared host memory"};
    return rung < RUNG_NETWORK ? mappings[rung] : "only the network";
}

static void explain_rung(const struct comm *comm)
{
    char skipped[512] = "";
    /* A rank that is alone on its best rung does not try those below. */
    enum rung end = smaller(comm->rung, best_rung(comm->profile.rungs) + 1);
    for (enum rung rung = comm->profile.on_gpu ? RUNG_FABRIC : RUNG_HOST; rung < end; rung++)
        text_append(skipped, sizeof skipped, " Not %s: %s.", rung_name(rung),
                    why_skipped(comm, rung));
    log_once(LOG_INFO, "Rank %u's domain of %u uses %s, the best path that it has.%s",
             comm->options.rank, comm->model.layout.ranks, rung_name(comm->rung), skipped);
}

static void explain_multicast(const struct comm *comm, const struct profile *profiles)
{
    const struct model *model = &comm->model;
    if (model->multicast) {
        log_once(LOG_INFO, "Multicast is used, since all ranks have it and some call takes it.");
        return;
    }
    for (uint32_t rank = 0; model->cluster.domains == 1 && rank < comm->options.ranks; rank++) {
        const char *obstacle = multicast_obstacle(&profiles[rank]);
        if (obstacle) {
            log_once(LOG_INFO, "Multicast is not used, since on rank %u %s.", rank, obstacle);
            return;
        }
    }
    log_once(LOG_INFO, "Multicast is not used, since %s.",
             model->cluster.domains > 1     ? "there are several domains"
             : model_wants_multicast(model) ? FAILED
                                            : "no call would take it");
}

static void explain_algorithms(const struct model *model)
{
    enum { SMALLEST = 4, LARGEST = 1 << 30 };
    char list[768] = "";
    const char *before = NULL;
    struct call call = {COLLECTIVE_ALLREDUCE, .root = NO_ROOT, .type = TYPE_F32,
                        .reduction = reduction_make(TYPE_F32, OP_SUM, model->cluster.ranks)};
    for (call.bytes = SMALLEST; call.bytes <= LARGEST; call.bytes *= 2) {
        struct plan plan = plan_call(model, &call);
        const char *name = plan.work.algorithm == COLLECTIVE_ACROSS
                               ? schedule_name(plan.route.schedule)
                               : algorithm_name(plan.work.algorithm);
        if (name != before)
            text_append(list, sizeof list, before ? ", then %s from %" PRIu64 " bytes" : "%s", name,
                        call.bytes);
        before = name;
    }
    log_once(LOG_INFO, "By the cost model and the settings, an all-reduce of floats takes %s.",
             list);
}

static const char *why_no_gpudirect(const struct comm *comm, const struct carrier *carrier)
{
    if (comm->profile.confidential)
        return CONFIDENTIAL;
    if (carrier->transport != &transport_verbs)
        return "it needs verbs";
    return carrier->tries_gpudirect ? FAILED : "that is farther than NCCL_NET_GDR_LEVEL allows";
}

static void explain_network(const struct comm *comm, const struct carrier *carrier)
{
    log_once(LOG_INFO, "The transport between domains is %s, since %s.",
             carrier->transport == &transport_tcp ? "TCP" : carrier->transport->name,
             carrier->reason);
    if (comm->profile.on_gpu)
        log_once(LOG_INFO, "Rank %u has the NICs nearest to its GPU (%s). GPUDirect is %s%s.",
                 comm->options.rank, setting_word(SETTING_NET_GDR_LEVEL, carrier->distance),
                 comm->pool_on_gpu_bytes ? "used" : "not used, since ",
                 comm->pool_on_gpu_bytes ? "" : why_no_gpudirect(comm, carrier));
}

void choices_explain(const struct comm *comm, const struct profile *profiles)
{
    uint32_t rank = comm->options.rank;
    if (!log_wants(LOG_INFO) || comm->options.ranks == 1)
        return;
    if (comm->model.cluster.seats[rank].place == 0)
        explain_rung(comm);
    if (rank == 0) {
        explain_multicast(comm, profiles);
        explain_algorithms(&comm->model);
    }
    if (comm->gateway)
        explain_network(comm, gateway_carrier(comm->gateway));
}
