/* Where a communicator's algorithms run: on a GPU or on the calling thread. */
#ifndef TUTTI_COMM_EXECUTOR_H
#define TUTTI_COMM_EXECUTOR_H

#include "algorithms/schedule.h"
#include "src/comm/comm.h"

struct executor {
    /* Takes the device and describes it in the profile. */
    enum status (*open)(struct comm *comm);

    /* Makes all that a call will need, so that calls allocate nothing. `courier` is NULL for a
     * single rank. May turn the model's multicast off, on all ranks alike. */
    enum status (*connect)(struct comm *comm, struct courier *courier);

    /* Runs the schedule that was made from the calls. */
    enum status (*run)(struct comm *comm, struct schedule *schedule, const struct call *calls,
                       size_t count);
    enum status (*drain)(struct comm *comm);

    /* Undoes as much of open and connect as was done. */
    void (*close)(struct comm *comm);
};

extern const struct executor executor_host;
extern const struct executor executor_gpu;

#endif
