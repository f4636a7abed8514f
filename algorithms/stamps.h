/* Ranks that make different calls must not finish them. In a launch with collectives, lane 0 begins
 * by pushing its stamp to all ranks of the domain, and does not end until it has the same from all.
 * The stamps travel beside the data, so they add no hop, and they are the stewards' job, so
 * they hold up no data. A stamp that differs is simply waited on:
 * the wait is reported, and the hosts find out why.
 *
 * Reuse. A rank pushes stamp n + 2 only once it has every rank's n + 1. Those were pushed by later
 * launches than the ones that read its stamp n. */
#ifndef TUTTI_ALGORITHMS_STAMPS_H
#define TUTTI_ALGORITHMS_STAMPS_H

#include "algorithms/reports.h"

PORTABLE void stamp_push(const struct domain *domain, uint32_t lane)
{
    if (!team_is_steward() || !has_stamp(domain, lane))
        return;
    uint64_t stamp = own_stamp(domain);
    NOT_UNROLLED
    FOR_STEWARDS (place, domain->layout.ranks)
        member_store(stamp_at(domain, place, domain->rank, stamp), stamp);
    if (domain->uplink.desks && team_steward() == 0)
        report_stamp(domain, stamp);
}

/* The other members' reports read the counter, so a team_sync must have followed their waits. */
PORTABLE void stamp_check(struct team *team)
{
    const struct domain *domain = team->domain;
    if (!team_is_steward() || !has_stamp(domain, team->lane))
        return;
    uint64_t stamp = own_stamp(domain), number = *stamp_counter(domain) + 1;
    NOT_UNROLLED
    FOR_STEWARDS (place, domain->layout.ranks) {
        for (struct wait wait = wait_begin();
             !team->aborted && !stamp_has_come(domain, place, stamp);) {
            team->aborted = !member_keep_waiting(team, &wait);
            if (wait.report_is_due)
                report_wait(domain, 0, place, false, wait.reported_ms);
        }
    }
    bool aborted = stewards_any(team->aborted);
    /* Every steward has read the counter. */
    stewards_sync();
    if (team_steward() == 0)
        *stamp_counter(domain) = aborted ? STEP_ABORTED : number;
}

#endif
