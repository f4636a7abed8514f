/* Running the calls that one group made on one communicator. */
#ifndef TUTTI_COMM_RUN_H
#define TUTTI_COMM_RUN_H

#include "src/comm/comm.h"

/* On a GPU this enqueues the calls, and on host memory it performs them. They are in the order of
 * issue. */
enum status comm_run(struct comm *comm, const struct call *calls, size_t count);

/* What the cost model expects the calls to take. Nothing runs. */
enum status comm_estimate(const struct comm *comm, const struct call *calls, size_t count,
                          double *microseconds);

/* Puts a collective that has nothing to do on record, for a rank that waits for it to be told. */
void comm_skip(struct comm *comm, const struct call *empty);

#endif
