#include "src/bootstrap/lookup.h"

#include "src/bootstrap/outlet.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Leaves only the host in `text`, and gives its start, or NULL. An IPv6 scope is dropped, since it
 * is chosen on each machine. */
static const char *split_off_port(char *text, uint16_t *port)
{
    char *colon = strrchr(text, ':'), *end;
    if (!colon || colon == text || colon[1] < '0' || colon[1] > '9')
        return NULL;
    unsigned long number = strtoul(colon + 1, &end, 10);
    bool bracketed = *text == '[' && colon[-1] == ']';
    if (*end || number == 0 || number > UINT16_MAX || (!bracketed && strchr(text, ':') != colon))
        return NULL;
    *port = number;
    colon[bracketed ? -1 : 0] = '\0';
    text[strcspn(text, "%")] = '\0';
    return text + bracketed;
}

/* Every host must pick the same of a name's addresses, in whatever order it is told them. */
static union address best_of(const struct addrinfo *list)
{
    union address best = address_copy(list->ai_addr);
    for (const struct addrinfo *each = list; each; each = each->ai_next) {
        union address address = address_copy(each->ai_addr);
        int lead = address_merit(&address, address_reach(&address)) -
                   address_merit(&best, address_reach(&best));
        if (lead > 0 || (lead == 0 && memcmp(&address.any, &best.any, address_length(&best)) < 0))
            best = address;
    }
    return best;
}

static bool means_loopback(const char *host)
{
    return strcasestr(host, "localhost") || strcasestr(host, "loopback") || strchr(host, ':') ||
           !host[strspn(host, "0123456789.")];
}

enum status address_look_up(const char *variable, const char *text, union address *address,
                            bool *guessed)
{
    static const int families[] = {
        [FAMILY_ANY] = AF_UNSPEC, [FAMILY_INET] = AF_INET, [FAMILY_INET6] = AF_INET6};
    char copy[SETTING_TEXT_BYTES];
    uint16_t port;
    snprintf(copy, sizeof copy, "%s", text);
    const char *host = split_off_port(copy, &port);
    if (!host)
        return fail(STATUS_ARGUMENT,
                    "%s is \"%.200s\". Use host:port or [IPv6 address]:port, with a port from 1 "
                    "to 65535.",
                    variable, text);

    int64_t family;
    TRY(setting_read(SETTING_SOCKET_FAMILY, &family));
    struct addrinfo hints = {.ai_family = families[family], .ai_socktype = SOCK_STREAM}, *list;
    int error = getaddrinfo(host, NULL, &hints, &list);
    if (error)
        return fail(STATUS_ARGUMENT, "%s is \"%.200s\", but that host has no address%s: %s.",
                    variable, text, family == FAMILY_ANY ? "" : " of NCCL_SOCKET_FAMILY",
                    gai_strerror(error));
    *address = best_of(list);
    freeaddrinfo(list);
    *guessed = address_reach(address) == REACH_MACHINE && !means_loopback(host);
    if (*guessed)
        TRY(address_choose(address));
    *guessed &= address_reach(address) != REACH_MACHINE;
    address_set_port(address, port);
    return STATUS_OK;
}
