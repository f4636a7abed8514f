#include "algorithms/schedule.h"

#include "algorithms/blocks.h"
#include "algorithms/routes.h"
#include "algorithms/rows.h"
#include "src/base/log.h"

#include <inttypes.h>

/* A collective and the calls that are fused with it. */
struct bundle {
    const struct call *calls[MAX_DOMAIN_RANKS];
    uint32_t count;
    struct plan plan;
};

enum status schedule_open(struct schedule *schedule, const struct model *model, uint32_t rank,
                          const struct call *calls, size_t count)
{
    *schedule = (struct schedule){model, rank, calls, calls, .end = calls + count};
    return messages_open(&schedule->messages, &model->cluster, rank, calls, count);
}

void schedule_close(struct schedule *schedule)
{
    messages_close(&schedule->messages);
}

static const struct call *first_collective(const struct schedule *schedule, const struct call *from)
{
    while (from < schedule->end && (from->collective >= COLLECTIVE_COUNT || from->placement.lanes))
        from++;
    return from < schedule->end ? from : NULL;
}

/* Scales may differ between ranks, so they must have no say in what is fused. */
static bool can_fuse(const struct call *call)
{
    return (call->collective == COLLECTIVE_BROADCAST || call->collective == COLLECTIVE_REDUCE) &&
           call->reduction.scale.scaling == SCALING_NONE &&
           !(call->wishes.min_lanes | call->wishes.max_lanes | call->wishes.algorithms);
}

static bool can_join(const struct bundle *bundle, const struct call *call)
{
    const struct call *first = bundle->calls[0];
    for (uint32_t i = 0; i < bundle->count; i++)
        if (bundle->calls[i]->root == call->root)
            return false;
    return can_fuse(call) && call->collective == first->collective &&
           (call->collective == COLLECTIVE_BROADCAST ||
            reductions_alike(&call->reduction, &first->reduction));
}

/* Broadcasts from different roots are one uneven all-gather, and reduces to different roots one
 * uneven reduce-scatter. That takes as long as its longest block on every link, so calls of very
 * unequal size stay apart. */
static void bundle_from(const struct schedule *schedule, const struct call *first,
                        struct bundle *bundle)
{
    const struct model *model = schedule->model;
    bundle->calls[0] = first;
    bundle->count = 1;
    bundle->plan = plan_call(model, first);

    if (model->cluster.domains > 1 || !can_fuse(first))
        return;

    struct call fused = *first;
    double apart = bundle->plan.microseconds;
    for (const struct call *call = first_collective(schedule, first + 1);
         call && can_join(bundle, call); call = first_collective(schedule, call + 1)) {
        bundle->calls[bundle->count++] = call;
        fused.bytes = larger(fused.bytes, call->bytes);
        apart += plan_call(model, call).microseconds;
    }
    if (bundle->count == 1)
        return;
    fused.collective =
        first->collective == COLLECTIVE_REDUCE ? COLLECTIVE_REDUCESCATTER : COLLECTIVE_ALLGATHER;
    fused.root = NO_ROOT;
    struct plan together = plan_call(model, &fused);
    if (together.microseconds <= apart)
        bundle->plan = together;
    else
        bundle->count = 1;
}

/* The batch that is being filled. */
struct filling {
    union batch *batch;
    size_t used;
    uint32_t next_lane;
    uint32_t norms;
};

static struct work *next_work(const struct filling *filling)
{
    return (struct work *)(filling->batch->bytes + filling->used);
}

/* Takes the work that has been written at next_work. */
static void accept_work(struct schedule *schedule, struct filling *filling, double microseconds)
{
    const struct work *work = next_work(filling);
    if (log_wants(LOG_TRACE))
        log_line(LOG_TRACE, "Rank %u runs %s on %" PRIu64 " bytes in %u lanes.", schedule->rank,
                 work->algorithm == COLLECTIVE_ACROSS ? schedule_name(work_route(work)->schedule)
                                                      : algorithm_name(work->algorithm),
                 work->bytes, work->lanes);
    filling->used += work->record_bytes;
    filling->batch->head.works++;
    if (can_have_stamp(work->algorithm))
        filling->batch->head.domain.digest = schedule->digest;
    schedule->microseconds += microseconds;
}

/* Each starts at the lane where the one before it ends, so that small ones run side by side. False
 * if the batch is full. */
static bool add_bundle(struct schedule *schedule, struct filling *filling,
                       const struct bundle *bundle)
{
    const struct layout *layout = &schedule->model->layout;
    struct work work = bundle->plan.work;
    if (work.algorithm == COPY_LOCAL && work.send == work.recv &&
        work.reduction.scale.scaling == SCALING_NONE)
        return true;
    bool across = work.algorithm == COLLECTIVE_ACROSS;
    work.record_bytes += across
                             ? sizeof(struct rail_route)
                             : blocks_needed(work.algorithm, layout->ranks) * sizeof(struct block);
    const struct norm *norm = &bundle->calls[0]->norm;
    if (norm->row_bytes && can_have_norm(work.algorithm)) {
        work.norm_offset = work.record_bytes;
        work.record_bytes += sizeof(struct planned_norm);
    }
    if (filling->used + work.record_bytes > BATCH_BYTES ||
        (work.norm_offset && filling->norms == ARRIVAL_COUNTS))
        return false;
    work.first_lane = filling->next_lane;
    filling->next_lane = (work.first_lane + work.lanes) % layout->lanes;
    *next_work(filling) = work;
    if (across)
        *(struct rail_route *)(next_work(filling) + 1) = bundle->plan.route;
    else
        blocks_fill(next_work(filling), layout->ranks, schedule->rank, bundle->calls,
                    bundle->count);
    if (work.norm_offset)
        rows_fill(next_work(filling), norm, filling->norms++);
    accept_work(schedule, filling, bundle->plan.microseconds);
    return true;
}

static bool add_collectives(struct schedule *schedule, struct filling *filling)
{
    for (const struct call *call; (call = first_collective(schedule, schedule->unplanned));) {
        struct bundle bundle;
        bundle_from(schedule, call, &bundle);
        if (!add_bundle(schedule, filling, &bundle))
            return false;
        schedule->unplanned = bundle.calls[bundle.count - 1] + 1;
        if (call->counted.row_bytes) {
            schedule->counted = call;
            return false;
        }
    }
    return true;
}

/* Every lane reads all the counts, so the launch that brings them must have ended. */
static void add_counted_rows(struct schedule *schedule, struct filling *filling)
{
    const struct model *model = schedule->model;
    plan_counted(model, schedule->rank, schedule->counted, next_work(filling));
    schedule->counted = NULL;
    accept_work(schedule, filling,
                plan_exchange_microseconds(model, next_work(filling)->bytes, 1,
                                           model->cluster.domains > 1));
}

/* A rank that is alone has no arena, and so no queues. */
static void add_own_messages(struct schedule *schedule, struct filling *filling)
{
    struct messages *messages = &schedule->messages;
    uint32_t phase =
        messages->taken < messages->count ? messages->entries[messages->taken].phase : 0;
    for (; messages->taken < messages->count; messages->taken++) {
        const struct message *message = &messages->entries[messages->taken].message;
        struct call copy = {COLLECTIVE_BROADCAST, message->from, message->to,
                            .bytes = message->bytes};
        struct bundle bundle = {{&copy}, 1, plan_call(schedule->model, &copy)};
        if (messages->entries[messages->taken].phase != phase ||
            !add_bundle(schedule, filling, &bundle))
            return;
    }
}

static void add_messages(struct schedule *schedule, struct filling *filling)
{
    double microseconds;
    if (schedule->model->cluster.ranks == 1)
        add_own_messages(schedule, filling);
    else if (messages_take(&schedule->messages, schedule->model, next_work(filling),
                           BATCH_BYTES - filling->used, &microseconds))
        accept_work(schedule, filling, microseconds);
}

/* Between domains a lane's results are strewn over all rows, so norms wait for a later launch. */
static void add_late_norms(struct schedule *schedule, struct filling *filling)
{
    for (const struct call *call; (call = schedule->unnormed) < schedule->end;
         schedule->unnormed++) {
        if (!call->norm.row_bytes)
            continue;
        struct bundle bundle = {{call}, 1, plan_norm(schedule->model, call, call->recv)};
        if (!add_bundle(schedule, filling, &bundle))
            return;
    }
}

bool schedule_next(struct schedule *schedule, union batch *batch)
{
    struct filling filling = {batch, .used = offsetof(struct batch_head, first)};
    batch->head.works = batch->head.domain.digest = 0;
    if (!schedule->counted && add_collectives(schedule, &filling))
        add_messages(schedule, &filling);
    if (schedule->counted && batch->head.works == 0)
        add_counted_rows(schedule, &filling);
    if (batch->head.works == 0 && schedule->model->cluster.domains > 1)
        add_late_norms(schedule, &filling);
    return batch->head.works > 0;
}
