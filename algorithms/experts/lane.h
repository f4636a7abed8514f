/* One lane's share of a routed call: where its memory lies, how it signals and waits, and how it
 * gives up.
 *
 * Reuse. A slot's batches go out and come back in strict turns, and every packet is answered, even
 * an empty one. A rank answers after its last read of the packet, and sends the next packet after
 * its last read of the answer. So each signal is also the credit for the other direction. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_LANE_H
#define TUTTI_ALGORITHMS_EXPERTS_LANE_H

#include "algorithms/experts/crew.h"
#include "algorithms/reports.h"

#define NO_FAULT UINT64_MAX

struct leg {
    struct team team;
    const struct routed_call *call;
    const struct routing *routing;
    const struct router_layout *layout;
    struct slate *slate;
    char *arena;
    uint64_t batch; /* counts from 1 */
    struct cargo cargo;
};

/* ---- Memory ---- */

PORTABLE uint64_t area_offset(const struct leg *leg, struct area area, uint32_t index)
{
    uint32_t row = leg->team.lane * leg->layout->slots + leg->call->slot;
    return area.offset + row * area.row_pitch + index * area.pitch;
}

PORTABLE char *own_area(const struct leg *leg, struct area area, uint32_t index)
{
    return leg->arena + area_offset(leg, area, index);
}

PORTABLE char *peer_area(const struct leg *leg, uint32_t place, struct area area, uint32_t index)
{
    return leg->routing->domain.arenas[place] + area_offset(leg, area, index);
}

PORTABLE char *depot_area(const struct leg *leg, struct area area, uint32_t index)
{
    return leg->routing->depot + area_offset(leg, area, index);
}

PORTABLE const struct contact *contact_of(const struct leg *leg, uint32_t rank)
{
    return (const struct contact *)(leg->arena + leg->layout->contacts) + rank;
}

PORTABLE bool is_near(const struct leg *leg, uint32_t rank)
{
    return contact_of(leg, rank)->place != NO_PLACE;
}

PORTABLE struct ledger *lane_ledger(const struct leg *leg)
{
    return (struct ledger *)own_area(leg, leg->layout->ledgers, 0);
}

/* The lane's tokens are those from its first up to the next lane's first. */
PORTABLE uint32_t first_token(const struct leg *leg, uint32_t lane)
{
    uint32_t tokens = leg->call->tokens, lanes = leg->layout->lanes;
    return smaller(lane * ((tokens + lanes - 1) / lanes), tokens);
}

PORTABLE uint32_t lane_tokens(const struct leg *leg)
{
    return first_token(leg, leg->team.lane + 1) - first_token(leg, leg->team.lane);
}

PORTABLE uint32_t row_stretches(const struct leg *leg)
{
    return divide_up(leg->layout->hidden_bytes, STRETCH_BYTES);
}

PORTABLE uint32_t stretch_bytes(const struct leg *leg, uint32_t at)
{
    return smaller(leg->layout->hidden_bytes - at, STRETCH_BYTES);
}

/* ---- Faults ---- */

/* The next team_sync fails, and leg_give_up tells of the least fault. */
PORTABLE void raise_fault(struct leg *leg, enum fault_kind kind, uint32_t detail, uint32_t token)
{
    member_keep_least(&leg->slate->fault, fault_make(kind, leg->routing->rank, detail, token));
    leg->team.aborted = true;
}

/* If a fault ended the communicator, the domain hears of that. Any other cause is the watch's to
 * spread. */
PORTABLE void pass_on_abort(struct leg *leg)
{
    uint64_t cause = member_peek(leg->routing->report);
    if (cause)
        member_keep_least(&leg->slate->fault, cause);
    raise_fault(leg, FAULT_ABORTED, 0, 0);
}

/* An alarm ends every wait of its rank, and makes its later calls do nothing: they would be out of
 * step with its peers. Alarms and reports speak of no data, so any of their writers may win. */
PORTABLE void leg_give_up(struct leg *leg)
{
    const struct domain *domain = &leg->routing->domain;
    uint64_t fault = leg->slate->fault;
    if (fault != NO_FAULT) {
        FOR_MEMBERS (place, domain->layout.ranks)
            if (place == domain->rank || fault_kind(fault) != FAULT_ABORTED)
                member_post(domain->arenas[place], fault);
    }
    if (team_member() != 0)
        return;
    if (fault == NO_FAULT)
        fault = member_peek(leg->arena);
    if (fault && fault_kind(fault) != FAULT_ABORTED)
        member_post(leg->routing->report, fault);
}

/* ---- Order ---- */

PORTABLE void report_rank(const struct routing *routing, uint32_t rank, uint32_t lasted_ms)
{
    const struct domain *domain = &routing->domain;
    const char *contacts = domain->arenas[domain->rank] + routing->layout.contacts;
    uint32_t place = ((const struct contact *)contacts)[rank].place;
    report_plain_wait(domain, place == NO_PLACE ? rank : place, place == NO_PLACE, lasted_ms);
}

enum ending { ENDING_CAME, ENDING_ALARM, ENDING_ABORT };

/* Waits for `sender`, or with a dock for those whose puts have not left it. It stands apart, so
 * that its state takes no registers from the rest. */
SELDOM enum ending wait_for_batch(const struct routing *routing, const void *word, uint64_t batch,
                                  uint32_t sender, struct dock *dock)
{
    struct team team = {&routing->domain, NULL, 0, 0, false};
    for (struct wait wait = wait_begin(); member_peek(word) < batch;) {
        if (member_peek(routing->domain.arenas[routing->domain.rank]))
            return ENDING_ALARM;
        if (!member_keep_waiting(&team, &wait))
            return ENDING_ABORT;
        NOT_UNROLLED
        for (uint32_t rank = 0; wait.report_is_due && rank < routing->layout.ranks; rank++)
            if (dock ? member_load(&dock_berth(dock, rank)->ordered) != 0 : rank == sender)
                report_rank(routing, rank, wait.reported_ms);
    }
    return ENDING_CAME;
}

PORTABLE void take_ending(struct leg *leg, enum ending ending)
{
    if (ending == ENDING_ABORT)
        pass_on_abort(leg);
    leg->team.aborted |= ending != ENDING_CAME;
}

PORTABLE void await_batch(struct leg *leg, const void *word, uint32_t sender)
{
    if (!leg->team.aborted)
        take_ending(leg, wait_for_batch(leg->routing, word, leg->batch, sender, NULL));
}

PORTABLE struct dock *lane_dock(const struct leg *leg, enum trip trip)
{
    struct docks docks = leg->routing->docks;
    return dock_at(docks, dock_number(docks, leg->team.lane, leg->call->slot, trip));
}

PORTABLE void order_put(const struct leg *leg, enum trip trip, uint32_t peer, uint64_t from,
                        uint64_t to, uint32_t bytes)
{
    struct berth *berth = dock_berth(lane_dock(leg, trip), peer);
    berth->from = from;
    berth->to = to;
    berth->bytes = bytes;
    berth->ordered = 1;
}

/* After a team_sync. The release covers the orders, their data, and the lane's last reads of what
 * the answer will overwrite. */
PORTABLE void post_orders(const struct leg *leg, enum trip trip)
{
    if (!leg->routing->docks.base || team_member() != team_members() - 1)
        return;
    member_release();
    member_post(&lane_dock(leg, trip)->posted, leg->batch);
}

PORTABLE void await_arrival(struct leg *leg, enum trip trip, uint32_t peer)
{
    await_batch(leg, &dock_berth(lane_dock(leg, trip), peer)->arrived, peer);
}

/* A trip ends only once its puts have left. Then their orders and data may be overwritten, and the
 * program may exit. */
PORTABLE void await_departure(struct leg *leg, enum trip trip)
{
    if (!leg->routing->docks.base || team_member() != team_members() - 1 || leg->team.aborted)
        return;
    struct dock *dock = lane_dock(leg, trip);
    take_ending(leg, wait_for_batch(leg->routing, &dock->retired, leg->batch, 0, dock));
}

/* ---- A launch ---- */

/* Gives the slot's stage. The launch must go no further if the next team_sync fails. */
PORTABLE enum stage leg_begin(struct leg *leg, const struct routed_call *call, uint32_t lane,
                              struct slate *slate)
{
    const struct routing *routing = &call->routing;
    struct team team = {&routing->domain, NULL, lane, lane, false};
    leg->team = team;
    leg->call = call;
    leg->routing = routing;
    leg->layout = &routing->layout;
    leg->slate = slate;
    leg->arena = routing->domain.arenas[routing->domain.rank];

    struct ledger ledger = *lane_ledger(leg);
    leg->batch = ledger.steps / STAGES + 1;
    leg->cargo = ledger.cargo;
    if (team_member() == 0) {
        slate->fault = NO_FAULT;
        leg->team.aborted = member_peek(leg->arena) != 0;
    }
    return (enum stage)(ledger.steps % STAGES);
}

/* The team must have synchronised since leg_begin. */
PORTABLE void leg_reach(const struct leg *leg, enum stage stage)
{
    if (team_member() == 0)
        lane_ledger(leg)->steps = (leg->batch - 1) * STAGES + stage;
}

/* Tells the porters that they need not wait for this launch any more. The release lets their last
 * look find all that it has posted or reported. */
PORTABLE void leg_end(struct leg *leg)
{
    struct docks docks = leg->routing->docks;
    if (!docks.base || !leg->routing->launch)
        return;
    team_sync(&leg->team);
    if (team_member() != 0)
        return;
    member_release();
    member_post(&dock_at(docks, dock_number(docks, leg->team.lane, 0, TRIP_OUT))->finished,
                leg->routing->launch);
}

#endif
