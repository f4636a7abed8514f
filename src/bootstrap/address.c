#include "src/bootstrap/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What the settings allow. */
struct wishes {
    char interfaces[SETTING_TEXT_BYTES];
    int64_t family;
};

/* How far an address is likely to carry. */
enum reach { UNUSABLE, THIS_MACHINE, THIS_LINK, OVERLAY, ROUTABLE, INFINIBAND };

socklen_t address_length(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

struct address_text address_show(const union address *address)
{
    struct address_text shown;
    char host[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(shown.text, sizeof shown.text, "%s:%u", host, ntohs(address->v4.sin_port));
    } else {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(shown.text, sizeof shown.text, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    }
    return shown;
}

uint16_t address_port(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set_port(union address *address, uint16_t port)
{
    *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
        htons(port);
}

static union address copy_of(const struct sockaddr *any)
{
    union address address;
    memset(&address, 0, sizeof address);
    memcpy(&address, any, address_length((const union address *)any));
    return address;
}

union address address_everywhere(const union address *address)
{
    union address any;
    memset(&any, 0, sizeof any);
    any.any.sa_family = address->any.sa_family;
    address_set_port(&any, address_port(address));
    return any;
}

bool address_same_host(const union address *a, const union address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool address_in_use(const union address *address)
{
    union address local = address_localize(*address);
    int probe = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    bool used = bind(probe, &local.any, address_length(&local)) != 0 && errno == EADDRINUSE;
    close(probe);
    return used;
}

static bool needs_scope(const union address *address)
{
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

static enum reach reach_of_address(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr) ? THIS_MACHINE
               : needs_scope(address)                       ? THIS_LINK
                                                            : ROUTABLE;
    const uint8_t *bytes = (const uint8_t *)&address->v4.sin_addr;
    return bytes[0] == 127                      ? THIS_MACHINE
           : bytes[0] == 169 && bytes[1] == 254 ? THIS_LINK
                                                : ROUTABLE;
}

bool address_is_loopback(const union address *address)
{
    return reach_of_address(address) == THIS_MACHINE;
}

enum status address_loopback(uint16_t port, union address *address)
{
    int64_t family;
    TRY(setting_read(SETTING_SOCKET_FAMILY, &family));
    memset(address, 0, sizeof *address);
    address->any.sa_family = family == FAMILY_INET6 ? AF_INET6 : AF_INET;
    if (family == FAMILY_INET6)
        address->v6.sin6_addr = in6addr_loopback;
    else
        address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address_set_port(address, port);
    return STATUS_OK;
}

/* Higher is better. At equal reach, IPv4 goes first. */
static int merit_of(const union address *address, enum reach reach)
{
    return 2 * (int)reach + (address->any.sa_family == AF_INET);
}

/* ---- Interfaces ---- */

static bool skip_mark(const char **list, char mark)
{
    bool present = **list == mark;
    *list += present;
    return present;
}

bool interface_matches(const char *list, const char *name)
{
    static const char separators[] = ", \t";
    bool excludes = skip_mark(&list, '^');
    bool exact = skip_mark(&list, '=');
    while (*(list += strspn(list, separators))) {
        size_t length = strcspn(list, separators);
        if (strncmp(name, list, length) == 0 && (!exact || name[length] == '\0'))
            return !excludes;
        list += length;
    }
    return excludes;
}

static enum status wishes_read(struct wishes *wishes)
{
    TRY(setting_read_text(SETTING_SOCKET_IFNAME, wishes->interfaces));
    return setting_read(SETTING_SOCKET_FAMILY, &wishes->family);
}

static enum reach reach_of(const struct ifaddrs *interface, const struct wishes *wishes)
{
    const union address *address = (const union address *)interface->ifa_addr;
    const char *name = interface->ifa_name;
    if (!address || !(interface->ifa_flags & IFF_UP) ||
        (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6) ||
        wishes->family == (address->any.sa_family == AF_INET ? FAMILY_INET6 : FAMILY_INET) ||
        (*wishes->interfaces && !interface_matches(wishes->interfaces, name)))
        return UNUSABLE;
    if (interface->ifa_flags & IFF_LOOPBACK || !(interface->ifa_flags & IFF_RUNNING) ||
        interface_matches("docker,virbr,podman,lxcbr,lxdbr", name))
        return THIS_MACHINE;
    if (reach_of_address(address) != ROUTABLE)
        return reach_of_address(address);
    return interface_matches("ib", name)                      ? INFINIBAND
           : interface_matches("br-,cni,flannel,kube-", name) ? OVERLAY
                                                              : ROUTABLE;
}

bool interface_leads_out(const struct ifaddrs *interface)
{
    return reach_of(interface, &(struct wishes){.family = FAMILY_ANY}) >= ROUTABLE;
}

/* Finds the best address that is allowed, where `favorite` is better than any, and may be NULL.
 * False if there is none. */
static bool search(const struct ifaddrs *interfaces, const struct wishes *wishes,
                   const union address *favorite, bool only_scoped, union address *found)
{
    int best = 0;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        enum reach reach = reach_of(each, wishes);
        if (reach == UNUSABLE)
            continue;
        union address address = copy_of(each->ifa_addr);
        bool favored = favorite && address_same_host(&address, favorite);
        int merit = favored ? INT32_MAX : merit_of(&address, reach);
        if (merit > best && (!only_scoped || needs_scope(&address))) {
            best = merit;
            *found = address;
        }
    }
    return best > 0;
}

bool address_is_own(const union address *address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    union address found;
    bool own = search(interfaces, &(struct wishes){.family = FAMILY_ANY}, address, false, &found) &&
               address_same_host(&found, address);
    freeifaddrs(interfaces);
    return own;
}

static enum status fail_to_choose(const struct wishes *wishes)
{
    const char *wanted = wishes->interfaces;
    int64_t family = wishes->family;
    if (family != FAMILY_ANY)
        return fail(STATUS_USAGE,
                    "NCCL_SOCKET_FAMILY is %s, but no interface that is up%s has such an address. "
                    "`ip address` lists them.",
                    setting_word(SETTING_SOCKET_FAMILY, family),
                    *wanted ? " and matches NCCL_SOCKET_IFNAME" : "");
    if (*wanted)
        return fail(STATUS_USAGE,
                    "NCCL_SOCKET_IFNAME is \"%s\", but no interface that is up and has an address "
                    "matches it. `ip address` lists them.",
                    wanted);
    return fail(STATUS_SYSTEM, "No network interface is up. Bring one up; loopback will do.");
}

static enum status choose(const union address *favorite, union address *address)
{
    struct wishes wishes;
    TRY(wishes_read(&wishes));
    if (favorite && !*wishes.interfaces && wishes.family == FAMILY_ANY) {
        *address = *favorite;
        return STATUS_OK;
    }
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return fail_to("list the network interfaces");
    bool found = search(interfaces, &wishes, favorite, false, address);
    freeifaddrs(interfaces);
    return found ? STATUS_OK : fail_to_choose(&wishes);
}

enum status address_choose(union address *address)
{
    return choose(NULL, address);
}

enum status address_choose_like(int connection, union address *address)
{
    union address own;
    memset(&own, 0, sizeof own);
    if (getsockname(connection, &own.any, &(socklen_t){sizeof own}) != 0)
        return fail_to("learn a socket's own address");
    address_set_port(&own, 0);
    return choose(&own, address);
}

/* 0 if the outlets have no use for it. A family that they lack counts for more than any reach. */
static int merit_beside(const struct ifaddrs *interface, const struct wishes *wishes,
                        const struct outlet *outlets, uint32_t count)
{
    enum reach reach = reach_of(interface, wishes);
    if (reach < OVERLAY)
        return 0;
    union address address = copy_of(interface->ifa_addr);
    bool new_family = true;
    for (const struct outlet *each = outlets; each < outlets + count; each++) {
        if (each->address.any.sa_family != address.any.sa_family)
            continue;
        if (strcmp(each->interface, interface->ifa_name) == 0)
            return 0;
        new_family = false;
    }
    return merit_of(&address, reach + new_family * INFINIBAND);
}

static void name_outlet(const struct ifaddrs *interfaces, struct outlet *outlet)
{
    snprintf(outlet->interface, sizeof outlet->interface, "unknown");
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        if (each->ifa_addr && address_same_host((union address *)each->ifa_addr, &outlet->address))
            snprintf(outlet->interface, sizeof outlet->interface, "%s", each->ifa_name);
}

static bool find_outlet(const struct ifaddrs *interfaces, const struct wishes *wishes,
                        struct outlet *outlets, uint32_t count)
{
    int best = 0;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        int merit = merit_beside(each, wishes, outlets, count);
        if (merit > best) {
            best = merit;
            outlets[count].address = copy_of(each->ifa_addr);
            snprintf(outlets[count].interface, sizeof outlets->interface, "%s", each->ifa_name);
        }
    }
    return best > 0;
}

uint32_t address_add_outlets(struct outlet *outlets, uint32_t count, uint32_t most)
{
    struct wishes wishes;
    struct ifaddrs *interfaces;
    if (wishes_read(&wishes) != STATUS_OK || getifaddrs(&interfaces) != 0)
        interfaces = NULL;
    for (uint32_t i = 0; i < count; i++)
        name_outlet(interfaces, &outlets[i]);
    while (count < most && !address_is_loopback(&outlets->address) &&
           find_outlet(interfaces, &wishes, outlets, count))
        count++;
    if (interfaces)
        freeifaddrs(interfaces);
    return count;
}

/* If nothing is found, using the address fails, and says so. */
union address address_localize(union address address)
{
    struct wishes wishes;
    struct ifaddrs *interfaces;
    if (!needs_scope(&address) || wishes_read(&wishes) != STATUS_OK || getifaddrs(&interfaces) != 0)
        return address;
    union address own;
    if (search(interfaces, &wishes, &address, true, &own))
        address.v6.sin6_scope_id = own.v6.sin6_scope_id;
    freeifaddrs(interfaces);
    return address;
}

/* ---- Names ---- */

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
    union address best = copy_of(list->ai_addr);
    for (const struct addrinfo *each = list; each; each = each->ai_next) {
        union address address = copy_of(each->ai_addr);
        int lead = merit_of(&address, reach_of_address(&address)) -
                   merit_of(&best, reach_of_address(&best));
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
    *guessed = reach_of_address(address) == THIS_MACHINE && !means_loopback(host);
    if (*guessed)
        TRY(address_choose(address));
    *guessed &= reach_of_address(address) != THIS_MACHINE;
    address_set_port(address, port);
    return STATUS_OK;
}
