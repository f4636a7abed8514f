/* Every way to wait. A wait during which nothing on the machine moves is reported as a deadlock.
 * These drop the driver's lock, so objects found before them must be found again. */
#ifndef GPUSIM_DRIVER_WAIT_H
#define GPUSIM_DRIVER_WAIT_H

#include "tests/gpusim/driver/operation.h"

void wait_init(void);

/* The host learns that the operation, which may be NULL, has ended. */
void wait_for_operation(struct operation *operation);
CUresult query_operation(struct operation *operation);

/* Waits for all the work that the context has now. That orders nothing for the race checker. */
void wait_for_context(const struct context *context);

/* Likewise, in calls that the documentation allows to wait but that need not. */
void may_wait_for_gpu(int gpu);

/* Waits until every GPU has been added to a multicast object. */
void wait_for_team(const struct allocation *group);

#endif
