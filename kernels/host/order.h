/* The team primitives that synchronise, and the one loop in which host ranks wait. */
#ifndef TUTTI_KERNELS_HOST_ORDER_H
#define TUTTI_KERNELS_HOST_ORDER_H

#include "algorithms/team.h"

#include <sched.h>
#include <time.h>

enum { YIELDS_BEFORE_NAPPING = 20000, NAP_NANOSECONDS = 50000 };

/* Passes the time after a failed poll: spinning, then yielding, and for a peer that is really late,
 * napping. False once the communicator is aborted. */
static bool keep_waiting(struct team *team, uint32_t *failed_polls)
{
    const struct domain *domain = team->domain;
    uint32_t polls = *failed_polls;
    *failed_polls += polls < UINT32_MAX;
    if (polls < domain->patience) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    } else if (__atomic_load_n(domain->abort, __ATOMIC_RELAXED)) {
        team->aborted = true;
    } else if (polls < domain->patience + YIELDS_BEFORE_NAPPING) {
        sched_yield();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
    return !team->aborted;
}

PORTABLE uint64_t load_acquire(const char *address)
{
    return __atomic_load_n((const uint64_t *)address, __ATOMIC_ACQUIRE);
}

PORTABLE void store_release(char *address, uint64_t value)
{
    __atomic_store_n((uint64_t *)address, value, __ATOMIC_RELEASE);
}

PORTABLE bool team_sync(struct team *team)
{
    return !team->aborted;
}

PORTABLE void team_signal(struct team *team, uint64_t step)
{
    const struct domain *domain = team->domain;
    size_t signal = layout_tally(&domain->layout, team->lane, domain->rank, TALLY_SIGNAL);
    for (uint32_t distance = 1; distance < domain->layout.ranks; distance++)
        store_release(domain->arenas[rank_after(team, distance)] + signal, step + 1);
}

PORTABLE void team_wait(struct team *team, uint64_t step, bool aliased)
{
    (void)aliased; /* there is only one view of host memory */
    const struct domain *domain = team->domain;
    for (uint32_t distance = 1; distance < domain->layout.ranks; distance++) {
        const char *signal = tally_at(team, domain->rank, rank_after(team, distance), TALLY_SIGNAL);
        for (uint32_t polls = 0; load_acquire(signal) <= step;)
            if (!keep_waiting(team, &polls))
                return;
    }
}

PORTABLE void team_store_counter(struct team *team, uint64_t *counter, uint64_t value)
{
    (void)team;
    *counter = value;
}

#endif
