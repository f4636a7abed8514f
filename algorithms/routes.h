/* The cost model between domains, which picks a rail schedule and cuts the data for it. */
#ifndef TUTTI_ALGORITHMS_ROUTES_H
#define TUTTI_ALGORITHMS_ROUTES_H

#include "algorithms/plan.h"

/* With a bit for each. */
uint32_t schedules_of(enum collective collective);
const char *schedule_name(enum rail_schedule schedule);

/* The part of a route that the data has no say in. */
struct rail_route route_make(enum collective collective, enum rail_schedule schedule,
                             uint32_t domains, uint32_t root_domain);

struct plan plan_across(const struct model *model, const struct call *call);

#endif
