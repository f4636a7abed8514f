/* What the stewards of a collective between domains write down for the others to do in one round.
 * Each of the three stages is at a move of its own. */
#ifndef TUTTI_ALGORITHMS_ROUNDS_H
#define TUTTI_ALGORITHMS_ROUNDS_H

#include "algorithms/moves.h"
#include "algorithms/pipeline.h"

#define FOR_OWN_INDICES(i, count) \
    for (uint32_t i = team_steward(); (i) < (count); (i) += team_stewards())

/* Whether a rail's server can use its own buffer in place of an inbox. Nobody else sees a
 * difference, so local alignment may decide. */
PORTABLE bool skips_inbox(const struct team *team, const struct move *move, uint32_t rail,
                          const char *address)
{
    return rail_server(team, move, rail) == team->domain->rank && team_route(team)->widening == 1 &&
           ((uintptr_t)address | rail_bytes(team, move, rail)) % VECTOR_BYTES == 0;
}

PORTABLE bool input_skips_inbox(const struct team *team, const struct move *move, uint32_t rail)
{
    return team->work->reduction.scale.scaling == SCALING_NONE &&
           skips_inbox(team, move, rail, rail_input(team, move, rail));
}

/* An all-gather in place must not store its own block again, as other lanes may be reading it. */
PORTABLE bool output_is_there(const struct team *team, const struct move *move, uint32_t rail)
{
    return team_route(team)->collective == COLLECTIVE_ALLGATHER &&
           rail_output(team, move, rail) == rail_input(team, move, rail);
}

/* The first stage: this rank's input goes to each rail's server. Returns the transfers. */
PORTABLE uint32_t list_inputs(const struct team *team, const struct move *move, struct inbox to,
                              struct transfer *transfers)
{
    uint32_t me = team->domain->rank;
    if (!move->step.takes)
        return 0;
    FOR_OWN_INDICES (i, move->rails) {
        uint32_t rail = (i + me) % move->rails, bytes = rail_bytes(team, move, rail);
        transfers[i].bytes = 0;
        if (bytes == 0 || !places_hold(rail_givers(team, move, rail), me) ||
            input_skips_inbox(team, move, rail))
            continue;
        transfers[i].to = inbox_entry(team, to, rail_server(team, move, rail), me);
        transfers[i].from = rail_input(team, move, rail);
        transfers[i].bytes = bytes;
    }
    return move->rails;
}

PORTABLE const char *term_of(const struct team *team, const struct move *move, uint32_t rail,
                             struct inbox from, uint32_t giver)
{
    uint32_t me = team->domain->rank;
    return giver == me && input_skips_inbox(team, move, rail) ? rail_input(team, move, rail)
                                                              : inbox_entry(team, from, me, giver);
}

/* The second stage of a packed collective: blocks go into a message, or out of one. */
PORTABLE uint32_t list_packing(const struct team *team, const struct move *move, uint32_t rail,
                               struct inbox from, struct round *round)
{
    struct places sources = packed_sources(team, move);
    uint32_t bytes = rail_bytes(team, move, rail), pitch = round_up(bytes, VECTOR_BYTES);
    if (!move->step.takes && !move->step.gives)
        return 0;
    FOR_OWN_INDICES (i, sources.count) {
        struct transfer *transfer = &round->outputs[i];
        transfer->from = move->step.takes ? term_of(team, move, rail, from, sources.first + i)
                                          : round->buffers[PORT_RECEIVES][0] + i * pitch;
        transfer->to = move->step.gives ? team->work->recv + block_offset(team, move, i)
                                        : round->buffers[PORT_SENDS][0] + i * pitch;
        transfer->bytes = transfer->to == transfer->from ? 0 : bytes;
    }
    return sources.count;
}

PORTABLE char *kept_value(const struct team *team)
{
    const struct domain *domain = team->domain;
    return domain->arenas[domain->rank] + layout_kept(&domain->layout, team->lane);
}

/* What is only passed on keeps every bit, as a sum of one integer does. */
PORTABLE struct reduction fold_reduction(const struct team *team, const struct rail_step *step,
                                         uint32_t partials)
{
    const struct rail_route *route = team_route(team);
    struct reduction reduction = team->work->reduction;
    bool copies = route->collective > COLLECTIVE_REDUCE || (!step->takes && partials == 1);
    if (copies || route->widening > 1) {
        reduction.format = copies ? FORMAT_U32 : FORMAT_F32;
        reduction.element_bytes = sizeof(uint32_t);
    }
    if (copies) {
        reduction.combine = COMBINE_SUM;
        reduction.weight = 1;
        reduction.flip = 0;
    }
    reduction.divisor = step->completes ? reduction.divisor : 1;
    reduction.partials = partials;
    return reduction;
}

PORTABLE char *result_for(const struct team *team, const struct move *move, uint32_t rail,
                          struct inbox to, uint32_t getter)
{
    if (getter != team->domain->rank)
        return inbox_entry(team, to, getter, rail);
    char *output = rail_output(team, move, rail);
    if (output_is_there(team, move, rail))
        return NULL;
    return skips_inbox(team, move, rail, output) ? output : inbox_entry(team, to, getter, rail);
}

/* The second stage of the others: the rail's server makes the step's value and sends it on. */
PORTABLE void list_fold(const struct team *team, const struct move *move, uint32_t rail,
                        struct inbox from, struct inbox to, struct round *round)
{
    const struct rail_step *step = &move->step;
    struct fold *fold = &round->fold;
    struct places givers = rail_givers(team, move, rail), getters = rail_getters(team, move, rail);
    uint32_t partials = step->from.count + (step->from.own != NOT_AMONG);
    uint32_t onward = step->to.count + (step->to.own != NOT_AMONG);

    FOR_OWN_INDICES (i, partials + givers.count)
        fold->sources[i] =
            i >= partials         ? term_of(team, move, rail, from, givers.first + i - partials)
            : i == step->from.own ? kept_value(team)
                                  : round->buffers[PORT_RECEIVES][i - (i > step->from.own)];
    FOR_OWN_INDICES (i, onward + getters.count)
        fold->targets[i] = i < step->to.count ? round->buffers[PORT_SENDS][i]
                           : i < onward       ? kept_value(team)
                                              : result_for(team, move, rail, to,
                                                           getters.first + (i + rail) % getters.count);
    if (team_steward() > 0 || onward + getters.count == 0)
        return;
    fold->source_count = partials + givers.count;
    fold->target_count = onward + getters.count;
    fold->bytes = message_bytes(team, move, rail_bytes(team, move, rail));
    fold->reduction = fold_reduction(team, step, partials);
}

/* The third stage: each rail's result goes to this rank's output. */
PORTABLE uint32_t list_outputs(const struct team *team, const struct move *move, struct inbox from,
                               struct transfer *transfers)
{
    uint32_t me = team->domain->rank;
    if (!move->step.gives)
        return 0;
    FOR_OWN_INDICES (rail, move->rails) {
        uint32_t bytes = rail_bytes(team, move, rail);
        transfers[rail].bytes = 0;
        if (bytes == 0 || !places_hold(rail_getters(team, move, rail), me))
            continue;
        char *output = rail_output(team, move, rail);
        if (output_is_there(team, move, rail) || skips_inbox(team, move, rail, output))
            continue;
        transfers[rail].to = output;
        transfers[rail].from = inbox_entry(team, from, me, rail);
        transfers[rail].bytes = bytes;
    }
    return move->rails;
}

#endif
