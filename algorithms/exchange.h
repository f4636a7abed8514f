/* Sends and receives. In each lane, each ordered pair of ranks has a ring of bytes in the
 * receiver's arena, and two counts that only grow: what the sender has filled, and what the
 * receiver has freed. A message takes whole cache lines of the ring, and an empty one takes one.
 * In the lane where it begins, one more goes before it with its envelope. If that shows another
 * length, the receiver takes nothing from the queue, and reports both lengths while it waits.
 *
 * The team works in rounds. While the others copy the transfers of round r, the stewards post those
 * of round r - 1 and choose those of round r + 1. They wait only when round r is empty, so with
 * nothing left unposted, and then for any queue at all: no queue ever holds up another.
 *
 * Reuse. Both counts are posted with a release after the copy that they speak of, and acquired
 * before the copy that they permit.
 *
 * A queue whose peer is in another domain has a port in place of a ring, and counts tickets in
 * place of bytes. `across` is a constant, so that one domain's kernel has no code for those. */
#ifndef TUTTI_ALGORITHMS_EXCHANGE_H
#define TUTTI_ALGORITHMS_EXCHANGE_H

#include "algorithms/lane.h"
#include "algorithms/tickets.h"

#define FOR_OWN_QUEUES(team, q) \
    for (uint32_t q = team_steward(); (q) < (team)->work->queues; (q) += team_stewards())

PORTABLE uint32_t message_peer(const struct team *team, const struct message *message)
{
    bool sent = message->direction == DIRECTION_SEND;
    return rank_after(team,
                      sent ? message->distance : team->domain->layout.ranks - message->distance);
}

/* Only this lane's steward touches it. */
PORTABLE uint64_t *kept_position(const struct team *team, const struct message *message)
{
    enum tally tally = message->direction == DIRECTION_SEND ? TALLY_SENT : TALLY_RECEIVED;
    return (uint64_t *)tally_at(team, team->domain->rank, message_peer(team, message), tally);
}

PORTABLE const struct message *message_after(const struct team *team, const struct message *message)
{
    return message->next ? work_messages(team->work) + message->next : NULL;
}

/* Where this lane's share begins. Remote messages start at different lanes, so that many small ones
 * do not wait for one lane's buffers. */
PORTABLE uint64_t share_start(const struct team *team, const struct message *message, bool remote)
{
    uint32_t lanes = team->domain->layout.lanes;
    return (remote ? (team->place + lanes - message->distance % lanes) % lanes : team->place) *
           message->share;
}

/* Skips the messages that end before this lane's share. */
PORTABLE struct bookmark first_with_share(const struct team *team, const struct message *message,
                                          bool remote)
{
    while (message && share_start(team, message, remote) >= larger(message->bytes, 1))
        message = message_after(team, message);
    struct bookmark bookmark = {0, message};
    return bookmark;
}

/* Moves on by at most `most` bytes. Gives the stretch as if both ends of the message were here. */
PORTABLE struct transfer bookmark_advance(const struct team *team, struct bookmark *bookmark,
                                          uint32_t most, bool remote)
{
    const struct message *message = bookmark->message;
    uint64_t start = share_start(team, message, remote), at = start + bookmark->done;
    uint64_t left = smaller(message->bytes, start + message->share) - at;
    struct transfer stretch = {message->to + at, message->from + at, 0,
                               (uint32_t)smaller(left, most)};
    bookmark->done += stretch.bytes;
    if (stretch.bytes == left)
        *bookmark = first_with_share(team, message_after(team, message), remote);
    return stretch;
}

/* The ring's bytes that the peer lets this rank use now. */
PORTABLE uint32_t queue_credit(const struct team *team, const struct queue *queue)
{
    const struct message *message = queue->next.message;
    uint32_t ring = layout_ring_bytes(&team->domain->layout);
    if (message->direction == DIRECTION_LOCAL)
        return ring;
    bool sent = message->direction == DIRECTION_SEND;
    uint64_t posted = steward_peek(tally_at(team, team->domain->rank, message_peer(team, message),
                                            sent ? TALLY_FREED : TALLY_FILLED));
    return posted + (sent ? ring : 0) - queue->position;
}

/* Writes or checks the envelope of the queue's next message. */
PORTABLE bool pass_envelope(struct queue *queue, uint64_t *envelope)
{
    const struct message *message = queue->next.message;
    uint64_t own = envelope_of_length(message->bytes);
    if (message->direction == DIRECTION_SEND)
        *envelope = own;
    else if (*envelope != own)
        queue->odd_envelope = *envelope;
    return !queue->odd_envelope;
}

PORTABLE bool is_at_start(const struct team *team, const struct queue *queue, bool remote)
{
    return queue->next.done == 0 && share_start(team, queue->next.message, remote) == 0;
}

/* Asks for as much of the message as can move, up to half a ring so that both ends stay busy. */
PORTABLE bool queue_advance(const struct team *team, struct queue *queue, struct transfer *transfer)
{
    const struct layout *layout = &team->domain->layout;
    const struct message *message = queue->next.message;
    uint32_t credit = queue_credit(team, queue);
    uint32_t ring = layout_ring_bytes(layout), in_ring = queue->position % ring;
    bool sends = message->direction == DIRECTION_SEND,
         is_local = message->direction == DIRECTION_LOCAL;
    uint32_t envelope = !is_local && is_at_start(team, queue, false) ? CACHE_LINE_BYTES : 0;
    if (credit <= envelope)
        return false;
    char *start = team->domain->arenas[sends ? message_peer(team, message) : team->domain->rank] +
                  layout_ring(layout, team->lane, message->distance);
    if (envelope) {
        if (!pass_envelope(queue, (uint64_t *)(start + in_ring)))
            return false;
        queue->position += envelope;
        credit -= envelope;
        in_ring = in_ring + envelope < ring ? in_ring + envelope : 0;
    }
    struct transfer stretch = bookmark_advance(
        team, &queue->next, smaller(credit, smaller(ring / 2, ring - in_ring)), false);

    if (sends)
        stretch.to = start + in_ring;
    else if (!is_local)
        stretch.from = start + in_ring;
    stretch.position = queue->position += round_up(larger(stretch.bytes, 1), CACHE_LINE_BYTES);
    *transfer = stretch;
    return true;
}

PORTABLE uint32_t remote_peer(const struct team *team, const struct message *message)
{
    const struct uplink *uplink = &team->domain->uplink;
    bool sends = message->direction == DIRECTION_SEND;
    return (uplink->rank + (sends ? message->distance : uplink->ranks - message->distance)) %
           uplink->ranks;
}

PORTABLE bool remote_queue_advance(const struct team *team, struct queue *queue, uint32_t port,
                                   struct transfer *transfer)
{
    const struct uplink *uplink = &team->domain->uplink;
    const struct message *message = queue->next.message;
    bool sends = message->direction == DIRECTION_SEND;
    while (queue->unasked.message && queue->asked < *port_count(team, port) + PORT_DEPTH)
        ticket_ask(team, port, queue->asked++, sends, remote_peer(team, message),
                   bookmark_advance(team, &queue->unasked, uplink->slot_bytes, true).bytes);

    char *buffer = ticket_buffer(team, port, queue->position);
    if (!buffer ||
        (is_at_start(team, queue, true) && !pass_envelope(queue, buffer_envelope(buffer))))
        return false;
    struct transfer stretch = bookmark_advance(team, &queue->next, uplink->slot_bytes, true);
    if (sends)
        stretch.to = buffer;
    else
        stretch.from = buffer;
    stretch.position = ++queue->position;
    *transfer = stretch;
    return true;
}

PORTABLE void clear_transfer(struct transfer *transfer)
{
    transfer->position = transfer->bytes = 0;
}

PORTABLE void open_queues(const struct team *team, struct board *board, bool across)
{
    if (across)
        open_ports(team, COLLECTIVE_PORTS + team->work->queues);
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        struct queue *queue = &board->queues[q];
        bool remote = across && head->remote;
        queue->next = first_with_share(team, head, remote);
        queue->odd_envelope = 0;
        queue->position = remote ? *port_count(team, COLLECTIVE_PORTS + q)
                          : head->direction == DIRECTION_LOCAL ? 0
                                                               : *kept_position(team, head);
        if (remote) {
            queue->asked = queue->position;
            queue->unasked = queue->next;
        }
        clear_transfer(&board->transfers[0][q]);
        clear_transfer(&board->transfers[1][q]);
    }
}

PORTABLE bool any_asked(const struct team *team, const struct transfer *transfers)
{
    bool asked = false;
    FOR_OWN_QUEUES (team, q)
        asked |= transfers[q].position != 0;
    return stewards_any(asked);
}

PORTABLE void post_transfers(const struct team *team, struct transfer *transfers, bool across)
{
    if (!any_asked(team, transfers))
        return;
    steward_release();
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        uint64_t position = transfers[q].position;
        clear_transfer(&transfers[q]);
        if (position == 0 || head->direction == DIRECTION_LOCAL)
            continue;
        if (across && head->remote) {
            tickets_done(team, COLLECTIVE_PORTS + q, position);
            continue;
        }
        steward_post(tally_at(team, message_peer(team, head), team->domain->rank,
                              head->direction == DIRECTION_SEND ? TALLY_FILLED : TALLY_FREED),
                     position);
        *kept_position(team, head) = position;
    }
}

/* Returns whether any queue has moved. */
PORTABLE bool choose_transfers(const struct team *team, struct queue *queues,
                               struct transfer *transfers, bool across)
{
    bool moved = false;
    FOR_OWN_QUEUES (team, q) {
        const struct message *message = queues[q].next.message;
        if (message && across && message->remote)
            moved |= remote_queue_advance(team, &queues[q], COLLECTIVE_PORTS + q, &transfers[q]);
        else if (message)
            moved |= queue_advance(team, &queues[q], &transfers[q]);
    }
    return stewards_any(moved);
}

PORTABLE bool any_unsent(const struct team *team, const struct queue *queues)
{
    bool unsent = false;
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        if (head->remote && head->direction == DIRECTION_SEND)
            unsent |= !tickets_retired(team, COLLECTIVE_PORTS + q, queues[q].position);
    }
    return stewards_any(unsent);
}

/* No queue can move, so each that has more to do waits for its peer. */
SELDOM void report_queues(struct team team, const struct queue *queues, uint32_t lasted_ms)
{
    NOT_UNROLLED
    FOR_OWN_QUEUES (&team, q) {
        const struct message *head = work_messages(team.work) + q, *next = queues[q].next.message;
        uint32_t peer = head->remote ? remote_peer(&team, head) : message_peer(&team, head);
        if (queues[q].odd_envelope)
            report_envelopes(team.domain, peer, head->remote, queues[q].odd_envelope,
                             envelope_of_length(next->bytes));
        if (next)
            report_wait(team.domain, team.lane, peer, head->remote, lasted_ms);
        else if (head->remote && head->direction == DIRECTION_SEND)
            report_unretired(&team, COLLECTIVE_PORTS + q, queues[q].position, lasted_ms);
    }
}

PORTABLE void steward_round(struct team *team, struct board *board, uint32_t now, bool across)
{
    struct transfer *other = board->transfers[!now];
    bool idle = !any_asked(team, board->transfers[now]), unfinished = false;
    FOR_OWN_QUEUES (team, q)
        unfinished |= board->queues[q].next.message != NULL;
    unfinished = stewards_any(unfinished);

    post_transfers(team, other, across);
    struct wait wait = wait_begin();
    while ((unfinished ? !choose_transfers(team, board->queues, other, across) && idle
                       : across && idle && any_unsent(team, board->queues)) &&
           stewards_keep_waiting(team, &wait))
        if (wait.report_is_due)
            report_queues(*team, board->queues, wait.reported_ms);
    if (team_steward() == 0)
        board->finished[now] = idle && !unfinished;
}

/* False if it was aborted. */
PORTABLE bool exchange_rounds(struct team *team, bool across)
{
    struct board *board = team_board();
    if (team_is_steward())
        open_queues(team, board, across);
    for (uint32_t now = 0, first = true;; now = !now, first = false) {
        if (!first)
            team_transfer(team, board->transfers[now], team->work->queues);
        if (team_is_steward())
            steward_round(team, board, now, across);
        /* Hands the copies to the stewards' next release, and their choice to the others. */
        if (!team_sync(team))
            return false;
        if (board->finished[now])
            return true;
    }
}

PORTABLE void exchange(struct team *team, bool across)
{
    if (*lane_counter(team, BULK_COUNTER) != STEP_ABORTED && !exchange_rounds(team, across))
        lane_abandon(team);
}

PORTABLE void exchange_messages(struct team *team)
{
    exchange(team, false);
}

PORTABLE void exchange_across(struct team *team)
{
    exchange(team, true);
}

#endif
