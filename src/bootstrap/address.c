#include "src/bootstrap/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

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

/* Higher is better, and 0 is unusable. */
static int merit(const struct ifaddrs *interface, const char *wanted, int64_t family)
{
    const union address *address = (const union address *)interface->ifa_addr;
    const char *name = interface->ifa_name;
    if (!address || !(interface->ifa_flags & IFF_UP) ||
        (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6) ||
        (*wanted && !interface_matches(wanted, name)))
        return 0;

    bool v4 = address->any.sa_family == AF_INET;
    if (family == (v4 ? FAMILY_INET6 : FAMILY_INET))
        return 0;
    if (!v4 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
        return 1;
    bool stays_on_machine =
        interface->ifa_flags & IFF_LOOPBACK || interface_matches("docker,virbr", name);
    int reach = interface_matches("ib", name) ? 3 : stays_on_machine ? 1 : 2;
    return 2 * reach + v4;
}

enum status address_choose(union address *address)
{
    char wanted[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_SOCKET_IFNAME, wanted));
    int64_t family;
    TRY(setting_read(SETTING_SOCKET_FAMILY, &family));
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return fail(STATUS_SYSTEM, "The network interfaces could not be listed: %m.");

    int best = 0;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        int score = merit(each, wanted, family);
        if (score > best) {
            best = score;
            *address = (union address){0};
            memcpy(address, each->ifa_addr, address_length((const union address *)each->ifa_addr));
        }
    }
    freeifaddrs(interfaces);

    if (best == 0 && family != FAMILY_ANY)
        return fail(STATUS_USAGE,
                    "NCCL_SOCKET_FAMILY is %s, but no interface that is up%s has such an address. "
                    "`ip address` lists them.",
                    setting_word(SETTING_SOCKET_FAMILY, family),
                    *wanted ? " and matches NCCL_SOCKET_IFNAME" : "");
    if (best == 0 && *wanted)
        return fail(STATUS_USAGE,
                    "NCCL_SOCKET_IFNAME is \"%s\", but no interface that is up and has an address "
                    "matches it. `ip address` lists them.",
                    wanted);
    if (best == 0)
        return fail(STATUS_SYSTEM, "No network interface is up. Bring one up; loopback will do.");
    return STATUS_OK;
}
