/* The receiving half of a NIC. A packet that a real fabric would lose fails its request at once. */
#include "tests/verbs/double/double.h"

#include <stdlib.h>

static bool same_gid(const union ibv_gid *a, const union ibv_gid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool reaches_port(const struct header *header, const struct pair *pair)
{
    const struct description *is = &pair->device->is;
    const struct gid *own = &is->gids[pair->attributes.ah_attr.grh.sgid_index];
    if (header->lost || device_loses_packets(pair->device) ||
        own->version != header->to.gid.version ||
        (header->global && !same_gid(&own->value, &header->to.gid.value)))
        return false;
    if (is->roce) /* each device is behind a router of its own */
        return same_gid(&header->from.gid.value, &own->value) ||
               (own->version == 2 && own->value.raw[0] != 0xfe);
    if (header->subnet != is->subnet)
        return header->global && header->to.lid == is->floating_lid;
    return header->to.lid == device_lid(pair->device, pair->attributes.port_num) &&
           (header->global || !is->needs_grh);
}

static bool is_expected(const struct header *header, const struct pair *pair)
{
    return pair && (pair->base.state == IBV_QPS_RTR || pair->base.state == IBV_QPS_RTS) &&
           pair->attributes.dest_qp_num == header->from.pair &&
           pair->attributes.rq_psn == header->sequence && reaches_port(header, pair);
}

static struct memory *target_of(const struct pair *pair, const struct header *header)
{
    if (!(pair->attributes.qp_access_flags & IBV_ACCESS_REMOTE_WRITE))
        return NULL;
    return memory_find(pair->base.pd, header->key, header->address,
                       (uint64_t)header->bytes + header->bytes_after, IBV_ACCESS_REMOTE_WRITE);
}

void responder_write_overtaken(struct pair *pair)
{
    for (struct packet *packet; (packet = STAILQ_FIRST(&pair->overtaken));) {
        STAILQ_REMOVE_HEAD(&pair->overtaken, next);
        pair->device->usage.reordered_packets += !STAILQ_EMPTY(&pair->overtaken);
        struct memory *memory = target_of(pair, &packet->header);
        REQUIRE(memory, "memory is deregistered while it is being written");
        memory_write(memory, packet);
    }
}

static enum ibv_wc_status store(struct pair *pair, struct packet *packet)
{
    const struct header *header = &packet->header;
    struct memory *memory = target_of(pair, header);
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    if (header->mtu != pair->attributes.path_mtu || header->bytes > pair->device->is.max_message)
        status = IBV_WC_REM_INV_REQ_ERR;
    else if (header->bytes > 0 && !memory)
        status = IBV_WC_REM_ACCESS_ERR;
    if (status != IBV_WC_SUCCESS || header->bytes == 0) {
        free(packet);
        return status;
    }

    COUNT(pair->device, bytes_received, header->bytes);
    COUNT(pair->device, bytes_to_host, memory->range.kind == GPUSIM_NIC_GPU ? 0 : header->bytes);
    if (memory->access & IBV_ACCESS_RELAXED_ORDERING)
        STAILQ_INSERT_HEAD(&pair->overtaken, packet, next);
    else
        memory_write(memory, packet);
    return IBV_WC_SUCCESS;
}

static void execute(struct pair *pair, struct packet *packet)
{
    struct header header = packet->header;
    enum ibv_wc_status status = store(pair, packet);
    if (status != IBV_WC_SUCCESS) {
        fabric_answer(&header, status);
        event_raise(pair->base.context,
                    (struct ibv_async_event){{.qp = &pair->base}, IBV_EVENT_QP_ACCESS_ERR});
        pair_break(pair);
        return;
    }
    if (header.has_immediate) {
        responder_write_overtaken(pair);
        struct ibv_wc completion = {
            .wr_id = receives_take(pair->base.srq),
            .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
            .imm_data = header.immediate,
            .qp_num = pair->base.qp_num,
            .wc_flags = IBV_WC_WITH_IMM,
        };
        completions_add(pair->base.recv_cq, (struct completion){completion, 0});
    }
    orders_count_packet();
    if (header.wants_answer)
        fabric_answer(&header,
                      device_loses_packets(pair->device) ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
}

static void execute_waiting(struct pair *pair)
{
    const struct receives *receives = (struct receives *)pair->base.srq;
    struct packet *packet;
    while ((packet = STAILQ_FIRST(&pair->waiting)) &&
           (!packet->header.has_immediate || receives->count > 0)) {
        STAILQ_REMOVE_HEAD(&pair->waiting, next);
        execute(pair, packet);
    }
}

void responder_take(struct packet *packet)
{
    struct pair *pair = pair_find(packet->header.to.pair);
    if (!is_expected(&packet->header, pair)) {
        fabric_answer(&packet->header, IBV_WC_RETRY_EXC_ERR);
        free(packet);
        return;
    }
    pair->attributes.rq_psn++;
    STAILQ_INSERT_TAIL(&pair->waiting, packet, next);
    execute_waiting(pair);
}

void responder_resume(const struct ibv_srq *srq)
{
    for (unsigned i = 0; i < MAX_PAIRS; i++)
        if (pairs[i] && pairs[i]->base.srq == srq)
            execute_waiting(pairs[i]);
}
