#include "src/base/clock.h"
#include "transports/network/ucx/endpoint.h"

#include <string.h>

enum { MOST_ARRIVALS = 1 << 20, DRAIN_ROUNDS = 10000 };

static ucp_request_param_t in_region(const struct ucx_endpoint *endpoint)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_MEMH,
        .memory_type = UCS_MEMORY_TYPE_HOST,
        .memh = endpoint->memory,
    };
}

/* Frees a request that has succeeded. One that has failed stays, and fails the link. */
static bool finish(struct ucx_link *link, void *request)
{
    ucs_status_t result = ucp.request_check_status(request);
    if (result == UCS_OK)
        ucp.request_free(request);
    else if (result != UCS_INPROGRESS)
        ucx_link_check(link, ucx_link_verdict(link, result));
    return result == UCS_OK;
}

/* Sending */

enum status ucx_put(struct link *base, const struct put *put)
{
    struct ucx_link *link = (struct ucx_link *)base;
    if (link->ended)
        return STATUS_OK;
    ucx_link_set_busy(link, true);
    return put_queue_push(&link->waiting, put);
}

static enum status post(struct ucx_link *link, struct put put)
{
    struct ucx_send *send = &link->window[link->posted % SEND_WINDOW];
    *send = (struct ucx_send){{put.to, link->remote_slot, link->posted, put.signal, 0},
                              .cookie = put.cookie};
    ucp_request_param_t how = in_region(link->endpoint);
    void *request = ucp.am_send_nbx(link->ep, PUT_MESSAGE, &send->header, sizeof send->header,
                                    link->endpoint->region.base + put.from, put.bytes, &how);
    if (UCS_PTR_IS_ERR(request))
        return ucx_link_verdict(link, UCS_PTR_STATUS(request));
    send->request = request;
    link->posted++;
    return STATUS_OK;
}

static void post_waiting(struct ucx_link *link)
{
    while (link->waiting.count && link->posted - link->retired < SEND_WINDOW &&
           link->failure.status == STATUS_OK)
        ucx_link_check(link, post(link, put_queue_pop(&link->waiting)));
}

static void retire(struct ucx_link *link)
{
    const struct network_events *events = &link->endpoint->events;
    for (; link->retired != link->posted; link->retired++) {
        const struct ucx_send *send = &link->window[link->retired % SEND_WINDOW];
        if (send->request && !finish(link, send->request))
            return;
        if (send->cookie)
            events->sent(events->context, send->cookie);
    }
}

/* Receiving */

static enum status arrive(struct ucx_link *link, const struct ucx_header *header, void *data,
                          size_t bytes, bool must_fetch)
{
    const struct ucx_endpoint *endpoint = link->endpoint;
    uint32_t place = header->number - link->delivered;
    if (!region_holds(&endpoint->region, header->to, bytes) || place >= MOST_ARRIVALS)
        return fail(STATUS_INTERNAL, "Rank %u at %s put data outside this rank's region.",
                    link->link.peer, link->link.address.text);
    while (link->arrivals.count <= place)
        TRY(put_queue_push(&link->arrivals, &(struct put){0}));

    char *target = endpoint->region.base + header->to;
    void *request = NULL;
    if (must_fetch) {
        ucp_request_param_t how = in_region(endpoint);
        request = ucp.am_recv_data_nbx(endpoint->worker, data, target, bytes, &how);
    } else if (bytes) {
        memcpy(target, data, bytes);
    }
    if (UCS_PTR_IS_ERR(request))
        return ucx_link_verdict(link, UCS_PTR_STATUS(request));
    *put_queue_at(&link->arrivals, place) =
        (struct put){.signal = header->signal, .cookie = request ? request : link};
    ucx_link_set_busy(link, true);
    return STATUS_OK;
}

/* UCS_OK drops a message whose data we have not asked for. */
ucs_status_t ucx_on_message(void *context, const void *header, size_t header_bytes, void *data,
                            size_t bytes, const ucp_am_recv_param_t *details)
{
    const struct ucx_endpoint *endpoint = context;
    struct ucx_header aligned;
    if (header_bytes != sizeof aligned)
        return UCS_OK;
    memcpy(&aligned, header, sizeof aligned);
    if (aligned.slot >= endpoint->link_count || endpoint->links[aligned.slot]->ended)
        return UCS_OK;
    struct ucx_link *link = endpoint->links[aligned.slot];
    bool must_fetch = details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    ucx_link_check(link, arrive(link, &aligned, data, bytes, must_fetch));
    return UCS_OK;
}

static void deliver(struct ucx_link *link)
{
    const struct network_events *events = &link->endpoint->events;
    while (link->arrivals.count) {
        void *state = put_queue_at(&link->arrivals, 0)->cookie;
        if (!state || (state != link && !finish(link, state)))
            return;
        link->delivered++;
        events->signalled(events->context, link->link.peer, put_queue_pop(&link->arrivals).signal);
    }
}

/* Ending */

void ucx_link_abandon(struct ucx_link *link)
{
    for (; link->retired != link->posted; link->retired++)
        if (link->window[link->retired % SEND_WINDOW].request)
            ucp.request_free(link->window[link->retired % SEND_WINDOW].request);
    while (link->arrivals.count) {
        void *state = put_queue_pop(&link->arrivals).cookie;
        if (state && state != link)
            ucp.request_free(state);
    }
    put_queue_clear(&link->arrivals);
    put_queue_clear(&link->waiting);
}

/* It is bounded, since other peers may never stop sending. */
void ucx_drain(struct ucx_endpoint *endpoint)
{
    for (int round = 0; round < DRAIN_ROUNDS && ucp.worker_progress(endpoint->worker); round++)
        continue;
}

static void report_failure(struct ucx_link *link)
{
    const struct network_events *events = &link->endpoint->events;
    ucx_drain(link->endpoint);
    deliver(link);
    link->ended = true;
    events->broken(events->context, link->link.peer, failure_restore(&link->failure));
}

static void look_for_hang_ups(struct ucx_endpoint *endpoint)
{
    int64_t now = now_ms();
    if (now == endpoint->looked_ms)
        return;
    endpoint->looked_ms = now;
    subscriber_work(&endpoint->subscriber);
    for (struct news end; subscriber_next(&endpoint->subscriber, &end);)
        ucx_link_check((struct ucx_link *)end.link, circuit_explain(end.link->circuit));
}

static uint32_t steps_taken(const struct ucx_link *link)
{
    return link->posted + link->retired + link->delivered + link->ended;
}

static bool serve(struct ucx_link *link)
{
    uint32_t before = steps_taken(link);
    deliver(link);
    post_waiting(link);
    retire(link);
    if (link->failure.status != STATUS_OK)
        report_failure(link);
    return steps_taken(link) != before;
}

static bool has_work(const struct ucx_link *link)
{
    return !link->ended &&
           (link->waiting.count || link->arrivals.count || link->retired != link->posted);
}

/* Events can add links to the list, but only this takes any off it. */
static bool serve_busy(struct ucx_endpoint *endpoint)
{
    bool moved = false;
    for (struct ucx_link *link = TAILQ_FIRST(&endpoint->busy), *next; link; link = next) {
        moved |= serve(link);
        next = TAILQ_NEXT(link, among_busy);
        ucx_link_set_busy(link, has_work(link));
    }
    return moved;
}

bool ucx_progress(struct endpoint *base)
{
    struct ucx_endpoint *endpoint = (struct ucx_endpoint *)base;
    bool moved = serve_busy(endpoint);
    moved |= ucp.worker_progress(endpoint->worker) > 0;
    look_for_hang_ups(endpoint);
    return serve_busy(endpoint) || moved;
}
