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

struct nic_label {
    char text[NIC_NAME_BYTES + sizeof ":4294967295"];
};

/* As "mlx5_0:1" or "eth0". */
struct nic_label nic_show(const struct nic *nic);

/* Its speed, or a modest guess. */
uint32_t nic_megabits(const struct nic *nic);

/* Sets the bus id, if the NIC's folder in sysfs leads to one. */
void nic_locate(struct nic *nic, const char *folder);

#endif
