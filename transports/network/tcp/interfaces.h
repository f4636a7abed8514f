/* The IP interfaces that may carry data. */
#ifndef TUTTI_TRANSPORTS_NETWORK_TCP_INTERFACES_H
#define TUTTI_TRANSPORTS_NETWORK_TCP_INTERFACES_H

#include "src/base/nic.h"
#include "src/bootstrap/address.h"

/* The one that address_choose picks, and any others like it that NCCL_SOCKET_IFNAME admits. */
enum status interfaces_list(struct nic nics[MAX_NICS], uint32_t *count);

/* The address, with port 0, of a listed interface. */
enum status interface_address(const char *name, union address *address);

/* What sysfs knows of any interface. */
struct nic interface_describe(const char *name);

#endif
