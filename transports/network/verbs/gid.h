/* A port's global addresses, and the choice among them. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_GID_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_GID_H

#include "transports/network/verbs/port.h"

#include <netinet/in.h>

struct gid_text {
    char text[INET6_ADDRSTRLEN];
};

/* Sets the port's GID and its index. */
enum status gid_choose(struct port *port, int table_length);

struct gid_text gid_show(const union ibv_gid *gid);
bool gid_is_ipv4(const union ibv_gid *gid);

/* On InfiniBand, the prefix ends with the number of the subnet. Before that stands the LID by which
 * routers let other subnets reach the port, or 0. */
static inline uint16_t gid_subnet(const union ibv_gid *gid)
{
    return gid->raw[6] << 8 | gid->raw[7];
}

static inline uint16_t gid_floating_lid(const union ibv_gid *gid)
{
    return gid->raw[4] << 8 | gid->raw[5];
}

#endif
