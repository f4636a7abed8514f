/* Completion queues and shared receive queues. Each holds exactly what was asked for. */
#include "tests/verbs/double/double.h"

struct ibv_cq *ibv_create_cq(struct ibv_context *base, int capacity, void *cq_context,
                             struct ibv_comp_channel *channel, int vector)
{
    LOCKED;
    REQUIRE(capacity > 0 && !channel && vector == 0, "such a completion queue is not simulated");
    if (call_fails(__func__))
        return NULL;
    struct context *context = (struct context *)base;
    struct completions *queue = object_new(sizeof *queue + capacity * sizeof *queue->ring);
    queue->base = (struct ibv_cq){.context = base, .cq_context = cq_context, .cqe = capacity};
    context->children++;
    return context->newest_cq = &queue->base;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    LOCKED;
    REQUIRE(((struct completions *)cq)->users == 0, "a completion queue is destroyed while in use");
    events_forget(cq->context, &cq->async_events_completed);
    ((struct context *)cq->context)->children--;
    object_free(cq);
    return 0;
}

static struct completion *completion_at(struct completions *queue, unsigned index)
{
    return &queue->ring[(queue->first + index) % queue->base.cqe];
}

void completions_add(struct ibv_cq *cq, struct completion completion)
{
    struct completions *queue = (struct completions *)cq;
    REQUIRE(queue->count < (unsigned)cq->cqe, "a completion queue of %d entries overruns", cq->cqe);
    *completion_at(queue, queue->count++) = completion;
}

int completions_poll(struct ibv_cq *cq, int most, struct ibv_wc *polled)
{
    struct completions *queue = (struct completions *)cq;
    if (queue->count == 0) /* so that a spinning thread does not keep the NIC's from the lock */
        return 0;
    LOCKED;
    if (call_fails("ibv_poll_cq"))
        return -1;
    int count = 0;
    for (; count < most && queue->count > 0; queue->count--) {
        const struct completion *completion = completion_at(queue, 0);
        if (completion->frees)
            pair_find(completion->base.qp_num)->freed = completion->frees;
        polled[count++] = completion->base;
        queue->first = (queue->first + 1) % cq->cqe;
    }
    return count;
}

/* As mlx5 does when a pair is destroyed. */
void completions_discard(struct ibv_cq *cq, uint32_t pair)
{
    struct completions *queue = (struct completions *)cq;
    unsigned kept = 0;
    for (unsigned i = 0; i < queue->count; i++)
        if (completion_at(queue, i)->base.qp_num != pair)
            *completion_at(queue, kept++) = *completion_at(queue, i);
    queue->count = kept;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    switch (status) {
    case IBV_WC_LOC_LEN_ERR: return "IBV_WC_LOC_LEN_ERR";
    case IBV_WC_LOC_PROT_ERR: return "IBV_WC_LOC_PROT_ERR";
    case IBV_WC_WR_FLUSH_ERR: return "IBV_WC_WR_FLUSH_ERR";
    case IBV_WC_REM_INV_REQ_ERR: return "IBV_WC_REM_INV_REQ_ERR";
    case IBV_WC_REM_ACCESS_ERR: return "IBV_WC_REM_ACCESS_ERR";
    case IBV_WC_RETRY_EXC_ERR: return "IBV_WC_RETRY_EXC_ERR";
    default: return "another status";
    }
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *shape)
{
    LOCKED;
    REQUIRE(shape->attr.max_wr > 0, "a receive queue has no room");
    if (call_fails(__func__))
        return NULL;
    struct receives *queue = object_new(sizeof *queue + shape->attr.max_wr * sizeof *queue->ids);
    queue->base =
        (struct ibv_srq){.context = pd->context, .srq_context = shape->srq_context, .pd = pd};
    queue->capacity = shape->attr.max_wr;
    ((struct domain *)pd)->children++;
    return ((struct context *)pd->context)->newest_srq = &queue->base;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    LOCKED;
    REQUIRE(((struct receives *)srq)->users == 0, "a receive queue is destroyed while in use");
    events_forget(srq->context, &srq->events_completed);
    ((struct domain *)srq->pd)->children--;
    object_free(srq);
    return 0;
}

int receives_post(struct ibv_srq *srq, struct ibv_recv_wr *list, struct ibv_recv_wr **refused)
{
    LOCKED;
    if (call_fails("ibv_post_srq_recv")) {
        *refused = list;
        return errno;
    }
    struct receives *queue = (struct receives *)srq;
    bool was_empty = queue->count == 0;
    for (; list; list = list->next) {
        REQUIRE(queue->count < queue->capacity, "a receive queue overflows");
        queue->ids[(queue->first + queue->count++) % queue->capacity] = list->wr_id;
    }
    if (was_empty)
        responder_resume(srq);
    return 0;
}

uint64_t receives_take(struct ibv_srq *srq)
{
    struct receives *queue = (struct receives *)srq;
    uint64_t id = queue->ids[queue->first];
    queue->first = (queue->first + 1) % queue->capacity;
    queue->count--;
    return id;
}
