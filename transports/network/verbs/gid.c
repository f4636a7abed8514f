#include "transports/network/verbs/gid.h"

#include "src/base/span.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <string.h>

enum { IPV4_AT = 12, MAX_GIDS = 256 };

bool gid_is_ipv4(const union ibv_gid *gid)
{
    static const uint8_t prefix[IPV4_AT] = {[10] = 0xff, 0xff};
    return memcmp(gid->raw, prefix, sizeof prefix) == 0;
}

struct gid_text gid_show(const union ibv_gid *gid)
{
    struct gid_text shown;
    if (gid_is_ipv4(gid))
        inet_ntop(AF_INET, gid->raw + IPV4_AT, shown.text, sizeof shown.text);
    else
        inet_ntop(AF_INET6, gid->raw, shown.text, sizeof shown.text);
    return shown;
}

static bool is_link_local(const union ibv_gid *gid)
{
    if (gid_is_ipv4(gid))
        return gid->raw[IPV4_AT] == 169 && gid->raw[IPV4_AT + 1] == 254;
    return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

/* A container may also see the entries of its host and of its neighbours. */
static bool is_ours(const union ibv_gid *gid, const struct ifaddrs *interfaces)
{
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        const struct sockaddr_in *v4 = (const void *)each->ifa_addr;
        const struct sockaddr_in6 *v6 = (const void *)each->ifa_addr;
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET && gid_is_ipv4(gid) &&
            memcmp(&v4->sin_addr, gid->raw + IPV4_AT, sizeof v4->sin_addr) == 0)
            return true;
        if (family == AF_INET6 && memcmp(&v6->sin6_addr, gid->raw, sizeof gid->raw) == 0)
            return true;
    }
    return false;
}

/* Libraries differ in whether an empty entry is an error. */
static bool read_entry(const struct port *port, int index, union ibv_gid *gid)
{
    return verbs.query_gid(port->device->context, port->number, index, gid) == 0 &&
           (gid->global.interface_id != 0 || (gid->global.subnet_prefix && !is_link_local(gid)));
}

/* sysfs tells this under every library, and ibv_query_gid_ex only under newer ones. */
static int roce_version(const struct port *port, int index)
{
    char type[32];
    device_read(port->device->context->device, type, sizeof type, "ports/%u/gid_attrs/types/%d",
                port->number, index);
    return strstr(type, "v2") ? 2 : 1;
}

/* Higher is better. Only RoCE v2 crosses routers. */
static int merit(const union ibv_gid *gid, int version, const struct ifaddrs *interfaces)
{
    if (version == 1 || is_link_local(gid))
        return version;
    return 3 + gid_is_ipv4(gid) + 2 * is_ours(gid, interfaces);
}

static enum status choose_for_roce(struct port *port, int table_length)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        interfaces = NULL;
    int64_t wanted = port->settings.gid_index;
    char entries[FAILURE_BYTES - 200] = "";
    int best = 0;
    for (int index = 0; index < table_length && index < MAX_GIDS; index++) {
        union ibv_gid gid;
        if (!read_entry(port, index, &gid))
            continue;
        int version = roce_version(port, index), score = merit(&gid, version, interfaces);
        text_append(entries, sizeof entries, "%s%d (%s, RoCE v%d)", *entries ? ", " : "", index,
                    gid_show(&gid).text, version);
        if (wanted < 0 ? score > best : index == wanted) {
            best = score;
            port->gid_index = index;
            port->address.gid = gid;
        }
    }
    if (interfaces)
        freeifaddrs(interfaces);

    if (!*entries)
        return fail(STATUS_SYSTEM,
                    "ibv_query_gid finds no GID on %s. Give its network interface an address.",
                    port->name);
    if (best == 0)
        return fail(STATUS_USAGE,
                    "NCCL_IB_GID_INDEX is %d, but that entry of %s is empty. Unset it, and each "
                    "port picks its own. This one has %s.",
                    (int)wanted, port->name, entries);
    return STATUS_OK;
}

/* A subnet manager that routes puts the address for other subnets in the second entry. */
static enum status choose_for_infiniband(struct port *port, int table_length)
{
    union ibv_gid *gid = &port->address.gid;
    port->gid_index = table_length > 1 && read_entry(port, 1, gid) && gid_floating_lid(gid) != 0;
    if (verbs.query_gid(port->device->context, port->number, port->gid_index, gid) != 0)
        return port_fail(port, "ibv_query_gid", 0);
    return STATUS_OK;
}

enum status gid_choose(struct port *port, int table_length)
{
    return port->address.roce ? choose_for_roce(port, table_length)
                              : choose_for_infiniband(port, table_length);
}
