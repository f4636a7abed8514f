/* Puts over the links' own circuits. */
#include "transports/network/circuit.h"
#include "transports/network/tcp/interfaces.h"

#include <stdlib.h>

struct tcp_endpoint {
    struct endpoint endpoint;
    struct region region;
    struct network_events events;
    struct subscriber subscriber;
};

struct tcp_link {
    struct link link;
    struct tcp_endpoint *endpoint;
    struct failure *cut; /* why, if this end has cut it */
};

static enum status tcp_put(struct link *link, const struct put *put)
{
    return circuit_put(link->circuit, put);
}

static enum status explain_end(struct tcp_link *link)
{
    bool is_tampered = stream_fault(circuit_ending(link->link.circuit));
    enum status status = link->cut && !is_tampered ? failure_restore(link->cut)
                                                   : circuit_explain(link->link.circuit);
    link->link.beyond_repair = is_tampered || status != STATUS_REMOTE;
    return status;
}

static bool tcp_progress(struct endpoint *base)
{
    struct tcp_endpoint *endpoint = (struct tcp_endpoint *)base;
    const struct network_events *events = &endpoint->events;
    bool moved = subscriber_work(&endpoint->subscriber);
    for (struct news news; subscriber_next(&endpoint->subscriber, &news); moved = true) {
        if (news.kind == NEWS_SIGNAL)
            events->signalled(events->context, news.link->peer, news.signal);
        else if (news.kind == NEWS_SENT)
            events->sent(events->context, news.cookie);
        else
            events->broken(events->context, news.link->peer,
                           explain_end((struct tcp_link *)news.link));
    }
    return moved;
}

static enum status tcp_open(const struct nic *nic, const struct region *region,
                            const struct network_events *events, struct endpoint **opened)
{
    if (region->on_gpu)
        return fail(STATUS_USAGE, "TCP on %s cannot reach GPU memory.", nic->name);
    struct tcp_endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint)
        return fail_out_of_memory();
    *endpoint = (struct tcp_endpoint){
        {&transport_tcp, .reach = "host memory"}, *region, *events, {.region = &endpoint->region}};
    *opened = &endpoint->endpoint;
    return STATUS_OK;
}

static void tcp_close(struct endpoint *endpoint)
{
    free(endpoint);
}

static enum status tcp_link_open(struct endpoint *endpoint, uint32_t peer, struct link **opened,
                                 struct card *own)
{
    struct tcp_link *link = malloc(sizeof *link);
    if (!link)
        return fail_out_of_memory();
    *link = (struct tcp_link){{.peer = peer}, .endpoint = (struct tcp_endpoint *)endpoint};
    own->bytes = 0;
    *opened = &link->link;
    return STATUS_OK;
}

static enum status tcp_link_start(struct link *link, const struct card *other,
                                  struct circuit *circuit)
{
    (void)other;
    circuit_subscribe(circuit, &((struct tcp_link *)link)->endpoint->subscriber, link);
    return STATUS_OK;
}

static void tcp_link_cut(struct link *base, enum status status)
{
    struct tcp_link *link = (struct tcp_link *)base;
    if (!link->cut)
        link->cut = calloc(1, sizeof *link->cut);
    if (link->cut)
        failure_keep_first(link->cut, status);
    circuit_cut(base->circuit);
}

static size_t tcp_link_backlog(const struct link *link)
{
    return circuit_backlog(link->circuit);
}

static void tcp_link_close(struct link *link)
{
    free(((struct tcp_link *)link)->cut);
    free(link);
}

const struct transport transport_tcp = {
    .name = "Socket",
    .list = interfaces_list,
    .open = tcp_open,
    .close = tcp_close,
    .link_open = tcp_link_open,
    .link_start = tcp_link_start,
    .link_cut = tcp_link_cut,
    .link_backlog = tcp_link_backlog,
    .link_close = tcp_link_close,
    .put = tcp_put,
    .progress = tcp_progress,
};
