/* A port of a device: its address on the fabric, and the way from it to another. */
#ifndef TUTTI_TRANSPORTS_NETWORK_VERBS_PORT_H
#define TUTTI_TRANSPORTS_NETWORK_VERBS_PORT_H

#include "src/base/nic.h"
#include "transports/network/verbs/device.h"

/* What a peer needs to know of a port. */
struct port_address {
    union ibv_gid gid;
    uint32_t max_message;
    uint16_t lid;
    uint8_t mtu; /* an ibv_mtu */
    bool roce, needs_grh;
};

struct port {
    struct device *device;
    char name[NIC_NAME_BYTES + 8]; /* "mlx5_0:1" */
    uint8_t number;
    struct port_address address;
    uint8_t gid_index;
    unsigned changes; /* the device's, when the address was read */
    bool usable;      /* as it was found then */
    struct {
        int64_t gid_index, traffic_class, service_level, timeout, retries;
    } settings;
};

/* Even after a failure, the port must be closed. */
enum status port_open(const struct nic *nic, struct port *port);
void port_close(struct port *port);

/* Whether the device has had an event about a port since this one was read. */
bool port_may_have_changed(const struct port *port);

/* Reads the state and the address again. A port that returns may have `moved` to another address,
 * or have the same one at another index. */
enum status port_refresh(struct port *port, bool *moved);

/* Fails if the two cannot be on one fabric. */
enum status port_route(const struct port *port, const struct port_address *to,
                       struct ibv_ah_attr *route);

/* Records that a call failed with errno. `locked` is the memory that it would have pinned. */
void port_record_failure(const struct port *port, const char *call, size_t locked);
#define port_fail(port, call, locked) (port_record_failure(port, call, locked), STATUS_SYSTEM)

#endif
