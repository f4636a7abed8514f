#include "transports/network/verbs/queue_pair.h"

#include "transports/network/verbs/gid.h"

#include <sys/random.h>

enum {
    REQUEST_BYTES = 256, /* what a send queue pins per entry, at most */
    PACKET_NUMBERS = 1 << 24,
    RETRY_FOR_EVER = 7, /* a peer that is slow to post receives has not failed */
    RETRY_AFTER_60_MICROSECONDS = 5,
};

enum status pair_open(struct queues *queues, uint32_t depth, struct queue_pair *pair)
{
    const struct port *port = &queues->port;
    struct ibv_qp_init_attr shape = {
        .qp_context = &pair->alarm,
        .qp_type = IBV_QPT_RC,
        .send_cq = queues->completions,
        .recv_cq = queues->completions,
        .srq = queues->receives,
        .cap = {.max_send_wr = depth, .max_send_sge = 1},
    };
    pair->qp = verbs.create_qp(queues->domain, &shape);
    if (!pair->qp)
        return port_fail(port, "ibv_create_qp", depth * REQUEST_BYTES);

    /* A random start keeps out the late packets of an earlier pair with the same number. */
    uint32_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = 0;
    pair->address = (struct pair_address){port->address, pair->qp->qp_num, random % PACKET_NUMBERS};

    struct ibv_qp_attr init = {
        .qp_state = IBV_QPS_INIT,
        .port_num = port->number,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
    };
    errno = verbs.modify_qp(pair->qp, &init,
                            IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    return errno ? port_fail(port, "ibv_modify_qp to INIT", 0) : STATUS_OK;
}

static enum status start_receiving(struct queue_pair *pair, const struct port *port,
                                   const struct pair_address *other)
{
    struct ibv_qp_attr ready = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu =
            other->port.mtu < pair->address.port.mtu ? other->port.mtu : pair->address.port.mtu,
        .dest_qp_num = other->number,
        .rq_psn = other->first_packet,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = RETRY_AFTER_60_MICROSECONDS,
    };
    TRY(port_route(port, &other->port, &ready.ah_attr));
    /* On RoCE the kernel looks for the neighbour here, which can time out when many do at once. */
    enum { TRIES = 10 };
    errno = ETIMEDOUT;
    for (int tries = 0; errno == ETIMEDOUT && tries < TRIES; tries++)
        errno =
            verbs.modify_qp(pair->qp, &ready,
                            IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (errno && other->port.roce)
        return fail(STATUS_SYSTEM,
                    "ibv_modify_qp to RTR failed on %s: %m. Check that %s (GID %u) can reach %s, "
                    "or choose other ports with NCCL_IB_HCA.",
                    port->name, gid_show(&port->address.gid).text, port->gid_index,
                    gid_show(&other->port.gid).text);
    return errno ? port_fail(port, "ibv_modify_qp to RTR", 0) : STATUS_OK;
}

enum status pair_connect(struct queue_pair *pair, const struct port *port,
                         const struct pair_address *other)
{
    TRY(start_receiving(pair, port, other));
    struct ibv_qp_attr ready = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = pair->address.first_packet,
        .timeout = port->settings.timeout,
        .retry_cnt = port->settings.retries,
        .rnr_retry = RETRY_FOR_EVER,
        .max_rd_atomic = 1,
    };
    errno = verbs.modify_qp(pair->qp, &ready,
                            IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
    return errno ? port_fail(port, "ibv_modify_qp to RTS", 0) : STATUS_OK;
}

void pair_stop(struct queue_pair *pair)
{
    if (pair->qp)
        verbs.modify_qp(pair->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}

void pair_close(struct queue_pair *pair)
{
    if (pair->qp)
        verbs.destroy_qp(pair->qp);
}
