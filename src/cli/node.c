#include "src/cli/node.h"

#include "src/base/log.h"
#include "src/base/settings/audit.h"
#include "src/base/settings/view.h"
#include "src/cli/forecast.h"
#include "src/cli/uplinks.h"

#include <stdarg.h>
#include <string.h>

void node_note(struct node *node, enum severity severity, const char *format, ...)
{
    struct finding finding = {.severity = severity};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.text, sizeof finding.text, format, arguments);
    va_end(arguments);
    for (uint32_t i = 0; i < node->finding_count; i++)
        if (!strcmp(node->findings[i].text, finding.text))
            return;
    if (node->finding_count < MOST_FINDINGS)
        node->findings[node->finding_count++] = finding;
}

bool node_check(struct node *node, enum status status)
{
    if (status != STATUS_OK)
        node_note(node, SEVERITY_ERROR, "%s", failure_text());
    return status == STATUS_OK;
}

static void note_warning(void *node, const char *text)
{
    node_note(node, SEVERITY_WARNING, "%s", text);
}

/* Bad settings are noted one by one, and the rest goes on with their defaults where it can. */
static void inspect_settings(struct node *node)
{
    settings_read(&node->settings);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        struct setting_view view = setting_view(setting);
        if (*view.complaint)
            node_note(node, view.stops_init ? SEVERITY_ERROR : SEVERITY_WARNING, "%s",
                      view.complaint);
    }
    struct sources sources;
    sources_load(MACHINE_CONF_FILE, &sources);
    sources_audit(&sources);
    sources_free(&sources);
}

static void inspect_guard(struct node *node)
{
    struct guard guard;
    node_check(node, confidential_mode(&node->confidential));
    node_check(node, guard_read(&guard));
    node->guard = guard.kind;
    guard_wipe(&guard);
    if (node->guard == GUARD_LOOPBACK)
        node_note(node, SEVERITY_WARNING, "Jobs cannot span nodes. " GUARD_NEEDS_KEY);
}

static void inspect_gpus(struct node *node)
{
    uint32_t count = 0;
    if (gpus_count(&count) != STATUS_OK)
        node_note(node, SEVERITY_WARNING, "No GPU can be used, only host memory: %s",
                  failure_text());
    for (uint32_t index = 0; index < smaller(count, MAX_MACHINE_GPUS); index++) {
        struct node_gpu *gpu = &node->gpus[node->gpu_count];
        struct profile *profile = &node->profiles[node->gpu_count];
        *profile = (struct profile){.settings = node->settings};
        gpu->index = index;
        if (gpus_describe(index, profile, gpu->name) == STATUS_OK)
            node->gpu_count++;
        else
            node_note(node, SEVERITY_ERROR, "GPU %u cannot be used: %s", index, failure_text());
    }
}

/* Init learns this by trying its rungs. */
static void inspect_peer_access(struct node *node)
{
    for (uint32_t from = 0; from < node->gpu_count; from++)
        for (uint32_t to = 0; to < node->gpu_count; to++) {
            if (from == to || gpus_are_peers(node->gpus[from].index, node->gpus[to].index))
                continue;
            node_note(node, SEVERITY_WARNING,
                      "GPU %u has no peer access to GPU %u, so a job on both takes a far slower "
                      "path. `nvidia-smi topo -p2p w` shows which GPUs have it.",
                      node->gpus[from].index, node->gpus[to].index);
            for (uint32_t rank = 0; rank < node->gpu_count; rank++)
                node->profiles[rank].rungs &= rungs_from(RUNG_HOST);
            return;
        }
}

/* Asks about the largest domain, since a small one does without even where it could have it. */
static bool offers_multicast(struct node *node, uint32_t rank)
{
    const struct profile *profile = &node->profiles[rank];
    if (nvml_fabric_is_unready(profile->uuid)) {
        node_note(node, SEVERITY_WARNING,
                  "GPU %u has not joined its NVLink fabric, so there is no multicast. Check the "
                  "Fabric Manager.",
                  node->gpus[rank].index);
        return false;
    }
    struct model model;
    bool offers =
        forecast_model(profile, MAX_DOMAIN_RANKS, MAX_DOMAIN_RANKS, &model) == STATUS_OK &&
        model.multicast;
    cluster_free(&model.cluster);
    return offers;
}

static void inspect_domains(struct node *node)
{
    struct model model;
    inspect_peer_access(node);
    node->multicast =
        node_check(node, agree(node->profiles, node->gpu_count, 0, node->leaders, &model));
    cluster_free(&model.cluster);
    for (uint32_t rank = 0; rank < node->gpu_count; rank++) {
        const struct profile *profile = &node->profiles[rank];
        node->multicast &= offers_multicast(node, rank);
        if (node->gpu_count > 1 && profile->nvlink && best_rung(profile->rungs) >= RUNG_HOST)
            node_note(node, SEVERITY_WARNING,
                      "The GPUs have NVLink, but a job will not use it. Unset NCCL_P2P_DISABLE "
                      "and NCCL_P2P_LEVEL, or check `nvidia-smi nvlink -s`.");
    }
}

void node_inspect(struct node *node)
{
    log_divert(note_warning, node);
    inspect_settings(node);
    inspect_guard(node);
    inspect_gpus(node);
    if (node->gpu_count > 0)
        inspect_domains(node);
    uplinks_inspect(node);
    log_divert(NULL, NULL);
}
