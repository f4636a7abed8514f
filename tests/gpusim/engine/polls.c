/* Tells failed polls from useful work. A thread that repeats a strong load of the same address,
 * having stored nothing in between, gets its instruction count back as it was at the earlier load.
 */
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/tracking.h"

void polls_end(struct warp_order *order, lanes_t lanes)
{
    if (!(order->polling & lanes))
        return;
    order->polling &= ~lanes;
    if (gpusim_options()->stats)
        glances_end(&order->glances, lanes);
    for (int i = 0; i < POLLS; i++)
        order->poll_lanes[i] &= ~lanes;
}

static unsigned find_entry(struct warp_order *order, const struct access *a)
{
    unsigned first = __builtin_ctz(a->lanes), unused = POLLS;
    for (unsigned i = 0; i < POLLS; i++) {
        if (!order->poll_lanes[i] && unused == POLLS)
            unused = i;
        if (order->poll_lanes[i] & LANE(first) &&
            order->poll_acquires[i] == a->in->memory.acquires &&
            order->polls[i].addresses[first] == a->addresses[first])
            return i;
    }
    unsigned entry = unused < POLLS ? unused : order->next_poll++ % POLLS;
    order->poll_lanes[entry] = 0;
    order->poll_acquires[entry] = a->in->memory.acquires;
    return entry;
}

VECTORIZED struct poll *poll_begin(const struct access *a, lanes_t *repeating)
{
    struct warp *warp = a->warp;
    struct warp_order *order = warp->order;
    if (!order->polls)
        order->polls = arena_take(&warp->launch->arena, POLLS * sizeof *order->polls);
    unsigned entry = find_entry(order, a);
    struct poll *restrict poll = &order->polls[entry];
    if (a->copy > 0) { /* the same load, going on to another GPU's copy */
        *repeating = order->repeating;
        return poll;
    }
    lanes_t same = 0, fresh = a->lanes;
    if (!order->poll_lanes[entry])
        fresh = ALL_LANES; /* which is quicker, and the idle lanes' entries are never used */
    FOR_LANES (lane, order->poll_lanes[entry] & a->lanes) {
        if (poll->addresses[lane] == a->addresses[lane]) {
            same |= LANE(lane);
            warp->executed[lane] = poll->executed[lane] - warp->steps;
        }
    }
    if (fresh == ALL_LANES && !same) {
        memcpy(poll->addresses, a->addresses, sizeof poll->addresses);
        for (unsigned lane = 0; lane < LANES; lane++)
            poll->executed[lane] = warp->executed[lane] + warp->steps;
    } else {
        FOR_LANES (lane, fresh & ~same) {
            poll->addresses[lane] = a->addresses[lane];
            poll->executed[lane] = warp->executed[lane] + warp->steps;
        }
    }
    order->poll_lanes[entry] |= a->lanes;
    order->polling |= a->lanes;
    warp->launch->order->counts.failed_polls += __builtin_popcount(same);
    *repeating = order->repeating = same;
    return poll;
}
