/* The host executor's kernels: the calling thread is the team of the only lane. */
#ifndef TUTTI_KERNELS_HOST_RUN_H
#define TUTTI_KERNELS_HOST_RUN_H

#include "algorithms/work.h"

struct shift;

/* Returns when the work is done, or has been aborted. While it waits it runs the clerk of `shift`,
 * unless that is NULL. */
void host_run(const union batch *batch, struct shift *shift);

#endif
