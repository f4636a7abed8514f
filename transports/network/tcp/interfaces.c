#include "transports/network/tcp/interfaces.h"

#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct interfaces {
    uint32_t count;
    struct {
        char name[IF_NAMESIZE];
        union address address;
    } all[MAX_NICS];
};

/* A list such as "^eth0" also admits interfaces that lead to no other machine. */
static bool is_usable(const struct ifaddrs *interface, const char *wanted,
                      const union address *best)
{
    if (!interface->ifa_addr || interface->ifa_addr->sa_family != best->any.sa_family ||
        !(interface->ifa_flags & IFF_UP) ||
        (*wanted && !interface_matches(wanted, interface->ifa_name)))
        return false;
    return address_same_host((const union address *)interface->ifa_addr, best) ||
           (*wanted && interface_leads_out(interface));
}

static uint32_t place_of(const struct interfaces *found, const char *name)
{
    uint32_t place = 0;
    while (place < found->count && strcmp(found->all[place].name, name) != 0)
        place++;
    return place;
}

static enum status find(struct interfaces *found)
{
    union address best;
    char wanted[SETTING_TEXT_BYTES];
    TRY(address_choose(&best));
    TRY(setting_read_text(SETTING_SOCKET_IFNAME, wanted));
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return fail_to("list the network interfaces");

    *found = (struct interfaces){0};
    for (struct ifaddrs *each = interfaces; each && found->count < MAX_NICS; each = each->ifa_next)
        if (is_usable(each, wanted, &best) && place_of(found, each->ifa_name) == found->count) {
            snprintf(found->all[found->count].name, IF_NAMESIZE, "%s", each->ifa_name);
            memcpy(&found->all[found->count++].address, each->ifa_addr, address_length(&best));
        }
    freeifaddrs(interfaces);
    if (found->count == 0)
        return fail(STATUS_SYSTEM, "The interface with the address %s has just gone down.",
                    address_show(&best).text);
    return STATUS_OK;
}

static uint32_t speed_of(const char *folder)
{
    char path[PATH_MAX], text[32] = "";
    snprintf(path, sizeof path, "%s/speed", folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long megabits = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    fclose(file);
    return megabits > 0 && megabits < INT_MAX ? megabits : 0;
}

static struct nic describe(const char *name)
{
    char folder[sizeof "/sys/class/net/" + IF_NAMESIZE];
    snprintf(folder, sizeof folder, "/sys/class/net/%s", name);
    struct nic nic = {.megabits = speed_of(folder)};
    snprintf(nic.name, sizeof nic.name, "%s", name);
    nic_locate(&nic, folder);
    return nic;
}

enum status interfaces_list(struct nic nics[MAX_NICS], uint32_t *count)
{
    struct interfaces found;
    TRY(find(&found));
    for (uint32_t i = 0; i < found.count; i++)
        nics[i] = describe(found.all[i].name);
    *count = found.count;
    return STATUS_OK;
}

enum status interface_listener(const char *name, union address *address)
{
    char wanted[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_SOCKET_IFNAME, wanted));
    if (!*wanted && !interface_matches("ib", name))
        return STATUS_OK;
    struct interfaces found;
    TRY(find(&found));
    uint32_t place = place_of(&found, name);
    if (place == found.count)
        return fail(STATUS_SYSTEM,
                    "The interface %s is down, or NCCL_SOCKET_IFNAME does not admit it.", name);
    *address = found.all[place].address;
    return STATUS_OK;
}
