/* Queue pairs: their states, and their send queues. */
#include "tests/verbs/double/double.h"

struct pair *pairs[MAX_PAIRS];

struct pair *pair_find(uint32_t number)
{
    struct pair *pair = pairs[number % MAX_PAIRS];
    return pair && pair->base.qp_num == number ? pair : NULL;
}

static void count_as_user(const struct ibv_qp *qp, int change)
{
    ((struct domain *)qp->pd)->children += change;
    ((struct completions *)qp->send_cq)->users += change;
    ((struct completions *)qp->recv_cq)->users += change;
    ((struct receives *)qp->srq)->users += change;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *shape)
{
    static uint64_t lives;
    LOCKED;
    REQUIRE(shape->qp_type == IBV_QPT_RC && shape->srq && shape->send_cq && shape->recv_cq &&
                !shape->sq_sig_all && shape->cap.max_send_wr > 0 && shape->cap.max_send_sge == 1,
            "such a queue pair is not simulated");
    if (call_fails(__func__))
        return NULL;
    unsigned index = 0; /* numbers are reused as soon as can be */
    while (pairs[index])
        REQUIRE(++index < MAX_PAIRS, "too many queue pairs");

    struct pair *pair = object_new(sizeof *pair + shape->cap.max_send_wr * sizeof *pair->requests);
    pair->base = (struct ibv_qp){
        .context = pd->context,
        .qp_context = shape->qp_context,
        .pd = pd,
        .send_cq = shape->send_cq,
        .recv_cq = shape->recv_cq,
        .srq = shape->srq,
        .qp_num = fabric_join() * MAX_PAIRS + index,
        .state = IBV_QPS_RESET,
        .qp_type = IBV_QPT_RC,
    };
    pair->device = (struct device *)pd->context->device;
    pair->depth = shape->cap.max_send_wr;
    pair->life = ++lives;
    STAILQ_INIT(&pair->waiting);
    STAILQ_INIT(&pair->overtaken);
    count_as_user(&pair->base, 1);
    pairs[index] = pair;
    return ((struct context *)pd->context)->newest_qp = &pair->base;
}

static void silence(struct pair *pair)
{
    pair->base.state = IBV_QPS_ERR;
    requester_forget(pair);
    for (struct packet *each = STAILQ_FIRST(&pair->waiting); each; each = STAILQ_NEXT(each, next))
        fabric_answer(&each->header, IBV_WC_RETRY_EXC_ERR);
    packets_free(&pair->waiting);
    responder_write_overtaken(pair); /* with no signal to follow */
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    LOCKED;
    silence((struct pair *)qp);
    events_forget(qp->context, &qp->events_completed);
    completions_discard(qp->send_cq, qp->qp_num);
    completions_discard(qp->recv_cq, qp->qp_num);
    count_as_user(qp, -1);
    if (((struct context *)qp->context)->newest_qp == qp)
        ((struct context *)qp->context)->newest_qp = NULL;
    pairs[qp->qp_num % MAX_PAIRS] = NULL;
    object_free(qp);
    return 0;
}

static void finish_next(struct pair *pair, enum ibv_wc_status status)
{
    const struct ibv_send_wr *request = &pair->requests[pair->finished++ % pair->depth].base;
    if (status == IBV_WC_SUCCESS && !(request->send_flags & IBV_SEND_SIGNALED))
        return;
    struct ibv_wc completion = {
        .wr_id = request->wr_id, .status = status, .qp_num = pair->base.qp_num};
    if (status != IBV_WC_SUCCESS)
        completion.opcode = IBV_WC_RECV; /* it is undefined, so let it mislead */
    else
        completion.opcode =
            request->opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE;
    completions_add(pair->base.send_cq, (struct completion){completion, pair->finished});
}

void pair_break(struct pair *pair)
{
    if (pair->base.state != IBV_QPS_ERR)
        event_raise(pair->base.context,
                    (struct ibv_async_event){{.qp = &pair->base}, IBV_EVENT_QP_LAST_WQE_REACHED});
    silence(pair);
    while (pair->finished < pair->posted)
        finish_next(pair, IBV_WC_WR_FLUSH_ERR);
}

/* Success covers the requests before it. After a failure, nobody knows what became of those. */
void pair_finish(struct pair *pair, uint64_t request, enum ibv_wc_status status)
{
    if (status != IBV_WC_SUCCESS) {
        finish_next(pair, status);
        pair_break(pair);
    }
    while (pair->finished <= request)
        finish_next(pair, IBV_WC_SUCCESS);
}

static void require_step(const struct pair *pair, enum ibv_qp_state from, int mask, int needed)
{
    REQUIRE(pair->base.state == from, "a queue pair skips a state, from %d", pair->base.state);
    REQUIRE(mask == (needed | IBV_QP_STATE), "a queue pair leaves state %d with the mask %#x", from,
            mask);
}

static int to_init(struct pair *pair, const struct ibv_qp_attr *wanted, int mask)
{
    require_step(pair, IBV_QPS_RESET, mask, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    REQUIRE(wanted->port_num >= 1 && wanted->port_num <= pair->device->is.ports &&
                wanted->pkey_index == 0,
            "there is no such port or partition");
    pair->attributes.port_num = wanted->port_num;
    pair->attributes.qp_access_flags = wanted->qp_access_flags;
    return 0;
}

static int to_ready_to_receive(struct pair *pair, const struct ibv_qp_attr *wanted, int mask)
{
    require_step(pair, IBV_QPS_INIT, mask,
                 IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    const struct description *is = &pair->device->is;
    const struct ibv_ah_attr *route = &wanted->ah_attr;
    REQUIRE(route->port_num == pair->attributes.port_num && route->sl < 16 &&
                route->grh.sgid_index < MAX_GIDS && wanted->rq_psn < 1 << 24 &&
                wanted->min_rnr_timer < 32,
            "an attribute for RTR is out of range");
    REQUIRE(wanted->path_mtu >= IBV_MTU_256 && 128u << wanted->path_mtu <= is->mtu,
            "the path's MTU does not suit %s", pair->device->base.name);
    REQUIRE(route->is_global || !(is->roce || is->needs_grh), "the port needs a global route");
    REQUIRE(!route->is_global || route->grh.hop_limit > 1, "the route crosses no router");
    if (is->roce && !is->gids[route->grh.sgid_index].version)
        return ENODEV;
    pair->attributes.ah_attr = *route;
    pair->attributes.path_mtu = wanted->path_mtu;
    pair->attributes.dest_qp_num = wanted->dest_qp_num;
    pair->attributes.rq_psn = wanted->rq_psn;
    pair->attributes.max_dest_rd_atomic = wanted->max_dest_rd_atomic;
    return 0;
}

static int to_ready_to_send(struct pair *pair, const struct ibv_qp_attr *wanted, int mask)
{
    require_step(pair, IBV_QPS_RTR, mask,
                 IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                     IBV_QP_MAX_QP_RD_ATOMIC);
    REQUIRE(wanted->sq_psn < 1 << 24 && wanted->timeout < 32 && wanted->retry_cnt < 8,
            "an attribute for RTS is out of range");
    REQUIRE(wanted->rnr_retry == 7, "giving up on a slow receiver is not simulated");
    pair->attributes.sq_psn = wanted->sq_psn;
    pair->attributes.timeout = wanted->timeout;
    pair->attributes.retry_cnt = wanted->retry_cnt;
    pair->attributes.max_rd_atomic = wanted->max_rd_atomic;
    pair->device->usage.connection = pair->attributes;
    return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *wanted, int mask)
{
    LOCKED;
    struct pair *pair = (struct pair *)qp;
    int error = 0;
    if (call_fails(__func__))
        return errno;
    switch (wanted->qp_state) {
    case IBV_QPS_INIT: error = to_init(pair, wanted, mask); break;
    case IBV_QPS_RTR: error = to_ready_to_receive(pair, wanted, mask); break;
    case IBV_QPS_RTS: error = to_ready_to_send(pair, wanted, mask); break;
    case IBV_QPS_ERR: pair_break(pair); break;
    default: refuse("the state %d is not simulated", wanted->qp_state);
    }
    if (!error)
        qp->state = wanted->qp_state;
    return error;
}

static void post_one(struct pair *pair, const struct ibv_send_wr *posted)
{
    REQUIRE(pair->posted - pair->freed < pair->depth, "a send queue overflows");
    REQUIRE(posted->num_sge == 0 || (posted->num_sge == 1 && posted->sg_list->length > 0),
            "a request has an empty part, or too many");
    REQUIRE(!(posted->send_flags & ~IBV_SEND_SIGNALED), "such flags are not simulated");
    bool reads = posted->opcode == IBV_WR_RDMA_READ;
    REQUIRE(reads || posted->opcode == IBV_WR_RDMA_WRITE ||
                posted->opcode == IBV_WR_RDMA_WRITE_WITH_IMM,
            "the opcode %d is not simulated", posted->opcode);
    pair->requests[pair->posted++ % pair->depth] = (struct request){
        *posted, posted->num_sge ? *posted->sg_list : (struct ibv_sge){0}, hidden_count};

    COUNT(pair->device, flushes, reads);
    COUNT(pair->device, writes, !reads);
    COUNT(pair->device, completions, !reads && posted->send_flags);
    pair->device->usage.bytes_posted += !reads && posted->num_sge ? posted->sg_list->length : 0;
    pair->device->usage.plain_writes += posted->opcode == IBV_WR_RDMA_WRITE;
}

int pair_post(struct ibv_qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **refused)
{
    LOCKED;
    struct pair *pair = (struct pair *)qp;
    REQUIRE(qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_ERR, "a pair sends before RTS");
    if (call_fails("ibv_post_send")) {
        *refused = list;
        return errno;
    }
    COUNT(pair->device, batches, list->opcode != IBV_WR_RDMA_READ);
    for (; list; list = list->next)
        post_one(pair, list);
    if (qp->state == IBV_QPS_ERR)
        pair_break(pair);
    else
        requester_wake(pair);
    return 0;
}
