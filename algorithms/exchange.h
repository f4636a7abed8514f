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
 * A short exchange is one hop, with nothing before it or after it. A sender goes by the credit that
 * it had seen when its last exchange ended, and posts before it looks at its receives. A receiver
 * keeps up to the ring's slack to itself, until it has a release to make anyway.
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

#define FOR_OWN_QUEUES(team, q) FOR_STEWARDS (q, (team)->work->queues)

/* To choose a send, in two pieces if it meets the end of its ring, and to copy them. */
enum { OPENING_ROUNDS = 3 };

PORTABLE uint32_t message_peer(const struct team *team, const struct message *message)
{
    bool sent = message->direction == DIRECTION_SEND;
    return rank_after(team,
                      sent ? message->distance : team->domain->layout.ranks - message->distance);
}

/* This rank's own tally for a message's peer, of two that depend on the direction. */
PORTABLE uint64_t *own_tally(const struct team *team, const struct message *message,
                             enum tally if_sent, enum tally if_received)
{
    return (uint64_t *)tally_at(team, team->domain->rank, message_peer(team, message),
                                message->direction == DIRECTION_SEND ? if_sent : if_received);
}

/* Only this lane's steward touches these two. */
PORTABLE uint64_t *kept_position(const struct team *team, const struct message *message)
{
    return own_tally(team, message, TALLY_SENT, TALLY_RECEIVED);
}

PORTABLE uint64_t *kept_unfreed(const struct team *team, const struct message *message)
{
    return own_tally(team, message, TALLY_SENT_UNFREED, TALLY_RECEIVED_UNFREED);
}

PORTABLE uint64_t peek_at_peer(const struct team *team, const struct message *message)
{
    return member_peek(own_tally(team, message, TALLY_FREED, TALLY_FILLED));
}

PORTABLE bool has_ring(const struct message *message, bool across)
{
    return message->direction != DIRECTION_LOCAL && !(across && message->remote);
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

/* Half a ring, so that both ends stay busy. */
PORTABLE uint32_t longest_transfer(const struct layout *layout)
{
    return RING_PARTS / 2 * layout->part_capacity;
}

/* The ring's bytes that the peer lets this rank use now. */
PORTABLE uint32_t queue_credit(const struct team *team, struct queue *queue)
{
    const struct layout *layout = &team->domain->layout;
    const struct message *message = queue->next.message;
    uint32_t ring = layout_ring_bytes(layout);
    if (message->direction == DIRECTION_LOCAL)
        return ring;
    bool sends = message->direction == DIRECTION_SEND;
    uint32_t known = queue->freed + ring - queue->position;
    if (sends && known > longest_transfer(layout))
        return known;
    uint64_t posted = peek_at_peer(team, message);
    if (sends)
        queue->freed = posted;
    return posted + (sends ? ring : 0) - queue->position;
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

/* Asks for as much of the message as can move. */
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
    struct transfer stretch =
        bookmark_advance(team, &queue->next,
                         smaller(credit, smaller(longest_transfer(layout), ring - in_ring)), false);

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
        queue->position = queue->copied = queue->freed = 0;
        if (remote) {
            queue->position = queue->asked = *port_count(team, COLLECTIVE_PORTS + q);
            queue->unasked = queue->next;
        } else if (has_ring(head, across)) {
            queue->position = queue->copied = *kept_position(team, head);
            queue->freed = queue->position - *kept_unfreed(team, head);
        }
        clear_transfer(&board->transfers[0][q]);
        clear_transfer(&board->transfers[1][q]);
    }
}

PORTABLE void close_queues(const struct team *team, const struct queue *queues, bool across)
{
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        if (!has_ring(head, across))
            continue;
        uint64_t freed =
            head->direction == DIRECTION_SEND ? peek_at_peer(team, head) : queues[q].freed;
        *kept_position(team, head) = queues[q].position;
        *kept_unfreed(team, head) = queues[q].position - freed;
    }
}

PORTABLE bool any_asked(const struct team *team, const struct transfer *transfers)
{
    bool asked = false;
    FOR_OWN_QUEUES (team, q)
        asked |= transfers[q].position != 0;
    return stewards_any(asked);
}

PORTABLE bool receives_from_ring(const struct message *message, bool across)
{
    return message->direction == DIRECTION_RECEIVE && has_ring(message, across);
}

/* Notes that the transfers are over, and returns whether any must be posted now. */
PORTABLE bool end_transfers(const struct team *team, struct queue *queues,
                            const struct transfer *transfers, bool across)
{
    bool due = false;
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        if (transfers[q].position == 0 || head->direction == DIRECTION_LOCAL)
            continue;
        queues[q].copied = transfers[q].position;
        due |= !receives_from_ring(head, across) ||
               queues[q].copied - queues[q].freed > team->domain->layout.ring_slack;
    }
    return stewards_any(due);
}

PORTABLE void post_transfers(const struct team *team, struct queue *queues,
                             const struct transfer *transfers, bool across)
{
    member_release();
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        struct queue *queue = &queues[q];
        bool frees = receives_from_ring(head, across);
        if (frees ? queue->freed == queue->copied
                  : transfers[q].position == 0 || head->direction == DIRECTION_LOCAL)
            continue;
        if (frees)
            queue->freed = queue->copied;
        if (across && head->remote)
            tickets_done(team, COLLECTIVE_PORTS + q, queue->copied);
        else
            member_post(tally_at(team, message_peer(team, head), team->domain->rank,
                                 frees ? TALLY_FREED : TALLY_FILLED),
                        queue->copied);
    }
}

/* Returns whether any queue has moved. */
PORTABLE bool choose_transfers(const struct team *team, struct queue *queues,
                               struct transfer *transfers, bool may_receive, bool across)
{
    bool moved = false;
    FOR_OWN_QUEUES (team, q) {
        const struct message *message = queues[q].next.message;
        if (message && across && message->remote)
            moved |= remote_queue_advance(team, &queues[q], COLLECTIVE_PORTS + q, &transfers[q]);
        else if (message && (may_receive || message->direction != DIRECTION_RECEIVE))
            moved |= queue_advance(team, &queues[q], &transfers[q]);
    }
    return stewards_any(moved);
}

PORTABLE bool any_send_unposted(const struct team *team, const struct queue *queues)
{
    bool unposted = false;
    FOR_OWN_QUEUES (team, q)
        unposted |= work_messages(team->work)[q].direction == DIRECTION_SEND &&
                    (queues[q].next.message || queues[q].copied != queues[q].position);
    return stewards_any(unposted);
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

PORTABLE void steward_round(struct team *team, struct board *board, uint64_t round, bool across)
{
    uint32_t now = round % 2;
    struct queue *queues = board->queues;
    struct transfer *other = board->transfers[!now];
    bool idle = !any_asked(team, board->transfers[now]), unfinished = false;
    if (end_transfers(team, queues, other, across))
        post_transfers(team, queues, other, across);
    FOR_OWN_QUEUES (team, q) {
        clear_transfer(&other[q]);
        unfinished |= queues[q].next.message != NULL;
    }
    unfinished = stewards_any(unfinished);

    bool opening = !across && round < OPENING_ROUNDS && any_send_unposted(team, queues);
    struct wait wait = wait_begin();
    while ((unfinished
                ? !choose_transfers(team, queues, other, !opening, across) && idle && !opening
                : across && idle && any_unsent(team, queues)) &&
           stewards_keep_waiting(team, &wait))
        if (wait.report_is_due)
            report_queues(*team, queues, wait.reported_ms);
    if (idle && !unfinished)
        close_queues(team, queues, across);
    if (team_steward() == 0)
        board->finished[now] = idle && !unfinished;
}

/* False if it was aborted. */
PORTABLE bool exchange_rounds(struct team *team, bool across)
{
    struct board *board = team_board();
    if (team_is_steward())
        open_queues(team, board, across);
    for (uint64_t round = 0;; round++) {
        if (round > 0)
            team_transfer(team, board->transfers[round % 2], team->work->queues);
        if (team_is_steward())
            steward_round(team, board, round, across);
        /* Hands the copies to the stewards' next release, and their choice to the others. */
        if (!team_sync(team))
            return false;
        if (board->finished[round % 2])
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
