/* Which of a peer's addresses to call next, and what came of the others. */
#ifndef TUTTI_TRANSPORTS_NETWORK_ROUTE_H
#define TUTTI_TRANSPORTS_NETWORK_ROUTE_H

#include "transports/network/network.h"

/* All zeros, it begins with the first. */
struct route {
    uint32_t place;
    bool proven; /* the peer has been heard there */
    uint32_t round, drops;
    int errors[MAX_LISTENERS];
};

/* Forgets the failures, and stays at its address. */
void route_restart(struct route *route);

/* The peer has greeted from `source`, or with NULL has answered. */
void route_confirm(struct route *route, const struct network_address *callee,
                   const union address *source);

/* How long this call may take to connect. */
int64_t route_patience_ms(const struct route *route);

/* Notes the errno that ended a call, and returns whether there is another to make. Only one that is
 * `patient` returns to the addresses that timed out. */
bool route_advance(struct route *route, const struct network_address *callee, int error,
                   bool patient);

/* Whether a host has said that the peer is not there. */
bool route_finds_nobody(const struct route *route);

/* Fails with each address that was tried, and what came of it. */
enum status route_explain(const struct route *route, uint32_t peer,
                          const struct network_address *callee, const struct network_address *own);

#endif
