/* One port of a network adapter, as transports list it and the topology places it. */
#ifndef TUTTI_BASE_NIC_H
#define TUTTI_BASE_NIC_H

#include <stdint.h>

enum { MAX_NICS = 64, NIC_NAME_BYTES = 72, BUS_ID_BYTES = 24 };

struct nic {
    char name[NIC_NAME_BYTES]; /* of a verbs device or an interface: "mlx5_0", "eth0" */
    uint32_t port;             /* of a verbs device, or 0 */
    uint32_t megabits;         /* per second, or 0 if unknown */
    char bus_id[BUS_ID_BYTES]; /* "0000:1a:00.0", or empty if it is no PCI device */
};

#endif
