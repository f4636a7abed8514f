/* The sending half of a NIC. It reads a source only as each packet leaves, and pairs take turns. */
#include "tests/verbs/double/double.h"

#include <sys/param.h>

static TAILQ_HEAD(, pair) turns = TAILQ_HEAD_INITIALIZER(turns);

void requester_reset(void)
{
    TAILQ_INIT(&turns);
}

void requester_wake(struct pair *pair)
{
    if (!pair->has_turn)
        TAILQ_INSERT_TAIL(&turns, pair, turn);
    pair->has_turn = true;
    fabric_wake();
}

void requester_forget(struct pair *pair)
{
    if (pair->has_turn)
        TAILQ_REMOVE(&turns, pair, turn);
    pair->has_turn = false;
}

/* The only read that is simulated is one of a byte, from the pair itself, whose result is unused.
 */
static enum ibv_wc_status flush(struct pair *pair, const struct request *request)
{
    const struct ibv_qp_attr *attributes = &pair->attributes;
    REQUIRE(attributes->dest_qp_num == pair->base.qp_num && request->part.length == 1,
            "such a read is not simulated");
    if (!attributes->max_rd_atomic || !attributes->max_dest_rd_atomic ||
        !(attributes->qp_access_flags & IBV_ACCESS_REMOTE_READ))
        return IBV_WC_REM_INV_REQ_ERR;
    if (pair->device->is.roce && !pair->device->is.gids[attributes->ah_attr.grh.sgid_index].version)
        return IBV_WC_RETRY_EXC_ERR;
    if (!memory_find(pair->base.pd, request->part.lkey, request->part.addr, 1,
                     IBV_ACCESS_LOCAL_WRITE))
        return IBV_WC_LOC_PROT_ERR;
    uint64_t address = request->base.wr.rdma.remote_addr;
    struct memory *memory =
        memory_find(pair->base.pd, request->base.wr.rdma.rkey, address, 1, IBV_ACCESS_REMOTE_READ);
    if (!memory || call_fails("flush"))
        return IBV_WC_REM_ACCESS_ERR;
    memory_flush(memory, address, request->hidden_before);
    return IBV_WC_SUCCESS;
}

static struct header address_packet(struct pair *pair, const struct request *request)
{
    const struct ibv_ah_attr *route = &pair->attributes.ah_attr;
    const struct device *device = pair->device;
    struct gid own = device->is.gids[route->grh.sgid_index];
    uint32_t left = request->part.length - pair->bytes_sent, bytes = MIN(left, PACKET_BYTES);
    return (struct header){
        .kind = PACKET_WRITE,
        .from = {own, pair->base.qp_num, device_lid(device, route->port_num)},
        .to = {{route->grh.dgid, own.version}, pair->attributes.dest_qp_num, route->dlid},
        .global = route->is_global,
        .lost = device_loses_packets(device),
        .subnet = device->is.subnet,
        .mtu = pair->attributes.path_mtu,
        .sequence = pair->attributes.sq_psn++,
        .life = pair->life,
        .request = pair->sent,
        .address = request->base.wr.rdma.remote_addr + pair->bytes_sent,
        .key = request->base.wr.rdma.rkey,
        .bytes = bytes,
        .bytes_after = left - bytes,
        .immediate = request->base.imm_data,
        .has_immediate = bytes == left && request->base.opcode == IBV_WR_RDMA_WRITE_WITH_IMM,
        .wants_answer = bytes == left && request->base.send_flags & IBV_SEND_SIGNALED,
    };
}

static enum ibv_wc_status fill(struct pair *pair, const struct request *request,
                               struct packet *packet)
{
    struct device *device = pair->device;
    const struct ibv_sge *part = &request->part;
    struct memory *source = memory_find(pair->base.pd, part->lkey, part->addr, part->length, 0);
    if (part->length > device->is.max_message)
        return IBV_WC_LOC_LEN_ERR;
    if (part->length > 0 && !source)
        return IBV_WC_LOC_PROT_ERR;

    packet->header = address_packet(pair, request);
    uint32_t bytes = packet->header.bytes;
    if (bytes > 0 && !packet->header.lost) {
        memory_read(source, part->addr + pair->bytes_sent, packet->data, bytes);
        COUNT(device, bytes_sent, bytes);
        COUNT(device, bytes_from_host, source->range.kind == GPUSIM_NIC_GPU ? 0 : bytes);
    }
    pair->bytes_sent = packet->header.bytes_after ? pair->bytes_sent + bytes : 0;
    pair->sent += packet->header.bytes_after == 0;
    return IBV_WC_SUCCESS;
}

bool requester_next(struct packet *packet)
{
    for (struct pair *pair; (pair = TAILQ_FIRST(&turns));) {
        uint64_t index = pair->sent;
        const struct request *request = &pair->requests[index % pair->depth];
        bool reads = request->base.opcode == IBV_WR_RDMA_READ;
        enum ibv_wc_status status = reads ? flush(pair, request) : fill(pair, request, packet);
        pair->sent += reads;
        requester_forget(pair);
        if (pair->sent < pair->posted)
            requester_wake(pair);
        if (!reads && status == IBV_WC_SUCCESS) {
            orders_count_packet();
            return true;
        }
        pair_finish(pair, index, status);
    }
    return false;
}

/* A port loses answers too. With a timeout of 0, a pair waits for ever for what is lost. */
void requester_take_answer(const struct header *answer)
{
    struct pair *pair = pair_find(answer->to.pair);
    if (!pair || pair->life != answer->life || pair->base.state != IBV_QPS_RTS)
        return;
    enum ibv_wc_status status =
        device_loses_packets(pair->device) ? IBV_WC_RETRY_EXC_ERR : answer->status;
    if (status != IBV_WC_RETRY_EXC_ERR || pair->attributes.timeout > 0)
        pair_finish(pair, answer->request, status);
}
