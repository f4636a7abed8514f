#include "transports/network/verbs/port.h"

#include "src/base/settings.h"
#include "transports/network/verbs/gid.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

void port_record_failure(const struct port *port, const char *call, size_t locked)
{
    struct rlimit limit;
    bool refused = errno == ENOMEM || errno == EPERM || errno == EAGAIN;
    if (locked > 0 && refused && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY)
        failure_record("%s failed on %s: %m. It needs %zu more bytes of locked memory, and this "
                       "process may lock %llu in all. Lift the limit where the ranks start: "
                       "`ulimit -l unlimited`, Docker's `--ulimit memlock=-1`, or "
                       "LimitMEMLOCK=infinity for slurmd or containerd.",
                       call, port->name, locked, (unsigned long long)limit.rlim_cur);
    else
        failure_record("%s failed on %s: %m. %s", call, port->name, verbs_advice(errno));
}

static enum status read_address(struct port *port)
{
    port->changes = atomic_load(&port->device->changes);
    port->usable = false;
    struct ibv_port_attr state = {0}; /* the exported function fills only the older fields */
    errno = verbs.query_port(port->device->context, port->number, (void *)&state);
    if (errno)
        return port_fail(port, "ibv_query_port", 0);
    if (state.state != IBV_PORT_ACTIVE)
        return fail(STATUS_SYSTEM, "%s is down. `ibv_devinfo` shows its state.", port->name);

    struct port read = *port;
    read.address = (struct port_address){
        .max_message = state.max_msg_sz,
        .lid = state.lid,
        .mtu = state.active_mtu,
        .roce = state.link_layer == IBV_LINK_LAYER_ETHERNET,
        .needs_grh = state.flags & IBV_QPF_GRH_REQUIRED,
    };
    TRY(gid_choose(&read, state.gid_tbl_len));
    *port = read;
    port->usable = true;
    return STATUS_OK;
}

enum status port_open(const struct nic *nic, struct port *port)
{
    *port = (struct port){.number = nic->port};
    snprintf(port->name, sizeof port->name, "%s:%u", nic->name, port->number);
    TRY(setting_read(SETTING_IB_GID_INDEX, &port->settings.gid_index));
    TRY(setting_read(SETTING_IB_TC, &port->settings.traffic_class));
    TRY(setting_read(SETTING_IB_SL, &port->settings.service_level));
    TRY(setting_read(SETTING_IB_TIMEOUT, &port->settings.timeout));
    TRY(setting_read(SETTING_IB_RETRY_CNT, &port->settings.retries));
    TRY(device_acquire(nic->name, &port->device));
    return read_address(port);
}

void port_close(struct port *port)
{
    if (port->device)
        device_release(port->device);
}

bool port_may_have_changed(const struct port *port)
{
    return port->changes != atomic_load(&port->device->changes);
}

enum status port_refresh(struct port *port, bool *moved)
{
    struct port before = *port;
    enum status status = read_address(port);
    *moved = port->gid_index != before.gid_index || port->address.lid != before.address.lid ||
             memcmp(&port->address.gid, &before.address.gid, sizeof before.address.gid) != 0;
    return status;
}

static enum status check_fabric(const struct port *port, const struct port_address *to)
{
    const struct port_address *from = &port->address;
    if (from->roce != to->roce)
        return fail(
            STATUS_USAGE, "%s is %s, but its peer's port is %s. Choose one kind with NCCL_IB_HCA.",
            port->name, from->roce ? "RoCE" : "InfiniBand", to->roce ? "RoCE" : "InfiniBand");
    if (from->roce && gid_is_ipv4(&from->gid) != gid_is_ipv4(&to->gid))
        return fail(STATUS_USAGE,
                    "%s has the address %s and its peer %s, which is of another family. Give both "
                    "an address of one family, or choose with NCCL_IB_GID_INDEX.",
                    port->name, gid_show(&from->gid).text, gid_show(&to->gid).text);
    return STATUS_OK;
}

enum status port_route(const struct port *port, const struct port_address *to,
                       struct ibv_ah_attr *route)
{
    TRY(check_fabric(port, to));
    bool routed = !to->roce && gid_subnet(&port->address.gid) != gid_subnet(&to->gid);
    *route = (struct ibv_ah_attr){
        .port_num = port->number,
        .sl = port->settings.service_level < 0 ? 0 : port->settings.service_level,
        .dlid = routed && gid_floating_lid(&to->gid) ? gid_floating_lid(&to->gid) : to->lid,
        .is_global = to->roce || routed || to->needs_grh || port->address.needs_grh,
        .grh.dgid = to->gid,
        .grh.sgid_index = port->gid_index,
        .grh.hop_limit = 255,
        .grh.traffic_class = port->settings.traffic_class < 0 ? 0 : port->settings.traffic_class,
    };
    return STATUS_OK;
}
