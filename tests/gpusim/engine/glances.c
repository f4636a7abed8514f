/* Tells the accesses to host memory that a call needs from those that only a long wait makes, such
 * as a look at an abort flag, or a store that tells of the wait. Simulated ranks always wait long,
 * so the two are counted apart. */
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/tracking.h"

enum { POLLS_OF_A_LONG_WAIT = 64 };

static void count_as_polls(struct counts *counts, lanes_t lanes, uint32_t polls_before)
{
    uint32_t patience = larger(polls_before, 1);
    counts->host_polls += __builtin_popcount(lanes);
    if (!counts->patience || patience < counts->patience)
        counts->patience = patience;
}

/* A lane that goes back to its last poll was waiting, and so were those that glanced with it. */
static void notice_waits(const struct access *a, struct glances *glances, struct counts *counts)
{
    FOR_LANES (lane, glances->open & a->lanes) {
        const struct glance *glance = &glances->latest[lane];
        if (!(glances->open & LANE(lane)) || glance->after != a->addresses[lane])
            continue;
        lanes_t waiting = glance->company & glances->open;
        counts->host_accesses -= __builtin_popcount(waiting);
        count_as_polls(counts, waiting, glance->polls);
        glances->open &= ~waiting;
    }
}

static void notice_reports(const struct access *a, lanes_t repeating, struct glances *glances,
                           struct counts *counts)
{
    FOR_LANES (lane, glances->weary & a->lanes) {
        if (!(repeating & LANE(lane)) && glances->latest[lane].after != a->addresses[lane])
            continue;
        counts->host_accesses -= glances->reports[lane];
        counts->host_polls += glances->reports[lane];
        glances->reports[lane] = 0;
    }
}

bool glances_note_store(const struct access *a)
{
    struct glances *glances = &a->warp->order->glances;
    if (a->backing->gpu != GPUSIM_HOST || !a->in->memory.scope || a->lanes & ~glances->weary)
        return false;
    FOR_LANES (lane, a->lanes)
        glances->reports[lane]++;
    return true;
}

static void glance_at_host(const struct access *a, lanes_t repeating, struct glances *glances,
                           struct counts *counts)
{
    uint32_t polls = 0;
    FOR_LANES (lane, a->lanes) {
        polls = larger(polls, glances->polls[lane]);
        glances->polls[lane] = 0;
    }
    if (polls >= POLLS_OF_A_LONG_WAIT)
        glances->weary |= a->lanes;
    if (repeating)
        count_as_polls(counts, repeating, polls);
    lanes_t fresh = a->lanes & ~repeating;
    FOR_LANES (lane, fresh)
        glances->latest[lane] = (struct glance){glances->last_polls[lane], fresh, polls};
    glances->open |= fresh;
    counts->host_accesses += __builtin_popcount(fresh);
}

void glances_note(const struct access *a, lanes_t repeating)
{
    struct glances *glances = &a->warp->order->glances;
    struct counts *counts = &a->warp->launch->order->counts;
    bool on_host = a->backing->gpu == GPUSIM_HOST;
    notice_waits(a, glances, counts);
    notice_reports(a, repeating, glances, counts);
    if (on_host)
        glance_at_host(a, repeating, glances, counts);
    FOR_LANES (lane, a->lanes) {
        glances->last_polls[lane] = a->addresses[lane];
        glances->polls[lane] += !on_host;
    }
}

void glances_end(struct glances *glances, lanes_t lanes)
{
    glances->open &= ~lanes;
    glances->weary &= ~lanes;
    FOR_LANES (lane, lanes) {
        glances->last_polls[lane] = 0;
        glances->polls[lane] = glances->reports[lane] = 0;
    }
}
