#include "algorithms/plan.h"

#include "algorithms/routes.h"

#include <math.h>
#include <strings.h>

enum {
    /* Another lane is worth its start-up for this many bytes of stores, a few hundred nanoseconds
     * of one block's time. */
    BYTES_PER_LANE = 16 << 10,
    LOCAL_CHUNK_LIMIT = 1 << 30,
};

static const struct shape {
    const char *name;
    bool flags;
    bool sliced; /* a chunk is split among the ranks, not sent whole to each */
    uint32_t hops;
    uint32_t fences;
} shapes[ALGORITHM_COUNT] = {
    [REDUCE_ONESHOT_FLAG] = {"oneshot-flag", .flags = true, .hops = 1},
    [REDUCE_ONESHOT] = {"oneshot", .hops = 1, .fences = 1},
    [REDUCE_TWOSHOT_FLAG] = {"twoshot-flag", .flags = true, .sliced = true, .hops = 2},
    [REDUCE_TWOSHOT] = {"twoshot", .sliced = true, .hops = 2, .fences = 2},
    /* Its two alias fences are system fences in machine code, with no stores to drain: one more. */
    [REDUCE_MULTICAST] = {"multicast", .sliced = true, .hops = 4, .fences = 3},
    [COPY_DIRECT_FLAG] = {"direct-flag", .flags = true, .hops = 1},
    [COPY_DIRECT] = {"direct", .hops = 1, .fences = 1},
    [COPY_RELAY] = {"relay", .sliced = true, .hops = 2, .fences = 2},
    [COPY_LOCAL] = {.name = "copy"},
    [NORM_LOCAL] = {.name = "norm"},
    [EXCHANGE_MESSAGES] = {"exchange", .hops = 1, .fences = 1},
    [COLLECTIVE_ACROSS] = {.name = "rails"},
    [EXCHANGE_COUNTED] = {.name = "exchange"},
    [EXCHANGE_ACROSS] = {.name = "exchange"},
};

algorithms algorithms_of(enum collective collective)
{
    const algorithms oneshot = 1 << REDUCE_ONESHOT_FLAG | 1 << REDUCE_ONESHOT;
    const algorithms direct = 1 << COPY_DIRECT_FLAG | 1 << COPY_DIRECT;
    switch (collective) {
    case COLLECTIVE_ALLREDUCE:
        return oneshot | 1 << REDUCE_TWOSHOT_FLAG | 1 << REDUCE_TWOSHOT | 1 << REDUCE_MULTICAST;
    case COLLECTIVE_REDUCESCATTER: return oneshot;
    case COLLECTIVE_REDUCE: return oneshot | 1 << REDUCE_TWOSHOT;
    case COLLECTIVE_BROADCAST: return direct | 1 << COPY_RELAY;
    default: return direct;
    }
}

algorithms algorithms_with_flags(void)
{
    algorithms found = 0;
    for (enum algorithm algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++)
        found |= shapes[algorithm].flags << algorithm;
    return found;
}

bool algorithm_uses_flags(enum algorithm algorithm)
{
    return shapes[algorithm].flags;
}

algorithms algorithms_named(enum collective collective, const char *name)
{
    algorithms found = 0;
    for (enum algorithm algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++)
        found |= (strcasecmp(shapes[algorithm].name, name) == 0) << algorithm;
    return found & (algorithms_of(collective) | 1 << COLLECTIVE_ACROSS);
}

const char *algorithm_name(enum algorithm algorithm)
{
    return shapes[algorithm].name;
}

/* Bytes per byte of the work: on the busiest rank's link, and stored anywhere by its teams. */
struct traffic {
    double link;
    double stored;
};

static struct traffic traffic_of(enum algorithm algorithm, double n, bool rooted)
{
    switch (algorithm) {
    case REDUCE_ONESHOT_FLAG: return (struct traffic){2 * (n - 1), 2 * n + 1};
    case REDUCE_ONESHOT: return (struct traffic){n - 1, n};
    case REDUCE_TWOSHOT_FLAG: return (struct traffic){4 * (n - 1) / n, 5};
    case REDUCE_TWOSHOT: return (struct traffic){rooted ? 1 : 2 * (n - 1) / n, 3 - 2 / n};
    case REDUCE_MULTICAST: return (struct traffic){1 + 1 / n, 2 + 1 / n};
    case COPY_DIRECT_FLAG: return (struct traffic){2 * (n - 1), rooted ? 2 * n + 1 : 3 * n};
    case COPY_DIRECT: return (struct traffic){n - 1, rooted ? n : 2 * n - 1};
    case COPY_RELAY: return (struct traffic){1, 2};
    default: return (struct traffic){0, 1};
    }
}

/* A sliced algorithm sends twice per step, and has half of the slot for each. */
static uint32_t part_capacity(const struct layout *layout, enum algorithm algorithm)
{
    const struct shape *shape = &shapes[algorithm];
    if (algorithm == COPY_LOCAL)
        return LOCAL_CHUNK_LIMIT;
    uint32_t half = shape->flags ? layout_flag_half_bytes(layout) / LINE_BYTES * LINE_DATA_BYTES
                                 : layout->part_capacity;
    return shape->sliced ? half : 2 * half;
}

/* How an algorithm would run a call. Each call weighs several, so it is kept small. */
struct bid {
    enum algorithm algorithm;
    uint32_t part_bytes, chunk_bytes, lanes;
    uint64_t steps;
    double microseconds;
};

/* Takes the fewest steps that fit the arena, and spreads the bytes evenly over them. Most calls are
 * of one part, which needs no division. */
static void cut_into_chunks(const struct layout *layout, const struct call *call, uint32_t lanes,
                            struct bid *bid)
{
    const struct shape *shape = &shapes[bid->algorithm];
    uint32_t parts = shape->sliced ? layout->ranks - (call->root != NO_ROOT) : 1;
    uint32_t capacity = part_capacity(layout, bid->algorithm);
    uint64_t part =
        lanes * parts > 1 ? divide_up(call->bytes, (uint64_t)lanes * parts) : call->bytes;
    bid->steps = part > capacity ? divide_up(part, capacity) : 1;
    if (bid->steps > 1)
        part = divide_up(part, bid->steps);
    bid->part_bytes =
        shape->flags ? round_up(part, VECTOR_BYTES) : round_up(part, CACHE_LINE_BYTES);
    bid->chunk_bytes = parts * bid->part_bytes;
    bid->lanes = lanes > 1 ? smaller(lanes, divide_up(call->bytes, bid->chunk_bytes)) : 1;
}

uint32_t plan_lanes(const struct model *model, struct wishes wishes, uint64_t worthwhile)
{
    uint64_t least = larger(model->min_lanes, wishes.min_lanes);
    uint64_t most = smaller(model->layout.lanes, wishes.max_lanes ? wishes.max_lanes : MAX_LANES);
    return larger(smaller(larger(worthwhile, least), most), 1);
}

static double latency_of(const struct speeds *speeds, enum algorithm algorithm)
{
    return shapes[algorithm].hops * speeds->hop + shapes[algorithm].fences * speeds->fence;
}

struct work plan_work(const struct call *call, enum algorithm algorithm)
{
    return (struct work){.send = call->send,
                         .recv = call->recv,
                         .bytes = call->bytes,
                         .root = call->root,
                         .algorithm = algorithm,
                         .record_bytes = sizeof(struct work),
                         .reduction = call->reduction};
}

static struct bid bid_of(const struct model *model, const struct call *call,
                         enum algorithm algorithm)
{
    const struct shape *shape = &shapes[algorithm];
    const struct speeds *speeds = model->speeds;
    struct bid bid = {.algorithm = algorithm};
    struct traffic traffic = traffic_of(algorithm, model->layout.ranks, call->root != NO_ROOT);
    double stored = traffic.stored * (double)call->bytes;
    cut_into_chunks(&model->layout, call,
                    plan_lanes(model, call->wishes, (uint64_t)stored / BYTES_PER_LANE), &bid);

    double link_rate = algorithm == REDUCE_MULTICAST ? speeds->multicast_link : speeds->link;
    double on_link =
        traffic.link * (double)call->bytes * crowding_of(speeds, model->layout.ranks) / link_rate;
    double terms = algorithm > REDUCE_MULTICAST ? 0 : shape->sliced ? 1 : model->layout.ranks;
    double in_teams = (stored * (shape->flags ? speeds->line_cost : 1) +
                       terms * (double)call->bytes * speeds->term_cost) /
                      (speeds->team * bid.lanes);
    /* Bulk steps overlap, so only one of them shows its latency. */
    bid.microseconds = latency_of(speeds, algorithm) * (double)(shape->flags ? bid.steps : 1) +
                       (on_link > in_teams ? on_link : in_teams);
    return bid;
}

static struct plan plan_of(const struct call *call, struct bid bid)
{
    struct plan plan = {plan_work(call, bid.algorithm), .microseconds = bid.microseconds};
    plan.work.part_bytes = bid.part_bytes;
    plan.work.chunk_bytes = bid.chunk_bytes;
    plan.work.lanes = bid.lanes;
    return plan;
}

/* Each lane gets whole rows, and stores them twice. */
struct plan plan_norm(const struct model *model, const struct call *call, const char *sums)
{
    struct work work = plan_work(call, NORM_LOCAL);
    uint32_t row_bytes = call->norm.row_bytes;
    uint32_t lanes = plan_lanes(model, call->wishes, 2 * call->bytes / BYTES_PER_LANE);
    work.recv = (char *)sums;
    work.chunk_bytes =
        round_up(smaller(divide_up(call->bytes, lanes), LOCAL_CHUNK_LIMIT), row_bytes);
    work.lanes = smaller(lanes, divide_up(call->bytes, work.chunk_bytes));
    double microseconds = 2 * (double)call->bytes / (model->speeds->team * work.lanes);
    return (struct plan){work, .microseconds = microseconds};
}

algorithms algorithms_possible(const struct model *model, const struct call *call)
{
    if (model->cluster.domains > 1)
        return 1 << COLLECTIVE_ACROSS;
    struct reduction reduction = call->reduction;
    /* A norm promises the same bits for any number of rows, and the switch has no fixed order. */
    bool switch_can = model->multicast && !call->norm.row_bytes && reduction_fit_switch(&reduction);
    return algorithms_of(call->collective) & ~(switch_can ? 0 : 1 << REDUCE_MULTICAST);
}

static algorithms preferred(const struct model *model, const struct call *call)
{
    const struct preference *preferences = model->preferences[call->collective];
    uint64_t bytes = call->bytes * (is_sliced(call->collective) ? 1 : model->layout.ranks);
    for (uint32_t i = 0; i < MOST_PREFERENCES; i++)
        if (bytes <= preferences[i].most_bytes)
            return preferences[i].algorithms;
    return 0;
}

static algorithms narrowed(algorithms choices, algorithms wanted)
{
    return choices & wanted ? choices & wanted : choices;
}

/* Flag steps do not overlap, so each adds its hops. More of them must win by the model's usual
 * error. */
static double handicapped(const struct bid *bid)
{
    return bid->microseconds * (shapes[bid->algorithm].flags && bid->steps > 1 ? 1.1 : 1);
}

struct plan plan_call(const struct model *model, const struct call *call)
{
    if (model->cluster.domains > 1)
        return plan_across(model, call);
    if (model->layout.ranks == 1)
        return call->norm.row_bytes ? plan_norm(model, call, call->send)
                                    : plan_of(call, bid_of(model, call, COPY_LOCAL));

    algorithms choices = model->allowed[call->collective] & algorithms_possible(model, call);
    choices = narrowed(narrowed(choices, call->wishes.algorithms), preferred(model, call));
    if (!choices) /* multicast was forced */
        choices = 1 << REDUCE_TWOSHOT;

    struct bid best = {.microseconds = INFINITY};
    for (; choices; choices &= choices - 1) {
        enum algorithm algorithm = __builtin_ctz(choices);
        /* This runs on every enqueue, and most small calls need only one algorithm cut. */
        if (latency_of(model->speeds, algorithm) >= handicapped(&best))
            continue;
        struct bid bid = bid_of(model, call, algorithm);
        if (handicapped(&bid) < handicapped(&best))
            best = bid;
    }
    if (call->norm.row_bytes)
        best.microseconds += plan_norm(model, call, call->recv).microseconds;
    if (best.algorithm != REDUCE_MULTICAST)
        return plan_of(call, best);
    struct plan plan = plan_of(call, best);
    reduction_fit_switch(&plan.work.reduction);
    return plan;
}

uint64_t plan_share(const struct model *model, uint64_t message_bytes)
{
    uint32_t lanes =
        plan_lanes(model, (struct wishes){0}, divide_up(message_bytes, BYTES_PER_LANE));
    return round_up(divide_up(larger(message_bytes, 1), lanes), CACHE_LINE_BYTES);
}

/* No rank knows the others' counts yet, so all take every lane. */
void plan_counted(const struct model *model, uint32_t rank, const struct call *call,
                  struct work *work)
{
    const struct cluster *cluster = &model->cluster;
    struct planned_counts *planned = (struct planned_counts *)(work + 1);
    int64_t *heard = (int64_t *)call->recv;
    *work = (struct work){.bytes = call->counted.send_rows * call->counted.row_bytes,
                          .lanes = model->layout.lanes,
                          .algorithm = EXCHANGE_COUNTED,
                          .record_bytes = sizeof *work + sizeof *planned};
    *planned = (struct planned_counts){
        call->counted, heard,          (struct verdict *)(heard + cluster->ranks),
        rank,          cluster->ranks, .least_share = BYTES_PER_LANE};
    for (uint32_t place = 0; place < model->layout.ranks; place++)
        planned->members[place] =
            cluster_rank_at(cluster, (struct seat){cluster->seats[rank].domain, place});
}

double plan_exchange_microseconds(const struct model *model, uint64_t bytes, uint64_t rounds,
                                  bool remote)
{
    if (remote)
        return model->speeds->network_hop * (double)rounds + (double)bytes / model->nic_rate;
    return latency_of(model->speeds, EXCHANGE_MESSAGES) * (double)rounds +
           (double)bytes * crowding_of(model->speeds, model->layout.ranks) / model->speeds->link;
}

bool model_wants_multicast(const struct model *model)
{
    for (uint32_t i = 0; i < MOST_PREFERENCES; i++)
        if (model->preferences[COLLECTIVE_ALLREDUCE][i].algorithms >> REDUCE_MULTICAST & 1)
            return true;
    struct model with = *model;
    with.multicast = true;
    struct call large = {
        .collective = COLLECTIVE_ALLREDUCE,
        .bytes = 1 << 30,
        .root = NO_ROOT,
        .reduction = reduction_make(TYPE_F32, OP_SUM, model->layout.ranks),
    };
    return plan_call(&with, &large).work.algorithm == REDUCE_MULTICAST;
}
