/* An exchange with one short message in each queue needs no rounds, if the team has a crew for
 * each. The crew is the stewards of its queue, and copies too. It waits for its own peer alone, so
 * no queue holds up another. Rings, counts and their ordering are those of algorithms/exchange.h,
 * and the peer may run either.
 *
 * A lane's share and its envelope are within the ring's slack. So a sender is sure to get credit
 * for all of it at once, and a receiver may keep all of it to itself. */
#ifndef TUTTI_ALGORITHMS_BRIEF_H
#define TUTTI_ALGORITHMS_BRIEF_H

#include "algorithms/exchange.h"

/* ---- Primitives, beside those of algorithms/team.h ---- */

PORTABLE uint32_t team_crew(void);
PORTABLE void crew_copy(char *to, const char *from, uint32_t bytes);

/* ---- For a crew ---- */

/* This lane's share of a message, and its place in the queue. */
struct share {
    const struct message *message;
    uint64_t start;
    uint32_t bytes;
    uint32_t envelope_bytes;

    uint32_t peer;
    uint64_t *own_tallies, *peer_tallies; /* by enum tally */
    uint64_t position, end, freed;
    char *ring;
    uint32_t ring_bytes, in_ring;
};

PORTABLE void place_share(const struct team *team, struct share *share, bool sends)
{
    const struct domain *domain = team->domain;
    share->envelope_bytes = share->start == 0 ? CACHE_LINE_BYTES : 0;
    share->peer = message_peer(team, share->message);
    share->own_tallies = (uint64_t *)tally_at(team, domain->rank, share->peer, TALLY_SIGNAL);
    share->peer_tallies = (uint64_t *)tally_at(team, share->peer, domain->rank, TALLY_SIGNAL);
    share->position = share->own_tallies[sends ? TALLY_SENT : TALLY_RECEIVED];
    share->end = share->position + share->envelope_bytes +
                 round_up(larger(share->bytes, 1), CACHE_LINE_BYTES);
    share->freed =
        share->position - share->own_tallies[sends ? TALLY_SENT_UNFREED : TALLY_RECEIVED_UNFREED];
    share->ring = domain->arenas[sends ? share->peer : domain->rank] +
                  layout_ring(&domain->layout, team->lane, share->message->distance);
    share->ring_bytes = layout_ring_bytes(&domain->layout);
    share->in_ring = share->position % share->ring_bytes;
}

PORTABLE void keep_counts(const struct share *share, bool sends)
{
    share->own_tallies[sends ? TALLY_SENT : TALLY_RECEIVED] = share->end;
    share->own_tallies[sends ? TALLY_SENT_UNFREED : TALLY_RECEIVED_UNFREED] =
        share->end - share->freed;
}

PORTABLE uint64_t *share_envelope(const struct share *share)
{
    return (uint64_t *)(share->ring + share->in_ring);
}

SELDOM void report_share(const struct domain *domain, uint32_t lane, uint32_t peer, uint64_t sent,
                         uint64_t expected, uint32_t lasted_ms)
{
    if (sent != expected)
        report_envelopes(domain, peer, false, sent, expected);
    report_wait(domain, lane, peer, false, lasted_ms);
}

PORTABLE bool await_credit(struct team *team, struct share *share)
{
    struct wait wait = wait_begin();
    while (stewards_any(share->end - share->freed > share->ring_bytes)) {
        if (!stewards_keep_waiting(team, &wait))
            return false;
        if (wait.report_is_due)
            report_share(team->domain, team->lane, share->peer, 0, 0, wait.reported_ms);
        share->freed = member_peek(&share->own_tallies[TALLY_FREED]);
    }
    return true;
}

/* A message of another length never counts as come. */
PORTABLE bool await_share(struct team *team, const struct share *share)
{
    uint64_t expected = envelope_of_length(share->message->bytes);
    for (struct wait wait = wait_begin();;) {
        uint64_t come = member_peek(&share->own_tallies[TALLY_FILLED]) - share->position;
        uint64_t sent = come && share->envelope_bytes ? *share_envelope(share) : expected;
        if (!stewards_any(sent != expected || come < share->end - share->position))
            return true;
        if (!stewards_keep_waiting(team, &wait))
            return false;
        if (wait.report_is_due)
            report_share(team->domain, team->lane, share->peer, sent, expected, wait.reported_ms);
    }
}

/* In two pieces if it meets the end of the ring. */
PORTABLE void copy_share(const struct share *share, bool sends)
{
    uint32_t at = share->in_ring + share->envelope_bytes;
    NOT_UNROLLED
    for (uint32_t done = 0, piece; done < share->bytes; done += piece, at += piece) {
        at = at < share->ring_bytes ? at : 0;
        piece = smaller(share->bytes - done, share->ring_bytes - at);
        if (sends)
            crew_copy(share->ring + at, share->message->from + share->start + done, piece);
        else
            crew_copy(share->message->to + share->start + done, share->ring + at, piece);
    }
}

PORTABLE void send_share(struct team *team, struct share *share)
{
    place_share(team, share, true);
    if (!await_credit(team, share))
        return;
    if (share->envelope_bytes && team_steward() == 0)
        *share_envelope(share) = envelope_of_length(share->message->bytes);
    copy_share(share, true);
    /* Hands the copies to the release. Every member has read the kept counts, too. */
    stewards_sync();
    if (team_steward() > 0)
        return;
    member_release();
    member_post(&share->peer_tallies[TALLY_FILLED], share->end);
    share->freed = member_peek(&share->own_tallies[TALLY_FREED]);
    keep_counts(share, true);
}

PORTABLE void receive_share(struct team *team, struct share *share)
{
    place_share(team, share, false);
    if (share->end - share->freed > team->domain->layout.ring_slack && team_steward() == 0) {
        /* Releases what earlier kernels have read, so it need not wait for this message. */
        member_release();
        member_post(&share->peer_tallies[TALLY_FREED], share->position);
        share->freed = share->position;
    }
    if (!await_share(team, share))
        return;
    copy_share(share, false);
    /* Every member has read the kept counts. */
    stewards_sync();
    if (team_steward() == 0)
        keep_counts(share, false);
}

PORTABLE void move_share(struct team *team, const struct message *message)
{
    struct share share = {message, share_start(team, message, false)};
    if (share.start >= larger(message->bytes, 1))
        return;
    share.bytes = smaller(message->bytes - share.start, message->share);
    if (message->direction == DIRECTION_SEND)
        send_share(team, &share);
    else if (message->direction == DIRECTION_RECEIVE)
        receive_share(team, &share);
    else
        crew_copy(message->to + share.start, message->from + share.start, share.bytes);
}

/* ---- For the team ---- */

PORTABLE void exchange_brief(struct team *team)
{
    if (*lane_counter(team, BULK_COUNTER) == STEP_ABORTED)
        return;
    move_share(team, work_messages(team->work) + team_crew());
    if (!team_sync(team))
        lane_abandon(team);
}

#endif
