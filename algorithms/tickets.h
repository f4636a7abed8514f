/* A steward's side of the ports that src/base/ports.h describes.
 *
 * Order. An answer is acquired before its buffer is touched, and "done" is released after. An ask
 * speaks of no data, and takes the place of one that has been answered. */
#ifndef TUTTI_ALGORITHMS_TICKETS_H
#define TUTTI_ALGORITHMS_TICKETS_H

#include "algorithms/reports.h"

PORTABLE struct desk *lane_desk(const struct domain *domain, uint32_t lane)
{
    return domain->uplink.desks + lane;
}

PORTABLE struct port *lane_port(const struct team *team, uint32_t port)
{
    return lane_desk(team->domain, team->lane)->ports + port;
}

/* The tickets that are done. Host memory is slow to read, so the arena has them too. */
PORTABLE uint64_t *port_count(const struct team *team, uint32_t port)
{
    const struct domain *domain = team->domain;
    return (uint64_t *)(domain->arenas[domain->rank] +
                        layout_port_counts(&domain->layout, team->lane)) +
           port;
}

PORTABLE void open_ports(const struct team *team, uint32_t count)
{
    if (team_steward() == 0)
        member_post((char *)&lane_desk(team->domain, team->lane)->open_ports, count);
}

PORTABLE void ticket_ask(const struct team *team, uint32_t port, uint64_t ticket, bool sends,
                         uint32_t peer, uint32_t bytes)
{
    member_post((char *)&lane_port(team, port)->asks[ticket % PORT_DEPTH],
                ask_make(ticket, sends, peer, ENVELOPE_BYTES + round_up(bytes, VECTOR_BYTES)));
}

/* Where the message goes after its envelope, or NULL until the proxy has answered. */
PORTABLE char *ticket_buffer(const struct team *team, uint32_t port, uint64_t ticket)
{
    uint64_t answer = member_peek((char *)&lane_port(team, port)->answers[ticket % PORT_DEPTH]);
    return has_tag(answer, ticket) ? team->domain->uplink.pool + untagged(answer) + ENVELOPE_BYTES
                                   : NULL;
}

PORTABLE uint64_t *buffer_envelope(char *buffer)
{
    return (uint64_t *)(buffer - ENVELOPE_BYTES);
}

PORTABLE uint32_t ticket_peer(const struct domain *domain, uint32_t lane, uint32_t port,
                              uint64_t ticket)
{
    return ask_peer(member_load(&lane_desk(domain, lane)->ports[port].asks[ticket % PORT_DEPTH]));
}

SELDOM void report_ticket(const struct domain *domain, uint32_t lane, uint32_t port,
                          uint64_t ticket, uint32_t lasted_ms)
{
    report_wait(domain, lane, ticket_peer(domain, lane, port, ticket), true, lasted_ms);
}

/* It must follow a release. */
PORTABLE void tickets_done(const struct team *team, uint32_t port, uint64_t count)
{
    member_post((char *)&lane_port(team, port)->done, count);
    *port_count(team, port) = count;
}

/* A call ends only once its sends have, since the program may exit right after it. */
PORTABLE bool tickets_retired(const struct team *team, uint32_t port, uint64_t count)
{
    return member_peek((char *)&lane_port(team, port)->retired) >= count;
}

PORTABLE void report_unretired(const struct team *team, uint32_t port, uint64_t count,
                               uint32_t lasted_ms)
{
    uint64_t retired = member_load(&lane_port(team, port)->retired);
    if (retired < count)
        report_ticket(team->domain, team->lane, port, retired, lasted_ms);
}

/* Tells the proxy that it need not wait for this lane any more. */
PORTABLE void lane_end_launch(const struct domain *domain, uint32_t lane)
{
    if (domain->uplink.launch && team_is_steward() && team_steward() == 0)
        member_post((char *)&lane_desk(domain, lane)->finished, domain->uplink.launch);
}

#endif
