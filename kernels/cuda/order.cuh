/* The team primitives that synchronise, and the one loop in which kernels wait. */
#pragma once

#include "algorithms/reports.h"
#include "kernels/cuda/members.cuh"
#include "kernels/cuda/ptx.cuh"

PORTABLE void member_store(void *word, uint64_t value)
{
    store_relaxed((char *)word, value);
}

PORTABLE uint64_t member_load(const void *word)
{
    return load_relaxed((const char *)word);
}

PORTABLE void member_release()
{
    /* The preceding barrier put the team's accesses before this fence, and the fence puts them
     * before the posts, for any GPU that acquires one. */
    fence_system();
}

PORTABLE void member_post(void *word, uint64_t value)
{
    store_relaxed((char *)word, value);
}

PORTABLE uint64_t member_peek(const void *word)
{
    return load_acquire((const char *)word);
}

/* Follows each failed poll, and is false once the communicator is aborted. The abort word is in
 * host memory, so only a wait that has already been long looks at it. */
PORTABLE bool keep_waiting(const struct domain *domain, struct wait *wait)
{
    wait->report_is_due = false;
    if (++wait->polls < domain->patience)
        return true;
    wait->polls = 0;
    wait_note_time(wait, clock_nanoseconds() / 1000000);
    return !load_relaxed(domain->abort);
}

PORTABLE bool member_keep_waiting(struct team *team, struct wait *wait)
{
    return keep_waiting(team->domain, wait);
}

template <typename Ready, typename Report>
PORTABLE bool spin_until(const struct domain *domain, Ready ready, Report report,
                         uint32_t polls_so_far = 0)
{
    for (struct wait wait = {polls_so_far, 0, 0, false}; !ready();) {
        if (!keep_waiting(domain, &wait))
            return false;
        if (wait.report_is_due)
            report(wait.reported_ms);
    }
    return true;
}

/* Takes the outcome of a wait. The next team_sync tells the other members of an abort. */
PORTABLE bool waited(struct team *team, bool succeeded)
{
    team->aborted |= !succeeded;
    return succeeded;
}

PORTABLE void stewards_sync()
{
    warp_barrier();
}

PORTABLE bool stewards_any(bool mine)
{
    return warp_any(mine);
}

PORTABLE bool team_sync(struct team *team)
{
    return !barrier_any(team->aborted);
}

PORTABLE void team_signal(struct team *team, uint64_t step)
{
    const struct domain *domain = team->domain;
    if (is_worker())
        return;
    /* The preceding barrier put the workers' accesses before this fence, and the fence puts them
     * before the signals, for any GPU that acquires one. */
    fence_system();
    size_t signal = layout_tally(&domain->layout, team->lane, domain->rank, TALLY_SIGNAL);
#pragma unroll 1
    FOR_STEWARDS (peer, domain->layout.ranks)
        store_relaxed(domain->arenas[peer] + signal, step + 1);
}

PORTABLE void team_wait(struct team *team, uint64_t step, bool aliased)
{
    const struct domain *domain = team->domain;
    if (is_worker())
        return;
    /* Each acquire pairs with a peer's fence in team_signal. The next barrier passes it on to the
     * workers. */
#pragma unroll 1
    FOR_STEWARDS (peer, domain->layout.ranks) {
        const char *signal = tally_at(team, domain->rank, peer, TALLY_SIGNAL);
        waited(team, spin_until(
                         domain, [&] { return load_acquire(signal) > step; },
                         [&](uint32_t lasted_ms) {
                             report_wait(domain, team->lane, peer, false, lasted_ms);
                         }));
    }
#if __CUDA_ARCH__ >= 900
    /* Every path from an access by one address to an access by the other passes through a wait of
     * the multicast kernel, so this is the one alias fence that the memory model asks for. */
    if (aliased)
        fence_alias();
#else
    (void)aliased;
#endif
}

PORTABLE void team_store_counter(struct team *, uint64_t *counter, uint64_t value)
{
    if (threadIdx.x == 0)
        *counter = value;
}
