/* The team primitives that synchronise, and the one loop in which host ranks wait. */
#ifndef TUTTI_KERNELS_HOST_ORDER_H
#define TUTTI_KERNELS_HOST_ORDER_H

#include "algorithms/pipeline.h"
#include "algorithms/reports.h"
#include "kernels/host/push.h"
#include "transports/proxy/proxy.h"

#include <sched.h>
#include <time.h>

enum { YIELDS_BEFORE_NAPPING = 20000, NAP_NANOSECONDS = 50000, LONG_NAP_NANOSECONDS = 1000000 };
enum { SHORT_BYTES = 1024 };

/* That this thread has taken over from the proxy, or NULL. */
static _Thread_local struct shift *shift_in_hand;

PORTABLE uint32_t team_member(void)
{
    return 0;
}

PORTABLE uint32_t team_members(void)
{
    return 1;
}

PORTABLE void member_store(void *word, uint64_t value)
{
    __atomic_store_n((uint64_t *)word, value, __ATOMIC_RELAXED);
}

PORTABLE uint64_t member_load(const void *word)
{
    return __atomic_load_n((const uint64_t *)word, __ATOMIC_RELAXED);
}

static uint32_t clock_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Passes the time after a failed poll: with the network if that has anything to do, or else
 * spinning, then yielding, and for a peer that is really late, napping. False once the communicator
 * is aborted. */
static bool keep_waiting(struct team *team, struct wait *wait)
{
    const struct domain *domain = team->domain;
    if (shift_in_hand && proxy_stand_in(shift_in_hand)) {
        wait->report_is_due = false;
        return !team->aborted;
    }
    uint32_t polls = wait->polls;
    wait->polls += polls < UINT32_MAX;
    if (polls < domain->patience) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
        return !team->aborted;
    }
    wait_note_time(wait, clock_milliseconds());
    if (__atomic_load_n(domain->abort, __ATOMIC_RELAXED))
        team->aborted = true;
    else if (wait->reported_ms)
        nanosleep(&(struct timespec){.tv_nsec = LONG_NAP_NANOSECONDS}, NULL);
    else if (polls < domain->patience + YIELDS_BEFORE_NAPPING)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    return !team->aborted;
}

PORTABLE bool member_keep_waiting(struct team *team, struct wait *wait)
{
    return keep_waiting(team, wait);
}

PORTABLE uint64_t load_acquire(const char *address)
{
    return __atomic_load_n((const uint64_t *)address, __ATOMIC_ACQUIRE);
}

PORTABLE void store_release(char *address, uint64_t value)
{
    __atomic_store_n((uint64_t *)address, value, __ATOMIC_RELEASE);
}

PORTABLE void member_release(void)
{
    /* Each post is a release. */
}

PORTABLE void member_post(void *word, uint64_t value)
{
    store_release(word, value);
}

PORTABLE uint64_t member_peek(const void *word)
{
    return load_acquire(word);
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

/* A short message waits mostly for cache misses. So each poll asks at once for the data and for the
 * peer's stamp. */
PORTABLE void fetch_ahead(const struct team *team, uint32_t rank, const char *data, uint32_t bytes)
{
    const struct domain *domain = team->domain;
    __builtin_prefetch(stamp_at(domain, domain->rank, rank, own_stamp(domain)));
    for (uint32_t at = 0; at < bytes; at += CPU_LINE_BYTES)
        __builtin_prefetch(data + at);
}

PORTABLE bool has_signal(const struct team *team, uint32_t distance, uint64_t step)
{
    const char *signal =
        tally_at(team, team->domain->rank, rank_after(team, distance), TALLY_SIGNAL);
    return load_acquire(signal) > step;
}

SELDOM void report_signals(const struct team *team, uint64_t step, uint32_t lasted_ms)
{
    for (uint32_t distance = 1; distance < team->domain->layout.ranks; distance++)
        if (!has_signal(team, distance, step))
            report_wait(team->domain, team->lane, rank_after(team, distance), false, lasted_ms);
}

PORTABLE void team_wait(struct team *team, uint64_t step, bool aliased)
{
    (void)aliased; /* there is only one view of host memory */
    for (uint32_t distance = 1; distance < team->domain->layout.ranks; distance++) {
        uint32_t rank = rank_after(team, distance);
        const char *data = inbox_entry(team, whole_inbox(team, step), team->domain->rank, rank);
        for (struct wait wait = wait_begin();;) {
            fetch_ahead(team, rank, data, team->work->bytes <= SHORT_BYTES ? team->work->bytes : 0);
            if (has_signal(team, distance, step))
                break;
            if (!keep_waiting(team, &wait))
                return;
            if (wait.report_is_due)
                report_signals(team, step, wait.reported_ms);
        }
    }
}

PORTABLE void team_store_counter(struct team *team, uint64_t *counter, uint64_t value)
{
    (void)team;
    *counter = value;
}

#endif
