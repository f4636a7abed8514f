#include "transports/network/sockets.h"
#include "transports/network/ucx/endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A card holds the link's slot, and then the worker's address. */
enum { ADDRESS_OFFSET = 8 };

void ucx_link_set_busy(struct ucx_link *link, bool busy)
{
    if (busy && !link->busy)
        TAILQ_INSERT_TAIL(&link->endpoint->busy, link, among_busy);
    if (!busy && link->busy)
        TAILQ_REMOVE(&link->endpoint->busy, link, among_busy);
    link->busy = busy;
}

void ucx_link_check(struct ucx_link *link, enum status status)
{
    if (status == STATUS_OK || link->ended)
        return;
    failure_keep_first(&link->failure, status);
    ucx_link_set_busy(link, true);
}

enum status ucx_link_verdict(const struct ucx_link *link, ucs_status_t result)
{
    if (result == UCS_OK)
        return STATUS_OK;
    if (result == UCS_ERR_CONNECTION_RESET)
        return socket_lost(link->link.peer, &link->link.address, 0);
    return fail(STATUS_REMOTE, "UCX lost rank %u at %s: %s. See its log, and check the network.",
                link->link.peer, link->link.address.text, ucp.status_string(result));
}

static void on_error(void *context, ucp_ep_h ep, ucs_status_t result)
{
    (void)ep;
    struct ucx_link *link = context;
    if (!link->ended)
        ucx_link_check(link, ucx_link_verdict(link, result));
}

enum status ucx_link_open(struct endpoint *base, uint32_t peer, struct link **opened,
                          struct card *own)
{
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)base;
    if (endpoint->address_bytes > CARD_BYTES - ADDRESS_OFFSET)
        return fail(STATUS_USAGE,
                    "UCX's address takes %zu bytes, and %d fit. Name fewer devices in "
                    "UCX_NET_DEVICES, or unset it.",
                    endpoint->address_bytes, CARD_BYTES - ADDRESS_OFFSET);
    uint32_t slot = endpoint->link_count;
    struct ucx_link **links = reallocarray(endpoint->links, slot + 1, sizeof(struct ucx_link *));
    if (!links)
        return fail_out_of_memory();
    endpoint->links = links;
    links[slot] = malloc(sizeof(struct ucx_link));
    if (!links[slot])
        return fail_out_of_memory();
    *links[slot] = (struct ucx_link){{.peer = peer}, .endpoint = endpoint};
    endpoint->link_count++;

    *own = (struct card){.bytes = ADDRESS_OFFSET + endpoint->address_bytes};
    memcpy(own->data, &slot, sizeof slot);
    memcpy(own->data + ADDRESS_OFFSET, endpoint->address, endpoint->address_bytes);
    *opened = &links[slot]->link;
    return STATUS_OK;
}

enum status ucx_link_start(struct link *base, const struct card *other, struct circuit *circuit)
{
    struct ucx_link *link = (struct ucx_link *)base;
    if (other->bytes <= ADDRESS_OFFSET)
        return fail(STATUS_REMOTE, "Rank %u sent no UCX address. Give all ranks one NCCL_NET.",
                    base->peer);
    memcpy(&link->remote_slot, other->data, sizeof link->remote_slot);
    circuit_subscribe(circuit, &link->endpoint->subscriber, base);

    ucp_ep_params_t wishes = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)(other->data + ADDRESS_OFFSET),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_error, link},
    };
    ucp_ep_h ep;
    char action[sizeof "reach rank 4294967295 at " + sizeof link->link.address];
    snprintf(action, sizeof action, "reach rank %u at %s", base->peer, link->link.address.text);
    TRY(ucx_check(ucp.ep_create(link->endpoint->worker, &wishes, &ep), action));
    link->ep = ep;
    return STATUS_OK;
}

/* A forced close cancels what is under way, and asks nothing of the peer. */
void ucx_link_close(struct link *base)
{
    struct ucx_link *link = (struct ucx_link *)base;
    link->ended = true;
    ucx_link_set_busy(link, false);
    if (link->ep) {
        ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                   .flags = UCP_EP_CLOSE_FLAG_FORCE};
        void *request = ucp.ep_close_nbx(link->ep, &how);
        if (UCS_PTR_IS_PTR(request))
            ucp.request_free(request);
    }
    ucx_link_abandon(link);
}
