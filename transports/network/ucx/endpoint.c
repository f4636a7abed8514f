#include "transports/network/ucx/endpoint.h"

#include "transports/network/tcp/interfaces.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The verbs ports, or else the IP interfaces, unless the user has asked for ports by name. */
static enum status ucx_list(struct nic nics[MAX_NICS], uint32_t *count)
{
    int64_t no_verbs;
    char wanted[SETTING_TEXT_BYTES];
    TRY(ucx_load());
    TRY(setting_read(SETTING_IB_DISABLE, &no_verbs));
    TRY(setting_read_text(SETTING_IB_HCA, wanted));
    if (no_verbs)
        return interfaces_list(nics, count);
    if (*wanted)
        return transport_verbs.list(nics, count);
    bool hushed = failure_hush(true);
    enum status status = transport_verbs.list(nics, count);
    failure_hush(hushed);
    return status == STATUS_OK ? status : interfaces_list(nics, count);
}

static ucs_status_t unless_set(ucp_config_t *config, const char *variable, const char *value)
{
    return getenv(variable) ? UCS_OK : ucp.config_modify(config, variable + strlen("UCX_"), value);
}

/* An endpoint that handles its peer's failure sends over TCP in segments of this size, each with a
 * system call. They are 64 KiB by default, and this holds the longest default slot. Other versions
 * than 1.13 may name the key otherwise, and UCX warns of one that nothing has used. */
static ucs_status_t lengthen_tcp_segments(ucp_config_t *config)
{
    unsigned major, minor, release;
    ucp.get_version(&major, &minor, &release);
    if (major != 1 || minor != 13 || getenv("UCX_TCP_RX_SEG_SIZE"))
        return UCS_OK;
    return unless_set(config, "UCX_RX_SEG_SIZE", "260K");
}

/* Each link's circuit does the work of UCX's keepalive. That would add a datagram lane, with which
 * UCX 1.13 aborts if a link is closed before its peer has answered. */
static enum status open_context(struct ucx_endpoint *endpoint, const struct nic *nic)
{
    struct nic_label device = nic_show(nic);
    ucp_config_t *config;
    TRY(ucx_check(ucp.config_read(NULL, NULL, &config), "read its settings"));
    ucs_status_t result = unless_set(config, "UCX_NET_DEVICES", device.text);
    if (result == UCS_OK)
        result = unless_set(config, "UCX_KEEPALIVE_INTERVAL", "inf");
    if (result == UCS_OK && !nic->port)
        result = lengthen_tcp_segments(config);
    ucp_params_t wishes = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_AM};
    if (result == UCS_OK)
        result = ucp.init_version(1, 13, &wishes, config, &endpoint->context);
    ucp.config_release(config);

    char action[sizeof "start on " + sizeof device];
    snprintf(action, sizeof action, "start on %s", device.text);
    return ucx_check(result, action);
}

static enum status map_region(struct ucx_endpoint *endpoint)
{
    ucp_mem_map_params_t wishes = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = endpoint->region.base,
        .length = endpoint->region.bytes,
        .memory_type = UCS_MEMORY_TYPE_HOST,
    };
    return ucx_check(ucp.mem_map(endpoint->context, &wishes, &endpoint->memory), "register memory");
}

static enum status open_worker(struct ucx_endpoint *endpoint)
{
    ucp_worker_params_t wishes = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    TRY(ucx_check(ucp.worker_create(endpoint->context, &wishes, &endpoint->worker),
                  "make a worker"));

    ucp_worker_attr_t facts = {
        .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
        .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY,
    };
    TRY(ucx_check(ucp.worker_query(endpoint->worker, &facts), "give a worker's address"));
    endpoint->address = facts.address;
    endpoint->address_bytes = facts.address_length;

    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = PUT_MESSAGE,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = ucx_on_message,
        .arg = endpoint,
    };
    return ucx_check(ucp.worker_set_am_recv_handler(endpoint->worker, &handler), "take messages");
}

static enum status set_up(struct ucx_endpoint *endpoint, const struct nic *nic)
{
    TRY(ucx_load());
    TRY(open_context(endpoint, nic));
    TRY(map_region(endpoint));
    return open_worker(endpoint);
}

static void ucx_close(struct endpoint *base)
{
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)base;
    if (endpoint->address)
        ucp.worker_release_address(endpoint->worker, endpoint->address);
    if (endpoint->worker) {
        ucx_drain(endpoint);
        ucp.worker_destroy(endpoint->worker);
    }
    if (endpoint->memory)
        ucp.mem_unmap(endpoint->context, endpoint->memory);
    if (endpoint->context)
        ucp.cleanup(endpoint->context);
    for (uint32_t slot = 0; slot < endpoint->link_count; slot++)
        free(endpoint->links[slot]);
    free(endpoint->links);
    free(endpoint);
}

static enum status ucx_open(const struct nic *nic, const struct region *region,
                            const struct network_events *events, struct endpoint **opened)
{
    if (region->on_gpu)
        return fail(STATUS_USAGE, "Tutti gives UCX no GPU memory. GPUDirect needs NCCL_NET=IB.");
    struct ucx_endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint)
        return fail_out_of_memory();
    *endpoint =
        (struct ucx_endpoint){{&transport_ucx, .reach = "host memory"}, *region, .events = *events};
    TAILQ_INIT(&endpoint->busy);

    /* UCX starts a thread, which inherits this mask and so leaves signals to the program's. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    enum status status = set_up(endpoint, nic);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (status != STATUS_OK) {
        ucx_close(&endpoint->endpoint);
        return status;
    }
    *opened = &endpoint->endpoint;
    return STATUS_OK;
}

const struct transport transport_ucx = {
    .name = "UCX",
    .list = ucx_list,
    .open = ucx_open,
    .close = ucx_close,
    .link_open = ucx_link_open,
    .link_start = ucx_link_start,
    .link_close = ucx_link_close,
    .put = ucx_put,
    .progress = ucx_progress,
};
