/* A long wait tells the host whom it is for. The host then asks that rank, and ends the wait if it
 * is gone or makes another call. src/base/alarm.h has the words. */
#ifndef TUTTI_ALGORITHMS_REPORTS_H
#define TUTTI_ALGORITHMS_REPORTS_H

#include "algorithms/team.h"

PORTABLE struct stall *stall_of(const struct domain *domain)
{
    return &((struct alarm *)domain->abort)->stall;
}

PORTABLE uint64_t *stamp_counter(const struct domain *domain)
{
    return (uint64_t *)(domain->arenas[domain->rank] +
                        layout_counter(&domain->layout, 0, STAMP_COUNTER));
}

/* For lane 0. */
PORTABLE uint64_t own_stamp(const struct domain *domain)
{
    return stamp_make(*stamp_counter(domain) + 1, domain->digest);
}

PORTABLE char *stamp_at(const struct domain *domain, uint32_t owner, uint32_t peer, uint64_t stamp)
{
    return domain->arenas[owner] +
           layout_tally(&domain->layout, 0, peer,
                        stamp_number(stamp) % 2 ? TALLY_ODD_STAMP : TALLY_EVEN_STAMP);
}

PORTABLE bool has_stamp(const struct domain *domain, uint32_t lane)
{
    return lane == 0 && domain->digest && *stamp_counter(domain) != STEP_ABORTED;
}

PORTABLE bool stamp_has_come(const struct domain *domain, uint32_t place, uint64_t stamp)
{
    return member_load(stamp_at(domain, domain->rank, place, stamp)) == stamp;
}

PORTABLE struct report *report_on(const struct domain *domain, uint32_t peer, bool far)
{
    return &stall_of(domain)->reports[far ? NEAR_REPORTS + peer % FAR_REPORTS : peer];
}

PORTABLE void report_peer(const struct domain *domain, uint32_t peer, bool far, uint32_t lasted_ms)
{
    member_store(&report_on(domain, peer, far)->wait, (uint64_t)peer << 32 | lasted_ms);
}

/* For a launch with no stamp. `peer` is a place in the domain, or if it is `far` a rank. */
PORTABLE void report_plain_wait(const struct domain *domain, uint32_t peer, bool far,
                                uint32_t lasted_ms)
{
    member_store(&stall_of(domain)->entry, domain->entry);
    report_peer(domain, peer, far, lasted_ms);
    member_store(&stall_of(domain)->beat, lasted_ms);
}

/* A member waits for one peer at a time, so lane 0 also names all that have yet to begin its
 * collective. */
PORTABLE void report_wait(const struct domain *domain, uint32_t lane, uint32_t peer, bool far,
                          uint32_t lasted_ms)
{
    report_plain_wait(domain, peer, far, lasted_ms);
    if (!has_stamp(domain, lane))
        return;
    uint64_t stamp = own_stamp(domain);
    member_store(&stall_of(domain)->stamp, stamp);
    NOT_UNROLLED
    for (uint32_t place = 0; place < domain->layout.ranks; place++)
        if (!stamp_has_come(domain, place, stamp))
            report_peer(domain, place, false, lasted_ms);
}

PORTABLE void report_stamp(const struct domain *domain, uint64_t stamp)
{
    member_store(&stall_of(domain)->stamps[stamp_number(stamp) % STAMP_HISTORY], stamp);
    member_store(&stall_of(domain)->stamp, stamp);
}

PORTABLE void report_envelopes(const struct domain *domain, uint32_t peer, bool far, uint64_t sent,
                               uint64_t expected)
{
    member_store(&report_on(domain, peer, far)->sent_envelope, sent);
    member_store(&report_on(domain, peer, far)->expected_envelope, expected);
    member_store(&report_on(domain, peer, far)->sender, peer + 1);
}

#endif
