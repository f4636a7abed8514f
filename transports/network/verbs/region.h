/* Registering memory, so that the NIC may read and write it. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_REGION_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_REGION_H

#include "transports/network/transport.h"
#include "transports/network/verbs/port.h"

/* Either way, the NIC addresses the region as this process does. `reach` names the way. */
enum status region_register(const struct port *port, struct ibv_pd *domain,
                            const struct region *region, struct ibv_mr **keys, const char **reach);

#endif
