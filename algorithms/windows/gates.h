/* A lane touches other ranks' buffers only between two crossings of its gate, at each of which it
 * waits for the same lane of every rank. The word that it shows on the way in has the launch's
 * number and its digest, which covers the offsets in the windows. So ranks that differ stay
 * outside: they wait as they would for a stamp, and have read and written nothing of each other's.
 *
 * In. A rank that shows its word has ended its earlier kernels, so its input is ready and its
 * output is free. Out. A rank that shows its word has ended its loads and stores, so once all have,
 * this rank's output is whole and its input may change.
 *
 * Aliases. Programs use other addresses for their buffers than these kernels do, but the start or
 * the end of a kernel lies between any two such accesses, so no alias fence is needed.
 *
 * Reuse. A rank writes one crossing's word again only after the other crossing, and every rank
 * read the old word before it showed its own there. */
#ifndef TUTTI_ALGORITHMS_WINDOWS_GATES_H
#define TUTTI_ALGORITHMS_WINDOWS_GATES_H

#include "algorithms/stamps.h"
#include "algorithms/windows/transit.h"

/* ---- Primitives, beside those of algorithms/team.h ---- */

/* This team's part of a passage. The stewards take theirs like any other crew. */
PORTABLE void team_sum(struct team *team, const struct transit *transit,
                       const struct passage *passage);
PORTABLE void team_spread(struct team *team, const struct transit *transit,
                          const struct passage *passage);
PORTABLE void team_deal(struct team *team, const struct transit *transit,
                        const struct passage *passage);

/* ---- For stewards ---- */

PORTABLE struct gate *gate_of(const struct transit *transit, uint32_t owner, uint32_t lane)
{
    return (struct gate *)transit->gates[owner] + lane;
}

PORTABLE void show_word(const struct transit *transit, uint32_t lane, enum crossing crossing,
                        uint64_t word)
{
    const struct domain *domain = &transit->domain;
    /* Pairs with the peers' member_peek. On the way in it releases what earlier kernels did,
     * and has no store to wait for. */
    member_release();
    NOT_UNROLLED
    FOR_STEWARDS (peer, domain->layout.ranks)
        member_post(&gate_of(transit, peer, lane)->words[crossing][domain->rank], word);
}

PORTABLE void await_words(struct team *team, const struct gate *own, enum crossing crossing,
                          uint64_t word)
{
    NOT_UNROLLED
    FOR_STEWARDS (peer, team->domain->layout.ranks) {
        for (struct wait wait = wait_begin();
             !team->aborted && member_peek(&own->words[crossing][peer]) != word;) {
            team->aborted = !member_keep_waiting(team, &wait);
            if (wait.report_is_due)
                report_wait(team->domain, team->lane, peer, false, wait.reported_ms);
        }
    }
}

/* ---- For the team ---- */

PORTABLE void run_passages(struct team *team, const struct transit *transit)
{
    NOT_UNROLLED
    for (uint32_t i = 0; i < transit->count; i++) {
        const struct passage *passage = &transit->passages[i];
        if (team->lane >= passage->lanes)
            continue;
        if (passage->collective == COLLECTIVE_ALLGATHER)
            team_spread(team, transit, passage);
        else if (passage->collective == COLLECTIVE_ALLTOALL)
            team_deal(team, transit, passage);
        else
            team_sum(team, transit, passage);
    }
}

PORTABLE void run_transit(const struct transit *transit, uint32_t lane)
{
    struct team team = {&transit->domain, NULL, lane, lane, false};
    struct gate *own = NULL;
    uint64_t launches = 0;
    if (team_is_steward()) {
        own = gate_of(transit, transit->domain.rank, lane);
        launches = own->launches;
        team.aborted = launches == STEP_ABORTED;
        if (!team.aborted)
            show_word(transit, lane, CROSSING_IN, stamp_make(launches + 1, transit->domain.digest));
    }
    /* Any sooner, the fence would have a remote store to wait for. */
    stamp_push(team.domain, lane);
    if (team_is_steward())
        await_words(&team, own, CROSSING_IN, stamp_make(launches + 1, transit->domain.digest));

    /* Hands the stewards' wait to all members. */
    if (team_sync(&team)) {
        run_passages(&team, transit);
        /* Gathers their accesses for the stewards' release. */
        team_sync(&team);
        if (team_is_steward()) {
            show_word(transit, lane, CROSSING_OUT, launches + 1);
            await_words(&team, own, CROSSING_OUT, launches + 1);
        }
    }

    /* After an abort the buffers hold no results, and no later launch may offer them to peers. */
    team.aborted = !team_sync(&team);
    if (team_is_steward() && team_steward() == 0)
        own->launches = team.aborted ? STEP_ABORTED : launches + 1;
    stamp_check(&team);
}

#endif
