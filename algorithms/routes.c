#include "algorithms/routes.h"

#include "algorithms/rails.h"

#include <math.h>

/* Below this, a message costs more than its bytes. */
enum { LEAST_WORTHWHILE_PART = 4 << 10 };

uint32_t schedules_of(enum collective collective)
{
    const uint32_t reducing = 1 << RAIL_TREE | 1 << RAIL_RING | 1 << RAIL_ORDERED;
    switch (collective) {
    case COLLECTIVE_ALLREDUCE: return reducing | 1 << RAIL_BUTTERFLY;
    case COLLECTIVE_REDUCESCATTER:
    case COLLECTIVE_REDUCE: return reducing;
    case COLLECTIVE_BROADCAST: return 1 << RAIL_TREE | 1 << RAIL_RING;
    case COLLECTIVE_ALLGATHER: return 1 << RAIL_DIRECT | 1 << RAIL_RING;
    default: return 1 << RAIL_DIRECT;
    }
}

const char *schedule_name(enum rail_schedule schedule)
{
    return (const char *[]){"direct", "butterfly", "tree", "ring", "ordered"}[schedule];
}

static uint32_t floor_log2(uint32_t number)
{
    return 31 - __builtin_clz(number);
}

struct rail_route route_make(enum collective collective, enum rail_schedule schedule,
                             uint32_t domains, uint32_t root_domain)
{
    bool allreduce = collective == COLLECTIVE_ALLREDUCE;
    bool item_per_domain =
        schedule == RAIL_DIRECT || (!is_sliced(collective) && schedule != RAIL_RING);
    struct rail_route route = {.collective = collective,
                               .schedule = schedule,
                               .domains = domains,
                               .items = item_per_domain ? domains : 1,
                               .steps = 2,
                               .window = RAIL_WINDOW,
                               .root_domain = root_domain};
    if (schedule == RAIL_BUTTERFLY) {
        route.core = domains <= BUTTERFLY_RADIX ? domains : 1U << floor_log2(domains);
        route.steps = 1 + divide_up(floor_log2(route.core), 2);
        route.window = 1; /* a lane keeps one value */
    } else if (schedule == RAIL_RING && (allreduce || !is_sliced(collective))) {
        route.steps = allreduce ? 2 * domains - 1 : domains;
    } else if (schedule == RAIL_RING || (schedule == RAIL_TREE && !allreduce)) {
        route.steps = 1;
    }
    return route;
}

struct effort {
    double hops;
    double bytes; /* through the busiest NIC, for each byte of a rail's share or of a block */
    bool returns; /* an item's last step waits for what its first has set off */
};

static struct effort effort_of(const struct rail_route *route)
{
    double m = route->domains, depth = floor_log2(route->domains), children = m > 2 ? 2 : 1;
    bool allreduce = route->collective == COLLECTIVE_ALLREDUCE;
    double blocks = is_sliced(route->collective) ? 1 : m - 1;
    switch (route->schedule) {
    case RAIL_DIRECT: return (struct effort){1, m - 1, true};
    case RAIL_BUTTERFLY: {
        double extra = route->core < route->domains, sends = extra;
        for (uint32_t level = 0; level + 1 < route->steps; level++)
            sends += butterfly_group(route, 0, level).count;
        return (struct effort){route->steps - 1 + 2 * extra, sends, true};
    }
    case RAIL_TREE:
        /* The two trees of an all-reduce are never quite in balance. */
        return allreduce ? (struct effort){2 * depth, 1.1 * children, true}
                         : (struct effort){depth, blocks * children, false};
    case RAIL_RING:
        return allreduce ? (struct effort){2 * (m - 1), 2 * (m - 1) / m, true}
                         : (struct effort){m - 1, blocks, !is_sliced(route->collective)};
    default: return (struct effort){m - 1 + depth, allreduce ? 1 + children : blocks, true};
    }
}

static uint32_t widening_of(const struct reduction *reduction, enum rail_schedule schedule)
{
    bool rounds = reduction->format != FORMAT_U8 && reduction->combine != COMBINE_MIN;
    return schedule == RAIL_ORDERED && rounds ? larger(sizeof(float) / reduction->element_bytes, 1)
                                              : 1;
}

/* Takes the fewest chunks that fit the buffers and keep the lanes busy, and makes them even. */
static void cut(const struct model *model, const struct call *call, struct plan *plan)
{
    struct rail_route *route = &plan->route;
    struct work *work = &plan->work;
    bool in_pieces = route->schedule == RAIL_RING && route->collective == COLLECTIVE_ALLREDUCE;
    uint64_t parts =
        is_sliced(route->collective) ? route->rails * (in_pieces ? route->domains : 1) : 1;
    uint64_t capacity = smaller(model->layout.part_capacity, UINT32_MAX / parts);
    if (is_packed(route->collective))
        capacity = smaller(capacity, model->slot_bytes / route->rails);
    capacity = capacity / CACHE_LINE_BYTES * CACHE_LINE_BYTES / route->widening;

    uint64_t chunk_items = (uint64_t)route->items * route->passes;
    uint64_t share = divide_up(call->bytes, parts);
    uint32_t lanes =
        plan_lanes(model, call->wishes, chunk_items * larger(share / LEAST_WORTHWHILE_PART, 1));
    uint64_t chunks = round_up(divide_up(share, capacity), divide_up(lanes, chunk_items));
    uint64_t part = divide_up(share, chunks);
    work->part_bytes = smaller(
        round_up(part, part < CACHE_LINE_BYTES ? VECTOR_BYTES : CACHE_LINE_BYTES), capacity);
    work->chunk_bytes = parts * work->part_bytes;
    route->all_items = divide_up(call->bytes, work->chunk_bytes) * chunk_items;
    work->lanes = smaller(lanes, route->all_items);
    route->lag = route->all_items > work->lanes ? 2 : 1;
}

/* What the stages within a domain take on the busiest link. */
static double in_domain_of(const struct model *model, const struct plan *plan)
{
    enum collective collective = plan->route.collective;
    double g = model->cluster.largest;
    double blocks = !is_sliced(collective)               ? plan->route.domains
                    : collective == COLLECTIVE_ALLREDUCE ? 2 / g
                                                         : 1 / g;
    return (g - 1) * blocks * (double)plan->work.bytes * crowding_of(model->speeds, g) /
           model->speeds->link;
}

/* The stages of one item follow each other, and those of a lane's items overlap. */
static double microseconds_of(const struct model *model, const struct plan *plan)
{
    const struct rail_route *route = &plan->route;
    const struct speeds *speeds = model->speeds;
    struct effort effort = effort_of(route);
    double bytes = (double)plan->work.bytes * route->widening;
    double share = is_sliced(route->collective)   ? bytes / route->rails
                   : is_packed(route->collective) ? bytes * model->cluster.largest
                                                  : bytes * route->groups;
    double windows =
        (double)divide_up(route->all_items, (uint64_t)plan->work.lanes * route->window);
    double in_flight = (windows - 1) * (effort.returns ? effort.hops : 1) * speeds->network_hop;
    double latency = (model->cluster.largest > 1 ? 2 * (speeds->hop + speeds->fence) : 0) +
                     effort.hops * speeds->network_hop;
    double on_wire = effort.bytes * share / model->nic_rate;
    /* A lane with one item at a time has nothing to send while that is under way. */
    double between = route->window == 1 ? on_wire + in_flight : fmax(on_wire, in_flight);
    double within = in_domain_of(model, plan);
    return latency + fmax(between, within) +
           fmin(between, within) * plan->work.lanes / (double)route->all_items;
}

static struct plan plan_with(const struct model *model, const struct call *call,
                             enum rail_schedule schedule)
{
    const struct cluster *cluster = &model->cluster;
    struct seat root = cluster->seats[call->root == NO_ROOT ? 0 : call->root];
    struct plan plan = {plan_work(call, COLLECTIVE_ACROSS),
                        .route =
                            route_make(call->collective, schedule, cluster->domains, root.domain)};
    struct rail_route *route = &plan.route;
    route->root_place = root.place;
    route->rails = cluster->smallest;
    route->groups = divide_up(cluster->largest, cluster->smallest);
    route->passes = is_sliced(call->collective)   ? 1
                    : is_packed(call->collective) ? route->groups * route->groups
                                                  : route->groups;
    route->widening = widening_of(&call->reduction, schedule);
    cut(model, call, &plan);
    plan.microseconds = microseconds_of(model, &plan);
    return plan;
}

struct plan plan_across(const struct model *model, const struct call *call)
{
    uint32_t choices = schedules_of(call->collective);
    if (model->reproducible && choices >> RAIL_ORDERED & 1)
        return plan_with(model, call, RAIL_ORDERED);
    choices &= ~(1 << RAIL_ORDERED);
    if (choices & model->forced_schedule)
        choices = model->forced_schedule;

    struct plan best = {.microseconds = INFINITY};
    for (enum rail_schedule schedule = 0; schedule < RAIL_COUNT; schedule++) {
        if (!(choices >> schedule & 1))
            continue;
        struct plan plan = plan_with(model, call, schedule);
        if (plan.microseconds < best.microseconds)
            best = plan;
    }
    return best;
}
