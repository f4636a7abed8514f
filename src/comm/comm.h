/* A communicator: one rank's end of a group that runs collectives together. */
#ifndef TUTTI_COMM_COMM_H
#define TUTTI_COMM_COMM_H

#include "src/comm/agreement.h"
#include "transports/mapping.h"

#include <pthread.h>
#include <stdatomic.h>

/* In place of a device ordinal. */
enum { COMM_CURRENT_DEVICE = -1, COMM_HOST = -2 };

struct comm_options {
    struct ticket ticket;
    uint32_t rank;
    uint32_t ranks;
    int device;
    uint32_t min_lanes, max_lanes; /* 0 for unset; the environment overrides them */
};

struct comm {
    struct comm_options options; /* `device` becomes the ordinal that is in use */
    struct profile profile;
    struct failure early_failure; /* from comm_create, to be told to the peers */

    struct model model;
    struct domain domain;
    struct mapping mapping;
    const struct executor *executor;
    struct gpu *gpu;

    uint32_t host_abort_word;
    uint32_t *abort_word; /* the host's address of what domain.abort points to */
    atomic_bool aborted;

    /* Abort may come from another thread. It waits on this for a call that is under way, and a call
     * that is yet to be made keeps the memory alive with a reference. */
    pthread_mutex_t in_use;
    atomic_uint references;
    bool closed;
};

/* The local half of init, for the thread whose device is meant. It waits for no peer. */
enum status comm_create(const struct comm_options *options, struct comm **comm);

/* The collective half, for any thread. */
enum status comm_connect(struct comm *comm);

/* Fails once the communicator takes no more work. */
enum status comm_check_usable(const struct comm *comm);

/* Waits for the work that this rank has enqueued. */
enum status comm_drain(struct comm *comm);

/* Makes every wait of this rank give up soon. It never blocks. */
void comm_abort(struct comm *comm);

/* Drains, then frees all but the struct, which goes with the last reference. */
enum status comm_close(struct comm *comm);

struct comm *comm_retain(struct comm *comm);
void comm_release(struct comm *comm);

#endif
