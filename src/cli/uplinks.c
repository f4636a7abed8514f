#include "src/cli/uplinks.h"

#include "src/cli/forecast.h"
#include "transports/network/verbs/list.h"

#include <sys/resource.h>

/* A pool for each communicator of a process, of which a large job has dozens. */
enum { AMPLE_LOCKED_BYTES = 1 << 30 };

struct trial {
    const struct carrier *carrier;
    const char *reach;
};

static enum status open_endpoints(void *context, const struct region *pool)
{
    struct trial *trial = context;
    const struct carrier *carrier = trial->carrier;
    for (uint32_t stripe = 0; stripe < carrier->stripes; stripe++) {
        struct endpoint *endpoint;
        TRY(carrier->transport->open(&carrier->nics[stripe], pool, &(struct network_events){0},
                                     &endpoint));
        trial->reach = endpoint->reach;
        carrier->transport->close(endpoint);
    }
    return STATUS_OK;
}

static void note_distance(struct node *node, const struct node_gpu *gpu)
{
    node_note(node, SEVERITY_WARNING,
              "GPUDirect is off for a GPU whose NIC is farther away (%s) than NCCL_NET_GDR_LEVEL "
              "allows (%s), so its data passes through host memory. Raise that, or if this is a "
              "virtual machine, name its topology in NCCL_TOPO_FILE.",
              setting_word(SETTING_NET_GDR_LEVEL, gpu->carrier.distance),
              setting_word(SETTING_NET_GDR_LEVEL, node->settings.values[SETTING_NET_GDR_LEVEL]));
}

static enum status try_pool(struct node *node, uint32_t rank, size_t bytes)
{
    struct node_gpu *gpu = &node->gpus[rank];
    const struct profile *profile = &node->profiles[rank];
    struct trial trial = {.carrier = &gpu->carrier};
    if (gpu->carrier.tries_gpudirect) {
        if (gpus_lend_pool(gpu->index, profile, bytes, true, open_endpoints, &trial) == STATUS_OK) {
            gpu->gpudirect = trial.reach;
            return STATUS_OK;
        }
        node_note(node, SEVERITY_WARNING, CARRIER_WITHOUT_GPUDIRECT, failure_text());
    } else if (!profile->confidential) {
        note_distance(node, gpu);
    }
    return gpus_lend_pool(gpu->index, profile, bytes, false, open_endpoints, &trial);
}

/* For a job on two nodes like this one. Only verbs registers memory. */
static enum status try_gpu(struct node *node, uint32_t rank, const struct carrier *preferred)
{
    struct carrier *carrier = &node->gpus[rank].carrier;
    struct model model;
    enum status status =
        forecast_model(&node->profiles[rank], 2 * node->gpu_count, node->gpu_count, &model);
    *carrier = *preferred;
    if (status == STATUS_OK)
        status = carrier_choose(carrier, &node->profiles[rank], model.layout.lanes);
    if (status == STATUS_OK && carrier->transport == &transport_verbs) {
        struct pool pool = carrier_pool(carrier, &model);
        status = try_pool(node, rank, pool_bytes(&pool));
    }
    cluster_free(&model.cluster);
    return status;
}

static enum status try_transport(struct node *node, const struct carrier *preferred)
{
    enum status status = preferred->transport->list(node->nics, &node->nic_count);
    for (uint32_t rank = 0; status == STATUS_OK && rank < node->gpu_count; rank++)
        status = try_gpu(node, rank, preferred);
    if (status == STATUS_OK) {
        node->transport = preferred->transport;
        return STATUS_OK;
    }
    node->nic_count = 0;
    for (struct node_gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        gpu->carrier.stripes = 0;
        gpu->gpudirect = NULL;
    }
    return status;
}

static void inspect_verbs(struct node *node)
{
    char faults[FAILURE_BYTES];
    verbs_list_faults(faults);
    if (*faults)
        node_note(node, SEVERITY_WARNING,
                  "Some ports are not used, so GPUs may share the others: %s. Check them with "
                  "`ibv_devinfo`, or leave them out with NCCL_IB_HCA.",
                  faults);
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < AMPLE_LOCKED_BYTES)
        node_note(node, SEVERITY_WARNING,
                  "A process may lock only %llu bytes, and each communicator locks some for its "
                  "NICs. Lift the limit where the ranks start: `ulimit -l unlimited`.",
                  (unsigned long long)limit.rlim_cur);
}

void uplinks_inspect(struct node *node)
{
    struct carrier carrier;
    struct bootstrap alone = {.ranks = 1, .tree.guard.kind = node->guard};
    if (!node_check(
            node, carrier_prefer(&carrier, &(struct profile){.settings = node->settings}, &alone)))
        return;
    enum status status = try_transport(node, &carrier);
    if (status == STATUS_SYSTEM && carrier.may_fall_back) {
        node_note(node, SEVERITY_WARNING,
                  "Jobs between nodes fall back to TCP, which is far slower than verbs: %s",
                  failure_text());
        carrier.transport = &transport_tcp;
        status = try_transport(node, &carrier);
    }
    if (node_check(node, status) && node->transport == &transport_verbs)
        inspect_verbs(node);
}
