#include "algorithms/windows/plan.h"

/* A load through the switch takes two hops, and loads for twice as long are kept in flight. */
enum { HOPS_IN_FLIGHT = 4 };

static bool reduces(const struct call *call)
{
    return call->collective <= COLLECTIVE_REDUCE;
}

/* The sums of FP8 would double the size of the kernel. */
static bool is_float_sum(const struct reduction *reduction)
{
    return reduction->combine == COMBINE_SUM && reduction->format >= FORMAT_F16 &&
           reduction->format <= FORMAT_F64 && reduction->scale.scaling == SCALING_NONE;
}

struct exposure passage_exposure(const struct call *call, uint32_t ranks)
{
    struct exposure none = {0, 0};
    if (reduces(call) && !is_float_sum(&call->reduction))
        return none;
    switch (call->collective) {
    case COLLECTIVE_ALLREDUCE: return (struct exposure){call->bytes, call->bytes};
    case COLLECTIVE_REDUCESCATTER: return (struct exposure){ranks * call->bytes, 0};
    case COLLECTIVE_ALLGATHER: return (struct exposure){0, ranks * call->bytes};
    case COLLECTIVE_ALLTOALL: /* in place, a block would arrive before its place is free */
        return call->send == call->recv ? none : (struct exposure){0, ranks * call->bytes};
    default: return none;
    }
}

/* What the settings and the call leave of the arena's algorithms. */
static algorithms choices_for(const struct model *model, const struct call *call)
{
    algorithms allowed = model->allowed[call->collective];
    return allowed & call->wishes.algorithms ? allowed & call->wishes.algorithms : allowed;
}

/* For the collectives whose shorter buffer may be a block of the longer. */
static bool is_within_itself(const struct call *call, uint32_t ranks)
{
    uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;
    return (call->collective == COLLECTIVE_REDUCESCATTER && recv - send < ranks * call->bytes) ||
           (call->collective == COLLECTIVE_ALLGATHER && send - recv < ranks * call->bytes);
}

/* The switch cannot weigh the terms of an average, and no copy is made that could. Uneven blocks
 * move a vector at a time on most ranks, and so need all the lanes that unicast takes. A block that
 * is read by one kind of address and written by the other would need an alias fence in each tile.
 */
static bool suits_switch(const struct model *model, const struct call *call)
{
    struct reduction reduction = call->reduction;
    if (reduces(call) && (reduction.weight != 1 || !reduction_fit_switch(&reduction)))
        return false;
    if (call->collective == COLLECTIVE_ALLREDUCE)
        return choices_for(model, call) >> REDUCE_MULTICAST & 1;
    return call->collective != COLLECTIVE_ALLTOALL && call->bytes % VECTOR_BYTES == 0 &&
           !is_within_itself(call, model->layout.ranks);
}

/* The bytes that one rank's teams take in turn. */
static uint64_t share_of(const struct call *call, uint32_t ranks)
{
    switch (call->collective) {
    case COLLECTIVE_ALLREDUCE: return divide_up(call->bytes, ranks);
    case COLLECTIVE_ALLTOALL: return ranks * call->bytes;
    default: return call->bytes;
    }
}

/* A tile for each crew. Through the switch each rank has only an nth of the link to fill. */
static uint32_t lanes_for(const struct model *model, const struct call *call, bool multicast)
{
    const struct speeds *speeds = model->speeds;
    uint64_t bytes = share_of(call, model->layout.ranks);
    if (multicast)
        bytes = smaller(bytes, (uint64_t)(speeds->link * HOPS_IN_FLIGHT * speeds->hop) /
                                   model->layout.ranks);
    uint32_t vectors = reduces(call) && !multicast ? PEER_SUM_VECTORS : SINGLE_LOAD_VECTORS;
    return plan_lanes(model, call->wishes, divide_up(bytes, vectors * TEAM_CREWS * CREW_STRIDE));
}

/* A hop at each crossing of the gates, and a load takes two. Only the second fence has stores to
 * wait for. */
double passage_microseconds(const struct model *model, const struct call *call)
{
    const struct speeds *speeds = model->speeds;
    double n = model->layout.ranks, bytes = (double)call->bytes;
    bool whole = call->collective == COLLECTIVE_ALLREDUCE;
    double on_link = call->placement.multicast
                         ? (whole ? 1 + 1 / n : n) * bytes / speeds->multicast_link
                         : (whole ? 2 * (n - 1) / n : n - 1) * bytes / speeds->link;
    return (reduces(call) ? 4 : 2) * speeds->hop + speeds->fence + on_link * crowding_of(speeds, n);
}

static bool flags_are_faster(const struct model *model, const struct call *call)
{
    struct call flagged = *call;
    flagged.wishes.algorithms = choices_for(model, call) & algorithms_with_flags();
    return flagged.wishes.algorithms &&
           plan_call(model, &flagged).microseconds <= passage_microseconds(model, call);
}

struct placement passage_place(const struct model *model, const struct call *call,
                               struct placement offered)
{
    struct placement in_arena = {0};
    struct call placed = *call;
    placed.placement = offered;
    placed.placement.multicast &= suits_switch(model, call);
    placed.placement.lanes = lanes_for(model, call, placed.placement.multicast);
    bool is_askew =
        call->collective == COLLECTIVE_ALLREDUCE && (offered.send - offered.recv) % VECTOR_BYTES;
    bool must_flag = !(choices_for(model, call) & ~algorithms_with_flags());
    return is_askew || must_flag || flags_are_faster(model, &placed) ? in_arena : placed.placement;
}

/* Where a rank's slice of an all-reduce begins. All but the first begin a cache line. */
static uint64_t slice_start(const struct call *call, uint32_t rank, uint32_t ranks)
{
    uint64_t skew = call->placement.send % CACHE_LINE_BYTES;
    uint64_t slice = round_up(divide_up(skew + call->bytes, ranks), CACHE_LINE_BYTES);
    return rank ? smaller(rank * slice - skew, call->bytes) : 0;
}

void passage_add(struct transit *transit, char *origin, const struct call *call)
{
    uint32_t rank = transit->domain.rank, ranks = transit->domain.layout.ranks;
    uint64_t start = rank * call->bytes, bytes = call->bytes;
    if (call->collective == COLLECTIVE_ALLREDUCE) {
        start = slice_start(call, rank, ranks);
        bytes = slice_start(call, rank + 1, ranks) - start;
    }
    struct passage passage = {
        origin + call->placement.send + start, origin + call->placement.recv + start,
        .weight = call->reduction.weight,      .lanes = call->placement.lanes,
        .first_target = (rank + 1) % ranks,    .targets = ranks,
        .collective = call->collective,        .format = call->reduction.format,
        .multicast = call->placement.multicast};
    uintptr_t in_window = (uintptr_t)(reduces(call) ? passage.from : passage.to);

    /* In place, the local side goes by the window's address too, so that it has no alias. */
    bool in_place = is_within_itself(call, ranks);
    if (call->collective == COLLECTIVE_REDUCESCATTER) {
        passage.to = in_place ? (char *)passage.from + rank * transit->stride : call->recv;
        passage.first_target = 0;
        passage.targets = 1;
    } else if (!reduces(call)) {
        passage.from = in_place ? passage.to + rank * transit->stride : call->send;
        passage.targets -= in_place;
    }

    passage.head = smaller((0 - in_window) % VECTOR_BYTES, bytes);
    passage.tail = (bytes - passage.head) % VECTOR_BYTES;
    passage.body = bytes - passage.head - passage.tail;
    passage.from += passage.head;
    passage.to += passage.head;
    transit->passages[transit->count++] = passage;
}
