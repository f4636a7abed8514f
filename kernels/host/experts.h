/* The router's kernels for host memory: the calling thread is the team of the only lane. */
#ifndef TUTTI_KERNELS_HOST_EXPERTS_H
#define TUTTI_KERNELS_HOST_EXPERTS_H

#include "algorithms/experts/routing.h"

/* Returns when the call is done, or has given up. */
void host_route(const struct routed_call *call);

#endif
