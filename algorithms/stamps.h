/* Ranks that make different calls must not finish them. In a launch with collectives, lane 0 begins
 * by pushing its stamp to all ranks of the domain, and does not end until it has the same from all.
 * The stamps travel beside the data, so they add no hop. A stamp that differs is simply waited on:
 * the wait is reported, and the hosts find out why.
 *
 * Reuse. A rank pushes stamp n + 2 only once it has every rank's n + 1. Those were pushed by later
 * launches than the ones that read its stamp n. */
#ifndef TUTTI_ALGORITHMS_STAMPS_H
#define TUTTI_ALGORITHMS_STAMPS_H

#include "algorithms/reports.h"

PORTABLE bool has_stamp(const struct domain *domain, uint32_t lane)
{
    return lane == 0 && domain->digest && *stamp_counter(domain) != STEP_ABORTED;
}

PORTABLE void stamp_push(const struct domain *domain, uint32_t lane)
{
    if (!has_stamp(domain, lane))
        return;
    uint64_t stamp = own_stamp(domain);
    NOT_UNROLLED
    FOR_MEMBERS (place, domain->layout.ranks)
        member_store(stamp_at(domain, place, domain->rank, stamp), stamp);
    if (domain->uplink.desks && team_member() == 0)
        report_stamp(domain, stamp);
}

PORTABLE bool stamp_has_come(const struct domain *domain, uint32_t place, uint64_t stamp)
{
    return member_load(stamp_at(domain, domain->rank, place, stamp)) == stamp;
}

PORTABLE void stamp_check(struct team *team)
{
    const struct domain *domain = team->domain;
    if (!has_stamp(domain, team->lane))
        return;
    uint64_t stamp = own_stamp(domain), number = *stamp_counter(domain) + 1;
    NOT_UNROLLED
    FOR_MEMBERS (place, domain->layout.ranks) {
        for (struct wait wait = wait_begin();
             !team->aborted && !stamp_has_come(domain, place, stamp);) {
            team->aborted = !member_keep_waiting(team, &wait);
            if (wait.report_is_due)
                report_wait(domain, 0, place, false, wait.reported_ms);
        }
    }
    /* Every member has read the counter. */
    team_store_counter(team, stamp_counter(domain), team_sync(team) ? number : STEP_ABORTED);
}

#endif
