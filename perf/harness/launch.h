#ifndef PERF_LAUNCH_H
#define PERF_LAUNCH_H

#include "perf/harness/relay.h"

/* Starts the plan's processes and passes what they find to the relay. At the first failure it ends
 * them all. None is left when it returns. */
void launch(const struct plan *plan, struct relay *relay);

#endif
