/* A step of a rail schedule in terms of ranks and bytes: who serves each rail, who gives it data,
 * who gets its result, and where all that lies in their buffers.
 *
 * There are as many rails as the smallest domain has ranks. Collectives come in three shapes:
 *   sliced   all-reduce, reduce, broadcast: a rail carries a slice of the one buffer.
 *   blocked  reduce-scatter, all-gather, scatter: rail i of piece d carries the block of rank i of
 *            domain d. Larger domains take several passes, each for the next so many ranks.
 *   packed   all-to-all, gather: rail i carries, in one message, what all ranks of a domain have
 *            for rank i of another. Larger domains take a pass for each pair of such groups. */
#ifndef TUTTI_ALGORITHMS_MOVES_H
#define TUTTI_ALGORITHMS_MOVES_H

#include "algorithms/rails.h"
#include "algorithms/team.h"

struct move {
    struct rail_step step;
    uint64_t offset; /* of the chunk */
    uint32_t rails;
    uint32_t own_base, their_base; /* the place that rail 0 stands for, here and in other domains */
};

/* Consecutive places of a domain. */
struct places {
    uint32_t first, count;
};

PORTABLE bool places_hold(struct places places, uint32_t place)
{
    return place - places.first < places.count;
}

PORTABLE const struct rail_route *team_route(const struct team *team)
{
    return work_route(team->work);
}

/* Where each domain's ranks begin in the list of all, which follows. */
PORTABLE const uint32_t *roster(const struct team *team)
{
    const struct domain *domain = team->domain;
    return (const uint32_t *)(domain->arenas[domain->rank] + layout_roster(&domain->layout));
}

PORTABLE uint32_t domain_size(const struct team *team, uint32_t domain)
{
    return roster(team)[domain + 1] - roster(team)[domain];
}

PORTABLE uint32_t rank_at(const struct team *team, uint32_t domain, uint32_t place)
{
    return roster(team)[team_route(team)->domains + 1 + roster(team)[domain] + place];
}

PORTABLE uint64_t lane_items(const struct team *team)
{
    return divide_up(team_route(team)->all_items - team->place, team->work->lanes);
}

/* Items are dealt to the lanes in turn. */
PORTABLE struct move lane_move(const struct team *team, uint64_t items, uint64_t number)
{
    const struct rail_route *route = team_route(team);
    struct turn turn = rail_turn(route, team->place, items, number);
    uint64_t item = turn.nth * team->work->lanes + team->place;
    uint32_t chunk_items = route->items * route->passes, within = item % chunk_items;
    uint32_t pass = within / route->items, domain = team->domain->uplink.domain;
    struct move move = {rail_step_of(route, domain, within % route->items, turn),
                        item / chunk_items * team->work->chunk_bytes, route->rails,
                        pass * route->rails, pass * route->rails};
    if (!is_packed(route->collective))
        return move;

    /* What is sent from a block and what is received into it are one item, so in place works. */
    uint32_t lower = pass / route->groups * route->rails,
             upper = pass % route->groups * route->rails;
    move.own_base = domain < move.step.piece ? lower : upper;
    move.their_base = domain < move.step.piece ? upper : lower;
    if (move.step.piece == domain)
        move.rails = pass == 0 ? team->domain->layout.ranks : 0;
    return move;
}

PORTABLE uint32_t rail_server(const struct team *team, const struct move *move, uint32_t rail)
{
    return (move->own_base + rail) % team->domain->layout.ranks;
}

/* At least `move->rails` if this rank serves none. */
PORTABLE uint32_t own_rail(const struct team *team, const struct move *move)
{
    uint32_t ranks = team->domain->layout.ranks;
    return (team->domain->rank + ranks - move->own_base % ranks) % ranks;
}

PORTABLE uint32_t rail_peer(const struct team *team, const struct move *move, uint32_t rail,
                            struct fan fan, uint32_t index)
{
    uint32_t domain = fan_domain(team_route(team), fan, index);
    return rank_at(team, domain, (move->their_base + rail) % domain_size(team, domain));
}

PORTABLE struct places group_of(const struct move *move, uint32_t base, uint32_t size)
{
    struct places group = {base, base < size ? (uint32_t)smaller(move->rails, size - base) : 0};
    return group;
}

/* The ranks whose blocks a packed message holds. */
PORTABLE struct places packed_sources(const struct team *team, const struct move *move)
{
    return move->step.takes ? group_of(move, move->own_base, team->domain->layout.ranks)
                            : group_of(move, move->their_base, domain_size(team, move->step.piece));
}

PORTABLE uint64_t slice_offset(const struct team *team, const struct move *move, uint32_t rail)
{
    return move->offset +
           (uint64_t)(move->step.piece * move->rails + rail) * team->work->part_bytes;
}

/* Of the program's buffers, for each rank that gives or gets any. With none, the rail rests. */
PORTABLE uint32_t rail_bytes(const struct team *team, const struct move *move, uint32_t rail)
{
    const struct work *work = team->work;
    const struct rail_route *route = team_route(team);
    if (rail >= move->rails)
        return 0;
    if (is_sliced(route->collective)) {
        uint64_t offset = slice_offset(team, move, rail);
        return offset < work->bytes ? smaller(work->part_bytes, work->bytes - offset) : 0;
    }
    bool unpacks = is_packed(route->collective) && !move->step.takes;
    uint32_t owner = (unpacks ? move->own_base : move->their_base) + rail;
    if (owner >= (unpacks ? team->domain->layout.ranks : domain_size(team, move->step.piece)) ||
        (route->collective == COLLECTIVE_GATHER && owner != route->root_place) ||
        (is_packed(route->collective) && packed_sources(team, move).count == 0))
        return 0;
    return smaller(work->part_bytes, work->bytes - move->offset);
}

PORTABLE uint32_t message_bytes(const struct team *team, const struct move *move, uint32_t bytes)
{
    const struct rail_route *route = team_route(team);
    return is_packed(route->collective)
               ? packed_sources(team, move).count * round_up(bytes, VECTOR_BYTES)
               : bytes * route->widening;
}

/* Those of this domain whose input a step takes. */
PORTABLE struct places rail_givers(const struct team *team, const struct move *move, uint32_t rail)
{
    const struct rail_route *route = team_route(team);
    struct places all = {0, team->domain->layout.ranks}, root = {route->root_place, 1};
    struct places server = {rail_server(team, move, rail), 1}, none = {0, 0};
    if (!move->step.takes)
        return none;
    switch (route->collective) {
    case COLLECTIVE_BROADCAST:
    case COLLECTIVE_SCATTER: return root;
    case COLLECTIVE_ALLGATHER: return server;
    case COLLECTIVE_ALLTOALL:
    case COLLECTIVE_GATHER: return packed_sources(team, move);
    default: return all;
    }
}

/* Those whose output it gives to, unless it is packed. */
PORTABLE struct places rail_getters(const struct team *team, const struct move *move, uint32_t rail)
{
    const struct rail_route *route = team_route(team);
    struct places all = {0, team->domain->layout.ranks}, root = {route->root_place, 1};
    struct places server = {rail_server(team, move, rail), 1}, none = {0, 0};
    if (!move->step.gives)
        return none;
    switch (route->collective) {
    case COLLECTIVE_REDUCE: return root;
    case COLLECTIVE_REDUCESCATTER:
    case COLLECTIVE_SCATTER: return server;
    default: return all;
    }
}

/* In a buffer with a block for each rank. */
PORTABLE uint64_t block_offset(const struct team *team, const struct move *move, uint32_t index)
{
    return rank_at(team, move->step.piece, move->their_base + index) * team->work->bytes +
           move->offset;
}

PORTABLE const char *rail_input(const struct team *team, const struct move *move, uint32_t rail)
{
    enum collective collective = team_route(team)->collective;
    bool one_block = collective == COLLECTIVE_ALLGATHER || collective == COLLECTIVE_GATHER;
    return team->work->send + (is_sliced(collective) ? slice_offset(team, move, rail)
                               : one_block           ? move->offset
                                                     : block_offset(team, move, rail));
}

PORTABLE char *rail_output(const struct team *team, const struct move *move, uint32_t rail)
{
    enum collective collective = team_route(team)->collective;
    return team->work->recv + (is_sliced(collective)                ? slice_offset(team, move, rail)
                               : collective == COLLECTIVE_ALLGATHER ? block_offset(team, move, rail)
                                                                    : move->offset);
}

#endif
