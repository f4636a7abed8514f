/* Where a communicator's algorithms run: on a GPU or on the calling thread. */
#ifndef TUTTI_COMM_EXECUTOR_H
#define TUTTI_COMM_EXECUTOR_H

#include "algorithms/schedule.h"
#include "src/comm/comm.h"
#include "transports/network/transport.h"

/* Memory that teams share with a proxy or a NIC. In host memory, it starts as zeros. */
struct reservation {
    struct region region;
    char *for_kernels;
};

/* Why a domain cannot use its rung. */
struct fall {
    struct failure cause; /* or none */
    enum rung to;         /* the best that is worth trying */
};

struct executor {
    /* Takes the device and describes it in the profile. */
    enum status (*open)(struct comm *comm);

    /* Adds what only a job of several machines needs to know. */
    enum status (*find_clique)(struct comm *comm);

    /* These make all that a call will need in the domain, so that calls allocate nothing. The first
     * is local, and comes once. */
    enum status (*prepare)(struct comm *comm);

    /* Tries the communicator's rung, with the domain's courier. All its ranks get the same `fall`,
     * which starts with no cause and the next rung. May turn the model's multicast off. */
    enum status (*connect)(struct comm *comm, struct courier *courier,
                           const struct profile *profiles, struct fall *fall);
    enum status (*disconnect)(struct comm *comm);

    /* Releasing empties the reservation, and does nothing to an empty one. */
    enum status (*reserve)(struct comm *comm, size_t bytes, bool on_gpu, struct reservation *made);
    void (*release)(struct comm *comm, struct reservation *reservation);

    /* Whether a graph holds any of its work. Any thread may ask, once init is over. */
    bool (*has_graphs)(const struct comm *comm);

    /* Runs the schedule that was made from the calls. */
    enum status (*run)(struct comm *comm, struct schedule *schedule, const struct call *calls,
                       size_t count);
    enum status (*drain)(struct comm *comm);

    /* Undoes as much of open, prepare and connect as was done, and releases the routers and the
     * gateway. It may wait for all work on the GPU. */
    void (*close)(struct comm *comm);
};

extern const struct executor executor_host;
extern const struct executor executor_gpu;

#endif
