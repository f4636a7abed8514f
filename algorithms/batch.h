/* Running the works of a batch. An executor includes this after its primitives. */
#ifndef TUTTI_ALGORITHMS_BATCH_H
#define TUTTI_ALGORITHMS_BATCH_H

#include "algorithms/across.h"
#include "algorithms/copy.h"
#include "algorithms/counted.h"
#include "algorithms/exchange.h"
#include "algorithms/norm.h"
#include "algorithms/reduce.h"
#include "algorithms/stamps.h"

/* A counted exchange always has a launch to itself, so its code is left out. */
PORTABLE void run_work(struct team *team)
{
    switch (team->work->algorithm) {
#define RUN(constant, algorithm)            \
    case constant:                          \
        if ((constant) != EXCHANGE_COUNTED) \
            algorithm(team);                \
        break;
        FOR_EACH_ALGORITHM(RUN)
#undef RUN
    case ALGORITHM_COUNT: break;
    }
}

/* A lane takes part in those works that were dealt to it, in their order. */
PORTABLE void run_batch(const struct batch_head *batch, uint32_t lane)
{
    const struct work *work = &batch->first;
    stamp_push(&batch->domain, lane);
    for (uint32_t left = batch->works; left > 0; left--, work = work_after(work)) {
        uint32_t laps = lane < work->first_lane ? batch->domain.layout.lanes : 0;
        struct team team = {&batch->domain, work, lane, lane + laps - work->first_lane, false};
        if (team.place >= work->lanes)
            continue;
        run_work(&team);
        if (work->norm_offset)
            run_norm(&team);
        /* As the end of a kernel would, this hands the lane's counters to the next work. */
        if (!team_sync(&team))
            break;
    }
    struct team team = {&batch->domain, NULL, lane, 0, false};
    stamp_check(&team);
    lane_end_launch(&batch->domain, lane);
}

#endif
