/* Collectives between domains: domain, rail, domain, as one pipeline. A rail's server gets its
 * terms through its arena, folds them with what the network brought, and passes the result to the
 * network or through the arenas to the outputs.
 *
 * The arenas follow the bulk protocol of pipeline.h, with its argument for reuse. The team works as
 * in exchange.h: while the others do a round, the stewards post the one before and prepare the one
 * after. They wait only when the others are idle, and so with nothing left unposted.
 *
 * Stamps reach only the domain, and only lane 0. So each message has for its envelope the launch's
 * digest and the number of the lane's work. A lane also shows that to its domain as it begins, and
 * reads no step until all have shown the same. So no rank takes in data of a different call. One
 * that shows the next number has ended this work, and found the two equal itself. */
#ifndef TUTTI_ALGORITHMS_ACROSS_H
#define TUTTI_ALGORITHMS_ACROSS_H

#include "algorithms/rounds.h"
#include "algorithms/tickets.h"

/* So many rounds or moves, and the tickets that they take. */
struct mark {
    uint64_t number;
    uint64_t receives, sends;
};

/* Every steward has its own copy, and all copies are equal. */
struct helm {
    uint64_t items, moves;
    uint64_t first_step, envelope;
    uint64_t writing_rounds; /* `lag` more follow that only read */
    uint64_t posted;
    struct mark asked;    /* in moves */
    struct mark prepared; /* in rounds, as is the next */
    struct mark ended;
    bool has_sent;
};

PORTABLE struct helm helm_start(const struct team *team)
{
    const struct rail_route *route = team_route(team);
    struct mark start = {0, *port_count(team, PORT_RECEIVES), *port_count(team, PORT_SENDS)};
    uint64_t items = lane_items(team), moves = items * route->steps;
    struct helm helm = {
        items,
        moves,
        *lane_counter(team, BULK_COUNTER),
        envelope_of_collective(*lane_counter(team, RAIL_COUNTER) + 1, team->domain->digest),
        moves + (is_packed(route->collective) ? 0 : route->lag),
        0,
        start,
        start,
        start,
        false};
    return helm;
}

PORTABLE void post_ended_round(struct team *team, struct helm *helm)
{
    if (helm->posted == helm->ended.number)
        return;
    if (helm->posted < helm->writing_rounds)
        team_signal(team, helm->first_step + helm->posted);
    else
        member_release();
    helm->posted++;
    if (team_steward() > 0)
        return;
    tickets_done(team, PORT_RECEIVES, helm->ended.receives);
    tickets_done(team, PORT_SENDS, helm->ended.sends);
}

PORTABLE void ask_ahead(const struct team *team, struct helm *helm)
{
    struct mark *asked = &helm->asked;
    for (; asked->number < smaller(helm->moves, helm->prepared.number + RAIL_LOOKAHEAD);
         asked->number++) {
        struct move move = lane_move(team, helm->items, asked->number);
        struct fan from = move.step.from, to = move.step.to;
        uint32_t rail = own_rail(team, &move), bytes = rail_bytes(team, &move, rail);
        if (bytes == 0)
            continue;
        if (asked->receives + from.count > helm->ended.receives + PORT_DEPTH ||
            asked->sends + to.count > helm->ended.sends + PORT_DEPTH)
            return;
        FOR_OWN_INDICES (i, from.count + to.count) {
            bool sends = i >= from.count;
            uint32_t index = sends ? i - from.count : i;
            ticket_ask(team, sends ? PORT_SENDS : PORT_RECEIVES,
                       (sends ? asked->sends : asked->receives) + index, sends,
                       rail_peer(team, &move, rail, sends ? to : from, index),
                       message_bytes(team, &move, bytes));
        }
        asked->receives += from.count;
        asked->sends += to.count;
        helm->has_sent |= to.count > 0;
    }
}

PORTABLE char *lent_buffer(const struct team *team, const struct helm *helm, uint32_t port,
                           uint64_t ticket)
{
    char *buffer = ticket_buffer(team, port, ticket);
    bool is_odd = buffer && port == PORT_RECEIVES && *buffer_envelope(buffer) != helm->envelope;
    return is_odd ? NULL : buffer;
}

PORTABLE void show_envelope(const struct team *team, const struct helm *helm)
{
    NOT_UNROLLED
    FOR_OWN_INDICES (i, team->domain->layout.ranks - 1)
        member_store(tally_at(team, rank_after(team, i + 1), team->domain->rank, TALLY_ENVELOPE),
                     helm->envelope);
}

PORTABLE bool has_shown_envelope(const struct team *team, const struct helm *helm, uint32_t place)
{
    uint64_t shown = member_load(tally_at(team, team->domain->rank, place, TALLY_ENVELOPE));
    return shown == helm->envelope ||
           shown == envelope_of_collective(stamp_number(helm->envelope) + 1, stamp_digest(shown));
}

/* Whether the next round may read the step of the rank at `place`. */
PORTABLE bool has_signalled(const struct team *team, const struct helm *helm, uint32_t place)
{
    uint64_t number = helm->prepared.number, lag = team_route(team)->lag;
    if (number < lag)
        return true;
    return member_peek(tally_at(team, team->domain->rank, place, TALLY_SIGNAL)) >
               helm->first_step + number - lag &&
           (number > lag || has_shown_envelope(team, helm, place));
}

/* Whether the domain is ready for the next round, and the proxy has lent it so many buffers. */
PORTABLE bool round_can_start(const struct team *team, const struct helm *helm, uint32_t receives,
                              uint32_t sends, struct round *round)
{
    const struct mark *next = &helm->prepared;
    bool lacking = false;
    FOR_OWN_INDICES (i, receives + sends) {
        uint32_t port = i < receives ? PORT_RECEIVES : PORT_SENDS;
        uint32_t index = i < receives ? i : i - receives;
        char *buffer =
            lent_buffer(team, helm, port, (i < receives ? next->receives : next->sends) + index);
        round->buffers[port][index] = buffer;
        lacking |= !buffer;
    }
    NOT_UNROLLED
    FOR_OWN_INDICES (i, team->domain->layout.ranks - 1)
        lacking |= !has_signalled(team, helm, rank_after(team, i + 1));
    return !stewards_any(lacking);
}

/* A port is answered in order, so only its first lacking ticket shows whom it waits for. */
PORTABLE void report_port(const struct team *team, const struct helm *helm, uint32_t port,
                          uint32_t count, uint32_t lasted_ms)
{
    uint64_t ticket = port == PORT_SENDS ? helm->prepared.sends : helm->prepared.receives;
    uint64_t end = ticket + count;
    NOT_UNROLLED
    while (ticket < end && lent_buffer(team, helm, port, ticket))
        ticket++;
    if (ticket == end)
        return;
    char *buffer = port == PORT_SENDS ? NULL : ticket_buffer(team, port, ticket);
    uint64_t found = buffer ? *buffer_envelope(buffer) : helm->envelope;
    if (found != helm->envelope)
        report_envelopes(team->domain, ticket_peer(team->domain, team->lane, port, ticket), true,
                         found, helm->envelope);
    report_ticket(team->domain, team->lane, port, ticket, lasted_ms);
}

PORTABLE void report_round(const struct team *team, const struct helm *helm, uint32_t receives,
                           uint32_t sends, uint32_t lasted_ms)
{
    NOT_UNROLLED
    FOR_OWN_INDICES (port, COLLECTIVE_PORTS)
        report_port(team, helm, port, port == PORT_SENDS ? sends : receives, lasted_ms);
    NOT_UNROLLED
    FOR_OWN_INDICES (i, team->domain->layout.ranks - 1)
        if (!has_signalled(team, helm, rank_after(team, i + 1)))
            report_wait(team->domain, team->lane, rank_after(team, i + 1), false, lasted_ms);
}

PORTABLE void list_round(const struct team *team, const struct helm *helm,
                         const struct move *middle, struct round *round)
{
    const struct rail_route *route = team_route(team);
    uint64_t number = helm->prepared.number, now = helm->first_step + number;
    uint64_t then = now - route->lag, last = number - 2 * route->lag; /* these wrap at first */
    uint32_t rail = own_rail(team, middle), inputs = 0, outputs = 0;
    if (team_steward() == 0)
        round->fold.bytes = 0;
    if (number < helm->moves) {
        struct move move = lane_move(team, helm->items, number);
        inputs = list_inputs(team, &move, inputs_inbox(team, now), round->inputs);
    }
    if (rail_bytes(team, middle, rail) > 0 && is_packed(route->collective))
        outputs = list_packing(team, middle, rail, inputs_inbox(team, then), round);
    else if (rail_bytes(team, middle, rail) > 0)
        list_fold(team, middle, rail, inputs_inbox(team, then), results_inbox(team, now), round);
    if (last < helm->moves && !is_packed(route->collective)) {
        struct move move = lane_move(team, helm->items, last);
        outputs = list_outputs(team, &move, results_inbox(team, then), round->outputs);
    }
    if (team_steward() > 0)
        return;
    round->input_count = inputs;
    round->output_count = outputs;
}

/* Returns whether the round is ready for the others. */
PORTABLE bool prepare_round(struct team *team, struct helm *helm, bool may_wait,
                            struct round *round)
{
    uint64_t number = helm->prepared.number - team_route(team)->lag; /* wraps at first */
    struct move middle = {idle_step(0), 0, 0, 0, 0};
    if (number < helm->moves)
        middle = lane_move(team, helm->items, number);
    bool serves = rail_bytes(team, &middle, own_rail(team, &middle)) > 0;
    uint32_t receives = serves ? middle.step.from.count : 0;
    uint32_t sends = serves ? middle.step.to.count : 0;

    for (struct wait wait = wait_begin(); !round_can_start(team, helm, receives, sends, round);) {
        if (!may_wait || !stewards_keep_waiting(team, &wait))
            return false;
        if (wait.report_is_due)
            report_round(team, helm, receives, sends, wait.reported_ms);
    }
    /* Each has written down some of the buffers, and may need any. */
    stewards_sync();
    NOT_UNROLLED
    FOR_OWN_INDICES (i, sends)
        *buffer_envelope(round->buffers[PORT_SENDS][i]) = helm->envelope;
    list_round(team, helm, &middle, round);
    helm->prepared.number++;
    helm->prepared.receives += receives;
    helm->prepared.sends += sends;
    return true;
}

PORTABLE void helm_finish(struct team *team, const struct helm *helm)
{
    struct wait wait = wait_begin();
    while (helm->has_sent && stewards_any(!tickets_retired(team, PORT_SENDS, helm->ended.sends)) &&
           stewards_keep_waiting(team, &wait))
        if (wait.report_is_due)
            report_unretired(team, PORT_SENDS, helm->ended.sends, wait.reported_ms);
    if (team_steward() > 0)
        return;
    *lane_counter(team, BULK_COUNTER) = helm->first_step + helm->writing_rounds;
    *lane_counter(team, RAIL_COUNTER) = stamp_number(helm->envelope);
}

PORTABLE void steer(struct team *team, struct helm *helm, struct round *next)
{
    struct mark running = helm->prepared;
    bool idle = running.number == helm->ended.number;
    bool all_prepared = running.number == helm->writing_rounds + team_route(team)->lag;
    post_ended_round(team, helm);
    ask_ahead(team, helm);
    bool ready = !all_prepared && prepare_round(team, helm, idle, next);
    if (all_prepared && idle)
        helm_finish(team, helm);
    if (team_steward() == 0) {
        next->ready = ready;
        next->finished = all_prepared && idle;
    }
    helm->ended = running;
}

/* The stage that feeds the network goes first. */
PORTABLE void do_round(struct team *team, const struct round *round)
{
    uint32_t widening = team_route(team)->widening;
    if (!round->ready)
        return;
    if (round->fold.bytes > 0)
        team_fold(team, &round->fold);
    team_transfer_inputs(team, round->inputs, round->input_count, widening);
    team_transfer_outputs(team, round->outputs, round->output_count, widening);
}

PORTABLE void run_rounds(struct team *team, struct helm *helm)
{
    struct round *rounds = team_rounds();
    for (uint32_t now = 0, first = true;; now = !now, first = false) {
        if (!first)
            do_round(team, &rounds[now]);
        if (helm)
            steer(team, helm, &rounds[!now]);
        /* Hands the round to the stewards' next release, and what they acquired to the others. */
        if (!team_sync(team)) {
            lane_abandon(team);
            return;
        }
        if (rounds[!now].finished)
            return;
    }
}

/* The stewards have a loop of their own, so that their state takes no registers from the others. */
PORTABLE void collective_across(struct team *team)
{
    if (*lane_counter(team, BULK_COUNTER) == STEP_ABORTED)
        return;
    if (!team_is_steward()) {
        run_rounds(team, NULL);
        return;
    }
    struct helm helm = helm_start(team);
    show_envelope(team, &helm);
    open_ports(team, COLLECTIVE_PORTS);
    run_rounds(team, &helm);
}

#endif
