#include "algorithms/plan.h"

#include <string.h>

/* The GPUs' link rates are those that published all-reduce bandwidths imply. Their latencies and
 * team rates are estimates. docs/architecture.md has the sources. */
const struct speeds speeds_ampere = {
    .hop = 1.8, .fence = 2.0, .link = 235e3, .multicast_link = 235e3, .team = 30e3, .line_cost = 1};
const struct speeds speeds_hopper = {
    .hop = 1.5, .fence = 1.7, .link = 370e3, .multicast_link = 308e3, .team = 45e3, .line_cost = 1};
const struct speeds speeds_blackwell = {
    .hop = 1.5, .fence = 1.7, .link = 695e3, .multicast_link = 543e3, .team = 55e3, .line_cost = 1};
const struct speeds speeds_host = {
    .hop = 0.1, .fence = 0.1, .link = 20e3, .multicast_link = 20e3, .team = 20e3, .line_cost = 4};

enum {
    /* Another lane is worth its start-up for this many bytes of stores, a few hundred nanoseconds
     * of one block's time. */
    BYTES_PER_LANE = 16 << 10,
    LOCAL_CHUNK_LIMIT = 1 << 30,
};

static const struct shape {
    enum collective collective;
    const char *name;
    bool flags;
    bool sliced; /* a chunk is split among the ranks, not sent whole to each */
    uint32_t hops;
    uint32_t fences;
} shapes[ALGORITHM_COUNT] = {
    [ALLREDUCE_ONESHOT_FLAG] = {COLLECTIVE_ALLREDUCE, "oneshot-flag", .flags = true, .hops = 1},
    [ALLREDUCE_TWOSHOT_FLAG] = {COLLECTIVE_ALLREDUCE, "twoshot-flag", .flags = true, .sliced = true,
                                .hops = 2},
    [ALLREDUCE_TWOSHOT] = {COLLECTIVE_ALLREDUCE, "twoshot", .sliced = true, .hops = 2, .fences = 2},
    /* Its two alias fences are system fences in machine code, with no stores to drain: one more. */
    [ALLREDUCE_MULTICAST] = {COLLECTIVE_ALLREDUCE, "multicast", .sliced = true, .hops = 4,
                             .fences = 3},
    [ALLTOALL_DIRECT_FLAG] = {COLLECTIVE_ALLTOALL, "direct-flag", .flags = true, .hops = 1},
    [ALLTOALL_DIRECT] = {COLLECTIVE_ALLTOALL, "direct", .hops = 1, .fences = 1},
    [LOCAL_COPY] = {COLLECTIVE_COUNT, "copy"},
};

const char *algorithm_name(enum algorithm algorithm)
{
    return shapes[algorithm].name;
}

bool algorithm_uses_flags(enum algorithm algorithm)
{
    return shapes[algorithm].flags;
}

enum algorithm algorithm_find(enum collective collective, const char *name)
{
    enum algorithm algorithm = 0;
    while (algorithm < ALGORITHM_COUNT && (shapes[algorithm].collective != collective ||
                                           strcmp(shapes[algorithm].name, name) != 0))
        algorithm++;
    return algorithm;
}

/* Bytes per byte of the work: on one rank's link, and stored anywhere by its teams. */
struct traffic {
    double link;
    double stored;
};

static struct traffic traffic_of(enum algorithm algorithm, double n)
{
    switch (algorithm) {
    case ALLREDUCE_ONESHOT_FLAG: return (struct traffic){2 * (n - 1), 2 * n + 1};
    case ALLREDUCE_TWOSHOT_FLAG: return (struct traffic){4 * (n - 1) / n, 5};
    case ALLREDUCE_TWOSHOT: return (struct traffic){2 * (n - 1) / n, 3 - 2 / n};
    case ALLREDUCE_MULTICAST: return (struct traffic){1 + 1 / n, 2 + 1 / n};
    case ALLTOALL_DIRECT_FLAG: return (struct traffic){2 * (n - 1), 3 * n};
    case ALLTOALL_DIRECT: return (struct traffic){n - 1, 2 * n - 1};
    default: return (struct traffic){0, 1};
    }
}

/* A sliced algorithm sends twice per step, and has half of the slot for each. */
static uint32_t part_capacity(const struct layout *layout, enum algorithm algorithm)
{
    const struct shape *shape = &shapes[algorithm];
    if (algorithm == LOCAL_COPY)
        return LOCAL_CHUNK_LIMIT;
    uint32_t half = shape->flags ? layout_flag_half_bytes(layout) / LINE_BYTES * LINE_DATA_BYTES
                                 : layout->part_capacity;
    return shape->sliced ? half : 2 * half;
}

/* Takes the fewest steps that fit the arena, and spreads the bytes evenly over them. */
static uint64_t cut_into_chunks(const struct model *model, enum algorithm algorithm, uint32_t lanes,
                                struct work *work)
{
    const struct shape *shape = &shapes[algorithm];
    uint64_t parts = shape->sliced ? model->layout.ranks : 1;
    uint64_t lane_part = divide_up(work->bytes, lanes * parts);
    uint64_t steps = divide_up(lane_part, part_capacity(&model->layout, algorithm));
    work->part_bytes =
        round_up(divide_up(lane_part, steps), shape->flags ? VECTOR_BYTES : CACHE_LINE_BYTES);
    work->chunk_bytes = parts * work->part_bytes;
    work->lanes = smaller(lanes, divide_up(work->bytes, work->chunk_bytes));
    return steps;
}

static struct plan plan_with(const struct model *model, const struct call *call,
                             enum algorithm algorithm)
{
    const struct shape *shape = &shapes[algorithm];
    const struct speeds *speeds = model->speeds;
    struct plan plan = {
        .algorithm = algorithm,
        .work = {.send = call->send,
                 .recv = call->recv,
                 .bytes = call->bytes,
                 .reduction = call->reduction},
    };
    struct traffic traffic = traffic_of(algorithm, model->layout.ranks);
    double stored = traffic.stored * (double)call->bytes;
    uint64_t wanted = larger((uint64_t)(stored / BYTES_PER_LANE), model->min_lanes);
    uint64_t steps =
        cut_into_chunks(model, algorithm, smaller(wanted, model->layout.lanes), &plan.work);

    double link_rate = algorithm == ALLREDUCE_MULTICAST ? speeds->multicast_link : speeds->link;
    double on_link = traffic.link * (double)call->bytes / link_rate;
    double in_teams =
        stored * (shape->flags ? speeds->line_cost : 1) / (speeds->team * plan.work.lanes);
    double latency = shape->hops * speeds->hop + shape->fences * speeds->fence;
    /* Bulk steps overlap, so only one of them shows its latency. */
    plan.microseconds =
        latency * (double)(shape->flags ? steps : 1) + (on_link > in_teams ? on_link : in_teams);
    return plan;
}

struct plan plan_call(const struct model *model, const struct call *call)
{
    if (model->layout.ranks == 1)
        return plan_with(model, call, LOCAL_COPY);

    struct call for_switch = *call;
    bool switch_can = model->multicast && reduction_fit_switch(&for_switch.reduction);
    enum algorithm forced = model->forced[call->collective];
    if (forced == ALLREDUCE_MULTICAST && !switch_can)
        forced = ALLREDUCE_TWOSHOT;

    struct plan best = {.algorithm = ALGORITHM_COUNT};
    for (enum algorithm algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++) {
        bool in_switch = algorithm == ALLREDUCE_MULTICAST;
        if (shapes[algorithm].collective != call->collective || (in_switch && !switch_can) ||
            (forced != ALGORITHM_COUNT && algorithm != forced))
            continue;
        struct plan plan = plan_with(model, in_switch ? &for_switch : call, algorithm);
        if (best.algorithm == ALGORITHM_COUNT || plan.microseconds < best.microseconds)
            best = plan;
    }
    return best;
}

bool model_wants_multicast(const struct model *model)
{
    struct model with = *model;
    with.multicast = true;
    struct call large = {
        .collective = COLLECTIVE_ALLREDUCE,
        .bytes = 1 << 30,
        .reduction = reduction_make(TYPE_F32, OP_SUM, model->layout.ranks),
    };
    return plan_call(&with, &large).algorithm == ALLREDUCE_MULTICAST;
}
