/* The IP interfaces that may carry data. */
#ifndef TUTTI_TRANSPORTS_NETWORK_TCP_INTERFACES_H
#define TUTTI_TRANSPORTS_NETWORK_TCP_INTERFACES_H

#include "src/base/nic.h"
#include "src/bootstrap/outlet.h"

/* The one that address_choose picks, and any others like it that NCCL_SOCKET_IFNAME admits. */
enum status interfaces_list(struct nic nics[MAX_NICS], uint32_t *count);

/* Replaces a rank's own address with that of a listed interface, if the user chose it or it is
 * InfiniBand. Any other is only a guess, while the rank's own is known to reach its peers. */
enum status interface_listener(const char *name, union address *address);

#endif
