#include "transports/network/route.h"

#include "src/base/span.h"
#include "transports/network/sockets.h"

/* An address that swallows calls should not hold up the others for long, but a short outage or a
 * full backlog looks the same. So the rounds allow 2, 8 and 32 seconds. */
enum { ROUNDS = 3, FIRST_PATIENCE_MS = 2000, MAX_DROPS = 8 };

void route_restart(struct route *route)
{
    *route = (struct route){.place = route->place, .proven = route->proven};
}

void route_confirm(struct route *route, const struct network_address *callee,
                   const union address *source)
{
    route->drops = 0;
    route->proven |= !source;
    for (uint32_t place = 0; source && !route->proven && place < callee->count; place++)
        if (address_same_host(&callee->listeners[place].address, source))
            *route = (struct route){.place = place, .proven = true};
}

int64_t route_patience_ms(const struct route *route)
{
    return (int64_t)FIRST_PATIENCE_MS << 2 * route->round;
}

static bool is_drop(int error)
{
    return error == ECONNRESET || error == EPIPE || error == EPROTO;
}

static bool has_error(const struct route *route, int error)
{
    for (uint32_t place = 0; place < MAX_LISTENERS; place++)
        if (route->errors[place] == error)
            return true;
    return false;
}

static bool move_to_untried(struct route *route, uint32_t count)
{
    for (uint32_t step = 1; step <= count; step++) {
        if (route->errors[(route->place + step) % count] == 0) {
            route->place = (route->place + step) % count;
            return true;
        }
    }
    return false;
}

bool route_advance(struct route *route, const struct network_address *callee, int error,
                   bool patient)
{
    /* A callee hangs up on callers that are slow to greet, so that much deserves another try. */
    if (is_drop(error) && ++route->drops < MAX_DROPS)
        return true;
    route->drops = 0;
    route->errors[route->place] = error;
    if (stream_fault(error) || (route->proven && error == ECONNREFUSED))
        return false;
    route->proven = false;
    if (move_to_untried(route, callee->count))
        return true;
    if (!patient || has_error(route, ECONNREFUSED) || route->round + 1 == ROUNDS)
        return false;
    route->round++;
    for (uint32_t place = 0; place < callee->count; place++)
        if (route->errors[place] == ETIMEDOUT)
            route->errors[place] = 0;
    return move_to_untried(route, callee->count);
}

bool route_finds_nobody(const struct route *route)
{
    for (const int *error = route->errors; error < route->errors + MAX_LISTENERS; error++)
        if (*error == ECONNREFUSED || is_drop(*error) || stream_fault(*error))
            return true;
    return false;
}

static bool share_a_family(const struct network_address *a, const struct network_address *b)
{
    for (uint32_t i = 0; i < a->count; i++)
        for (uint32_t j = 0; j < b->count; j++)
            if (a->listeners[i].address.any.sa_family == b->listeners[j].address.any.sa_family)
                return true;
    return false;
}

static const char *remedy(const struct route *route, const struct network_address *callee,
                          const struct network_address *own)
{
    if (is_drop(route->errors[route->place]))
        return "What listens there is no rank of this job.";
    if (!route_finds_nobody(route) && !share_a_family(callee, own))
        return "The two ranks have no address family in common. Give both hosts IPv4 or both "
               "IPv6, and check NCCL_SOCKET_FAMILY.";
    return "If that rank is still running, check the firewall, and that NCCL_SOCKET_IFNAME picks "
           "interfaces that reach each other.";
}

enum status route_explain(const struct route *route, uint32_t peer,
                          const struct network_address *callee, const struct network_address *own)
{
    struct address_text last = address_show(&callee->listeners[route->place].address);
    if (stream_fault(route->errors[route->place]))
        return socket_lost(peer, &last, route->errors[route->place]);
    char tried[FAILURE_BYTES] = "";
    for (uint32_t place = 0; place < callee->count; place++) {
        const struct outlet *listener = &callee->listeners[place];
        errno = route->errors[place];
        if (errno)
            text_append(tried, sizeof tried, "%sat %s (%.*s): %m", *tried ? "; nor " : "",
                        address_show(&listener->address).text, (int)sizeof listener->interface,
                        listener->interface);
    }
    return fail(STATUS_REMOTE, "Cannot reach rank %u %s. %s", peer, tried,
                remedy(route, callee, own));
}
