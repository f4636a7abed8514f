#include "src/bootstrap/outlet.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What the settings allow. */
struct wishes {
    char interfaces[SETTING_TEXT_BYTES];
    int64_t family;
};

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
        return REACH_NONE;
    if (interface->ifa_flags & IFF_LOOPBACK || !(interface->ifa_flags & IFF_RUNNING) ||
        interface_matches("docker,virbr,podman,lxcbr,lxdbr", name))
        return REACH_MACHINE;
    if (address_reach(address) != REACH_ROUTABLE)
        return address_reach(address);
    return interface_matches("ib", name)                      ? REACH_INFINIBAND
           : interface_matches("br-,cni,flannel,kube-", name) ? REACH_OVERLAY
                                                              : REACH_ROUTABLE;
}

bool interface_leads_out(const struct ifaddrs *interface)
{
    return reach_of(interface, &(struct wishes){.family = FAMILY_ANY}) >= REACH_ROUTABLE;
}

/* Finds the best address that is allowed, where `favorite` is better than any, and may be NULL.
 * False if there is none. */
static bool search(const struct ifaddrs *interfaces, const struct wishes *wishes,
                   const union address *favorite, bool only_scoped, union address *found)
{
    int best = 0;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        enum reach reach = reach_of(each, wishes);
        if (reach == REACH_NONE)
            continue;
        union address address = address_copy(each->ifa_addr);
        bool favored = favorite && address_same_host(&address, favorite);
        int merit = favored ? INT32_MAX : address_merit(&address, reach);
        if (merit > best && (!only_scoped || address_needs_scope(&address))) {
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
    if (reach < REACH_OVERLAY)
        return 0;
    union address address = address_copy(interface->ifa_addr);
    bool new_family = true;
    for (const struct outlet *each = outlets; each < outlets + count; each++) {
        if (each->address.any.sa_family != address.any.sa_family)
            continue;
        if (strcmp(each->interface, interface->ifa_name) == 0)
            return 0;
        new_family = false;
    }
    return address_merit(&address, reach + new_family * REACH_INFINIBAND);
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
            outlets[count].address = address_copy(each->ifa_addr);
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
    if (!address_needs_scope(&address) || wishes_read(&wishes) != STATUS_OK ||
        getifaddrs(&interfaces) != 0)
        return address;
    union address own;
    if (search(interfaces, &wishes, &address, true, &own))
        address.v6.sin6_scope_id = own.v6.sin6_scope_id;
    freeifaddrs(interfaces);
    return address;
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
