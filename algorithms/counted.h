/* An all-to-all whose counts are in memory. The launch before it has sent each count to its
 * receiver's ledger, so both ends of a message can work out its length, and cut it alike. Each lane
 * does so by itself, writes the messages on its agenda, and runs them as an ordinary exchange.
 *
 * Faults. Every lane first checks that the rank's counts fit its buffers, and moves nothing if they
 * do not. So no buffer's safety rests on another rank. One lane, the judge, also trades verdicts
 * with all ranks before it moves its data. It is the last, which has data only in long messages.
 * On any fault every judge raises its rank's alarm, which ends the waits of the other lanes. It has
 * sent all its own verdicts by then, so none is lost.
 *
 * Reuse. Only this rank touches its ledger. The ends of launches order the counts in it, and only
 * the judge touches the verdicts. The agenda is rewritten after the team_sync that ends an
 * exchange, and read after the next. */
#ifndef TUTTI_ALGORITHMS_COUNTED_H
#define TUTTI_ALGORITHMS_COUNTED_H

#include "algorithms/exchange.h"

/* The distances that one exchange has queues for. All ranks take them in the same order. */
enum { WINDOW_DISTANCES = MAX_QUEUES / 2 };

struct agenda {
    struct work work;
    struct message messages[MAX_QUEUES];
    bool refused;
};

/* Memory that all members see. */
PORTABLE struct agenda *team_agenda(void);

/* Makes every wait of this rank give up. */
PORTABLE void steward_abort(const struct domain *domain);

PORTABLE const struct planned_counts *planned_counts_of(const struct work *work)
{
    return (const struct planned_counts *)(work + 1);
}

/* ---- Verdicts ---- */

/* As unsigned, a negative count fits nowhere. */
PORTABLE void audit(const struct planned_counts *plan, const int64_t *counts, uint64_t capacity,
                    uint64_t fault, struct verdict *verdict)
{
    uint64_t used = 0;
    for (uint32_t peer = 0; peer < plan->ranks; used += counts[peer++]) {
        if ((uint64_t)counts[peer] > capacity - used) {
            struct verdict found = {fault, counts[peer], used, capacity, plan->rank, peer, 0};
            *verdict = found;
            return;
        }
    }
}

PORTABLE struct verdict own_verdict(const struct planned_counts *plan)
{
    struct verdict verdict = {COUNTS_FIT, 0, 0, 0, 0, 0, 0};
    audit(plan, plan->heard, plan->counted.recv_rows, COUNTS_OVERFILL, &verdict);
    audit(plan, plan->counted.send_counts, plan->counted.send_rows, COUNTS_OVERDRAW, &verdict);
    return verdict;
}

/* The same on all ranks. */
PORTABLE struct verdict worst_verdict(const struct planned_counts *plan)
{
    const struct verdict *worst = plan->verdicts;
    for (uint32_t rank = 1; rank < plan->ranks; rank++)
        if (plan->verdicts[rank].fault > worst->fault)
            worst = &plan->verdicts[rank];
    return *worst;
}

PORTABLE void raise_alarm(const struct domain *domain, struct verdict verdict)
{
    struct verdict *kept = &((struct alarm *)domain->abort)->verdict;
    if (member_peek((char *)&kept->fault) != COUNTS_FIT)
        return;
    kept->rows = verdict.rows;
    kept->rows_before = verdict.rows_before;
    kept->capacity = verdict.capacity;
    kept->rank = verdict.rank;
    kept->peer = verdict.peer;
    member_release();
    member_post((char *)&kept->fault, verdict.fault);
    steward_abort(domain);
}

/* For one steward, before the lane's data. Returns whether that may move. */
PORTABLE bool counts_are_accepted(const struct team *team, const struct planned_counts *plan,
                                  bool judges)
{
    struct verdict verdict = judges && plan->ranks > 1 ? worst_verdict(plan) : own_verdict(plan);
    if (judges && verdict.fault != COUNTS_FIT)
        raise_alarm(team->domain, verdict);
    else if (judges)
        for (uint32_t rank = 0; rank < plan->ranks; rank++)
            plan->counted.recv_counts[rank] = plan->heard[rank];
    return verdict.fault == COUNTS_FIT;
}

/* ---- Messages. Queue 0 is local, 2d - 1 sends to the rank d ahead, and 2d receives. ---- */

PORTABLE uint32_t peer_of_queue(const struct planned_counts *plan, uint32_t queue)
{
    uint32_t distance = (queue + 1) / 2;
    return (plan->rank + (queue % 2 ? distance : plan->ranks - distance)) % plan->ranks;
}

PORTABLE void address_message(const struct team *team, const struct planned_counts *plan,
                              uint32_t queue, struct message *message)
{
    uint32_t peer = peer_of_queue(plan, queue), own = team->domain->rank;
    uint32_t size = team->domain->layout.ranks, place = 0;
    while (place < size && plan->members[place] != peer)
        place++;
    message->next = 0;
    message->direction = queue == 0  ? DIRECTION_LOCAL
                         : queue % 2 ? DIRECTION_SEND
                                     : DIRECTION_RECEIVE;
    message->remote = place == size;
    message->distance =
        message->remote ? (queue + 1) / 2 : (size + (queue % 2 ? place - own : own - place)) % size;
}

/* A message that has nothing before the judge's share, and the verdict there. */
PORTABLE void carry_verdict(const struct team *team, const struct planned_counts *plan,
                            uint32_t peer, struct message *message)
{
    message->share = sizeof(struct verdict);
    uint64_t start = share_start(team, message, message->remote);
    message->from = (const char *)&plan->verdicts[plan->rank] - start;
    message->to = (char *)&plan->verdicts[peer] - start;
    message->bytes = peer == plan->rank ? 0 : start + sizeof(struct verdict);
}

PORTABLE void carry_rows(const struct team *team, const struct planned_counts *plan, uint32_t peer,
                         struct message *message)
{
    const struct counted *counted = &plan->counted;
    uint64_t sent_before = 0, heard_before = 0;
    for (uint32_t rank = 0; rank < peer; rank++) {
        sent_before += counted->send_counts[rank];
        heard_before += plan->heard[rank];
    }
    const int64_t *counts =
        message->direction == DIRECTION_SEND ? counted->send_counts : plan->heard;
    message->from = counted->send + sent_before * counted->row_bytes;
    message->to = counted->recv + heard_before * counted->row_bytes;
    message->bytes = counts[peer] * counted->row_bytes;
    message->share =
        round_up(larger(divide_up(message->bytes, team->domain->layout.lanes), plan->least_share),
                 CACHE_LINE_BYTES);
}

PORTABLE void write_agenda(const struct team *team, const struct planned_counts *plan,
                           uint32_t window, bool verdicts, struct agenda *agenda)
{
    uint32_t first = window ? 1 + 2 * WINDOW_DISTANCES * window : 0;
    uint32_t end = smaller(1 + 2 * WINDOW_DISTANCES * (window + 1), 2 * plan->ranks - 1);
    if (team_steward() == 0)
        agenda->work.queues = end - first;
    for (uint32_t queue = first + team_steward(); queue < end; queue += team_stewards()) {
        struct message *message = &agenda->messages[queue - first];
        address_message(team, plan, queue, message);
        if (verdicts)
            carry_verdict(team, plan, peer_of_queue(plan, queue), message);
        else
            carry_rows(team, plan, peer_of_queue(plan, queue), message);
    }
}

/* Every window of verdicts, for the judge, and then every window of rows. One loop runs both, so
 * that the kernel has the exchange's code once. */
PORTABLE bool run_agendas(struct team *team, const struct planned_counts *plan, bool judges)
{
    struct agenda *agenda = team_agenda();
    uint32_t windows = larger(divide_up(plan->ranks - 1, WINDOW_DISTANCES), 1);
    team->work = &agenda->work;
    for (uint32_t turn = judges && plan->ranks > 1 ? 0 : windows; turn < 2 * windows; turn++) {
        bool verdicts = turn < windows;
        if (team_is_steward() && team_steward() == 0) {
            if (turn == 0)
                plan->verdicts[plan->rank] = own_verdict(plan);
            agenda->refused = turn == windows && !counts_are_accepted(team, plan, judges);
        }
        if (team_is_steward())
            write_agenda(team, plan, verdicts ? turn : turn - windows, verdicts, agenda);
        if (!team_sync(team) || agenda->refused ||
            !exchange_rounds(team, team->domain->uplink.desks != NULL))
            return false;
    }
    return true;
}

/* A rank that is alone has no arena, and only a local queue. */
PORTABLE void exchange_counted(struct team *team)
{
    const struct planned_counts *plan = planned_counts_of(team->work);
    bool judges = team->place == team->work->lanes - 1, alone = plan->ranks == 1;
    if (judges && team_is_steward() && team_steward() == 0)
        for (uint32_t rank = 0; rank < plan->ranks; rank++)
            plan->counted.recv_counts[rank] = 0;
    if (!alone && *lane_counter(team, BULK_COUNTER) == STEP_ABORTED)
        return;
    if (!run_agendas(team, plan, judges) && !alone)
        lane_abandon(team);
}

#endif
