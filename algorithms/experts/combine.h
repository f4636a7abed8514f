/* Combine: rows go back the way that their tokens came, and are summed where ways meet.
 *
 * With `empty`, the same signals go and no rows, which frees a slot whose batch is not wanted. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_COMBINE_H
#define TUTTI_ALGORITHMS_EXPERTS_COMBINE_H

#include "algorithms/experts/packets.h"

PORTABLE size_t rows_bytes(const struct leg *leg, uint32_t rows)
{
    return (size_t)rows * leg->layout->hidden_bytes;
}

PORTABLE uint32_t signal_back_index(const struct leg *leg, uint32_t origin, uint32_t place)
{
    return origin * leg->layout->most_places + place;
}

/* ---- At the experts ---- */

/* Where the run of rows for a source's packet goes. */
PORTABLE char *run_for(const struct leg *leg, uint32_t source)
{
    const struct contact *contact = contact_of(leg, source);
    if (!is_near(leg, contact->from))
        return depot_area(leg, leg->layout->rows_out, contact->box);
    return peer_area(leg, contact_of(leg, contact->from)->place, leg->layout->returns,
                     contact->origin) +
           rows_bytes(leg, packet_header(packet_from(leg, source))->first_back);
}

PORTABLE const char *expert_row(const struct leg *leg, uint32_t source,
                                const struct choice_of_expert *first_twin)
{
    return leg->call->combine.rows + rows_bytes(leg, received_row(leg, source, first_twin));
}

PORTABLE void return_rows(const struct leg *leg)
{
    for (struct cursor at = {0, team_crew()}; cursor_seek(leg, &at, 1); at.item += team_crews()) {
        const struct choice_of_expert *choices =
            label_choices(packet_from(leg, at.source) + entry_offset(leg, at.item));
        char *run = run_for(leg, at.source);
        for (uint32_t k = 0; k < leg->layout->topk; k++)
            if (is_local_expert(leg, choices[k].expert) && choices[k].twin == k)
                crew_copy(run + rows_bytes(leg, choices[k].back),
                          expert_row(leg, at.source, &choices[k]), leg->layout->hidden_bytes);
    }
}

PORTABLE struct term expert_term(const struct leg *leg, uint32_t source,
                                 const struct choice_of_expert *choices, uint32_t k)
{
    struct term term = {NULL, 1};
    bool unweighted = leg->call->combine.unweighted;
    if (k >= leg->layout->topk || !is_local_expert(leg, choices[k].expert) ||
        (unweighted && choices[k].twin != k))
        return term;
    term.row = expert_row(leg, source, &choices[choices[k].twin]);
    term.weight = unweighted ? 1 : choices[k].weight;
    return term;
}

PORTABLE void return_sums(const struct leg *leg)
{
    uint32_t stretches = row_stretches(leg);
    struct term *terms = leg->slate->terms[team_crew()];
    for (struct cursor at = {0, team_crew()}; cursor_seek(leg, &at, stretches);
         at.item += team_crews()) {
        uint32_t entry = at.item / stretches, start = at.item % stretches * STRETCH_BYTES;
        const struct choice_of_expert *choices =
            label_choices(packet_from(leg, at.source) + entry_offset(leg, entry));
        uint32_t count = 0;
        for (uint32_t k = 0; k < leg->layout->topk; k += crew_members())
            count =
                crew_append(terms, count, expert_term(leg, at.source, choices, k + crew_member()));
        crew_sum(run_for(leg, at.source) + rows_bytes(leg, entry), terms, count, start,
                 stretch_bytes(leg, start));
    }
}

/* For a packet that came through the network. */
PORTABLE void order_run(const struct leg *leg, uint32_t source, bool empty)
{
    const struct router_layout *layout = leg->layout;
    uint32_t box = contact_of(leg, source)->box;
    const struct packet_header *header = packet_header(depot_area(leg, layout->packets_in, box));
    order_put(leg, TRIP_BACK, source, area_offset(leg, layout->rows_out, box),
              area_offset(leg, layout->rows_in, 0) + rows_bytes(leg, header->first_back),
              empty ? 0 : rows_bytes(leg, header->rows_back));
}

/* The release pairs with the acquire in await_runs. */
PORTABLE void signal_runs(const struct leg *leg)
{
    if (team_crew() != 0)
        return;
    member_release();
    FOR_CREW_MEMBERS (source, leg->layout->ranks) {
        const struct contact *contact = contact_of(leg, source);
        if (is_near(leg, contact->from))
            member_post(
                peer_area(leg, contact_of(leg, contact->from)->place, leg->layout->signals_back,
                          signal_back_index(leg, contact->origin, leg->routing->domain.rank)),
                leg->batch);
    }
}

PORTABLE bool combine_send(struct leg *leg, bool empty)
{
    FOR_MEMBERS (source, leg->layout->ranks) {
        uint32_t entries = empty ? 0 : packet_header(packet_from(leg, source))->entries;
        leg->slate->entries[source] = entries;
        if (entries > 0 && !leg->call->combine.rows)
            raise_fault(leg, FAULT_OTHER_BATCH, leg->call->slot, 0);
        if (!is_near(leg, contact_of(leg, source)->from))
            order_run(leg, source, empty);
    }
    if (!team_sync(&leg->team))
        return false;
    if (!empty && leg->layout->relays)
        return_sums(leg);
    else if (!empty)
        return_rows(leg);
    team_sync(&leg->team);
    signal_runs(leg);
    if (!leg->layout->relays)
        post_orders(leg, TRIP_BACK);
    return true;
}

/* ---- Where the tokens were dealt out ---- */

PORTABLE void await_runs(struct leg *leg, struct origin origin)
{
    FOR_MEMBERS (rank, leg->layout->ranks) {
        if (is_near(leg, rank))
            await_batch(
                leg,
                own_area(leg, leg->layout->signals_back,
                         signal_back_index(leg, origin.index, contact_of(leg, rank)->place)),
                rank);
        else if (trades_with(leg, origin, rank))
            await_arrival(leg, TRIP_BACK, rank);
    }
}

PORTABLE struct term returned_term(const struct leg *leg, struct origin origin, uint32_t token,
                                   uint32_t k)
{
    const struct router_layout *layout = leg->layout;
    const struct combination *combine = &leg->call->combine;
    const struct choice_of_expert *choices = label_choices(origin_label(leg, origin, token));
    struct term term = {NULL, 1};
    if (k >= layout->topk || choices[k].expert == NO_EXPERT)
        return term;
    bool weighs = !layout->relays && !combine->unweighted;
    uint32_t bearer = layout->relays ? choices[k].leader : choices[k].twin;
    if (!weighs && bearer != k)
        return term;

    uint32_t rank = next_rank(leg, &choices[k]);
    term.row = (is_near(leg, rank) ? own_area(leg, layout->returns, origin.index)
                                   : depot_area(leg, layout->rows_in, 0)) +
               rows_bytes(leg, origin.firsts[rank] + choices[bearer].back);
    size_t id = (size_t)(first_token(leg, leg->team.lane) + token) * layout->topk + k;
    if (weighs)
        term.weight = combine->weights ? combine->weights[id] : choices[k].weight;
    return term;
}

PORTABLE bool sum_runs(struct leg *leg, struct origin origin, char *sums, bool empty)
{
    uint32_t stretches = row_stretches(leg);
    struct term *terms = leg->slate->terms[team_crew()];
    await_runs(leg, origin);
    if (!team_sync(&leg->team))
        return false;
    FOR_CREWS (item, empty ? 0 : origin.tokens * stretches) {
        uint32_t token = item / stretches, start = item % stretches * STRETCH_BYTES, count = 0;
        for (uint32_t k = 0; k < leg->layout->topk; k += crew_members())
            count = crew_append(terms, count, returned_term(leg, origin, token, k + crew_member()));
        crew_sum(sums + rows_bytes(leg, token), terms, count, start, stretch_bytes(leg, start));
    }
    return true;
}

/* A relay answers all of its sources before it waits for another relay. */
PORTABLE bool relay_sums(struct leg *leg, bool empty)
{
    for (uint32_t source = 0; source < leg->layout->ranks; source++) {
        const struct contact *contact = contact_of(leg, source);
        if (!contact->relayed)
            continue;
        if (!sum_runs(leg, origin_of(leg, source),
                      depot_area(leg, leg->layout->rows_out, contact->box), empty))
            return false;
        if (team_member() == 0)
            order_run(leg, source, empty);
    }
    team_sync(&leg->team);
    post_orders(leg, TRIP_BACK);
    return true;
}

PORTABLE bool combine_receive(struct leg *leg, bool empty)
{
    if (leg->layout->relays && leg->routing->docks.base && !relay_sums(leg, empty))
        return false;
    char *output =
        empty ? NULL
              : leg->call->combine.output + rows_bytes(leg, first_token(leg, leg->team.lane));
    if (!sum_runs(leg, origin_of(leg, leg->routing->rank), output, empty))
        return false;
    await_departure(leg, TRIP_BACK);
    return team_sync(&leg->team);
}

PORTABLE bool combine_halves(struct leg *leg, enum stage stage)
{
    const struct routed_call *call = leg->call;
    if (team_member() == 0 && !leg->team.aborted) {
        if (stage != (call->halves & HALF_SEND ? STAGE_DISPATCHED : STAGE_COMBINE_SENT))
            raise_fault(leg, FAULT_OUT_OF_TURN, call->slot, 0);
        else if (lane_ledger(leg)->tokens != call->tokens)
            raise_fault(leg, FAULT_OTHER_BATCH, call->slot, 0);
    }
    if (!team_sync(&leg->team) || (call->halves & HALF_SEND && !combine_send(leg, false)) ||
        (call->halves & HALF_RECEIVE && !combine_receive(leg, false)))
        return false;
    leg_reach(leg, call->halves & HALF_RECEIVE ? STAGES : STAGE_COMBINE_SENT);
    return true;
}

PORTABLE void run_combine(const struct routed_call *call, uint32_t lane, struct slate *slate)
{
    struct leg leg;
    enum stage stage = leg_begin(&leg, call, lane, slate);
    if (!combine_halves(&leg, stage))
        leg_give_up(&leg);
    leg_end(&leg);
}

#endif
