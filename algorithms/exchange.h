/* Sends and receives. In each lane, each ordered pair of ranks has a ring of bytes in the
 * receiver's arena, and two counts that only grow: what the sender has filled, and what the
 * receiver has freed. A message takes whole cache lines of the ring, and an empty one takes one.
 *
 * The team works in rounds. While the others copy the transfers of round r, the stewards post those
 * of round r - 1 and choose those of round r + 1. They wait only when round r is empty, so with
 * nothing left unposted, and then for any queue at all: no queue ever holds up another.
 *
 * Reuse. Both counts are posted with a release after the copy that they speak of, and acquired
 * before the copy that they permit. */
#ifndef TUTTI_ALGORITHMS_EXCHANGE_H
#define TUTTI_ALGORITHMS_EXCHANGE_H

#include "algorithms/lane.h"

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

/* Skips the messages that end before this lane's share. */
PORTABLE const struct message *first_with_share(const struct team *team,
                                                const struct message *message)
{
    while (message && team->place > 0 && team->place * message->share >= message->bytes)
        message = message_after(team, message);
    return message;
}

/* The ring's bytes that the peer lets this rank use now. */
PORTABLE uint32_t queue_credit(const struct team *team, const struct queue *queue)
{
    const struct message *message = queue->message;
    uint32_t ring = layout_ring_bytes(&team->domain->layout);
    if (message->direction == DIRECTION_LOCAL)
        return ring;
    bool sent = message->direction == DIRECTION_SEND;
    uint64_t posted = steward_peek(tally_at(team, team->domain->rank, message_peer(team, message),
                                            sent ? TALLY_FREED : TALLY_FILLED));
    return posted + (sent ? ring : 0) - queue->position;
}

/* Asks for as much of the message as can move, up to half a ring so that both ends stay busy. */
PORTABLE void queue_advance(const struct team *team, struct queue *queue, uint32_t credit,
                            struct transfer *transfer)
{
    const struct layout *layout = &team->domain->layout;
    const struct message *message = queue->message;
    uint32_t ring = layout_ring_bytes(layout), in_ring = queue->position % ring;
    uint64_t start = team->place * message->share, at = start + queue->done;
    uint64_t left = smaller(message->bytes, start + message->share) - at;
    uint32_t bytes = smaller(left, smaller(credit, smaller(ring / 2, ring - in_ring)));

    transfer->from = message->from + at;
    transfer->to = message->to + at;
    size_t offset = layout_ring(layout, team->lane, message->distance) + in_ring;
    if (message->direction == DIRECTION_SEND)
        transfer->to = team->domain->arenas[message_peer(team, message)] + offset;
    else if (message->direction == DIRECTION_RECEIVE)
        transfer->from = team->domain->arenas[team->domain->rank] + offset;
    transfer->bytes = bytes;
    transfer->position = queue->position += round_up(larger(bytes, 1), CACHE_LINE_BYTES);

    queue->done = bytes < left ? queue->done + bytes : 0;
    if (bytes == left)
        queue->message = first_with_share(team, message_after(team, message));
}

PORTABLE void open_queues(const struct team *team, struct board *board)
{
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        struct queue queue = {head->direction == DIRECTION_LOCAL ? 0 : *kept_position(team, head),
                              0, first_with_share(team, head)};
        board->queues[q] = queue;
        board->transfers[0][q].position = board->transfers[1][q].position = 0;
    }
}

PORTABLE bool any_asked(const struct team *team, const struct transfer *transfers)
{
    bool asked = false;
    FOR_OWN_QUEUES (team, q)
        asked |= transfers[q].position != 0;
    return stewards_any(asked);
}

PORTABLE void post_transfers(const struct team *team, struct transfer *transfers)
{
    if (!any_asked(team, transfers))
        return;
    steward_release();
    FOR_OWN_QUEUES (team, q) {
        const struct message *head = work_messages(team->work) + q;
        uint64_t position = transfers[q].position;
        transfers[q].position = 0;
        if (position == 0 || head->direction == DIRECTION_LOCAL)
            continue;
        steward_post(tally_at(team, message_peer(team, head), team->domain->rank,
                              head->direction == DIRECTION_SEND ? TALLY_FILLED : TALLY_FREED),
                     position);
        *kept_position(team, head) = position;
    }
}

/* Returns whether any queue has moved. */
PORTABLE bool choose_transfers(const struct team *team, struct queue *queues,
                               struct transfer *transfers)
{
    bool moved = false;
    FOR_OWN_QUEUES (team, q) {
        uint32_t credit = queues[q].message ? queue_credit(team, &queues[q]) : 0;
        if (credit > 0)
            queue_advance(team, &queues[q], credit, &transfers[q]);
        moved |= credit > 0;
    }
    return stewards_any(moved);
}

PORTABLE void steward_round(struct team *team, struct board *board, uint32_t now)
{
    struct transfer *other = board->transfers[!now];
    bool idle = !any_asked(team, board->transfers[now]), unfinished = false;
    FOR_OWN_QUEUES (team, q)
        unfinished |= board->queues[q].message != NULL;
    unfinished = stewards_any(unfinished);

    post_transfers(team, other);
    uint32_t polls = 0;
    while (unfinished && !choose_transfers(team, board->queues, other) && idle &&
           stewards_keep_waiting(team, &polls))
        continue;
    if (team_steward() == 0)
        board->finished[now] = idle && !unfinished;
}

PORTABLE void exchange_messages(struct team *team)
{
    struct board *board = team_board();
    if (*lane_counter(team, BULK_COUNTER) == STEP_ABORTED)
        return;
    if (team_is_steward())
        open_queues(team, board);
    for (uint32_t now = 0, first = true;; now = !now, first = false) {
        if (!first)
            team_transfer(team, board->transfers[now], team->work->queues);
        if (team_is_steward())
            steward_round(team, board, now);
        /* Hands the copies to the stewards' next release, and their choice to the others. */
        if (!team_sync(team)) {
            lane_abandon(team);
            return;
        }
        if (board->finished[now])
            return;
    }
}

#endif
