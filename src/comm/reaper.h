/* Closing a communicator may have to wait: for kernels that are queued behind another's, for graphs
 * that can still be launched, and in driver calls that wait for the whole GPU. So a thread does it,
 * and the caller waits for that thread only so long. Usually that is long enough. */
#ifndef TUTTI_COMM_REAPER_H
#define TUTTI_COMM_REAPER_H

#include "src/base/status.h"

#include <semaphore.h>
#include <stdatomic.h>

enum close_stage { CLOSE_OPEN, CLOSE_SETTLING, CLOSE_AWAITING_GRAPHS, CLOSE_RELEASING };

struct reaper {
    _Atomic enum close_stage stage;
    struct failure outcome; /* of settling, once that is over */
    sem_t done;
    atomic_bool alone; /* the caller has stopped waiting */
};

struct comm;

/* Settles the communicator, and releases it once no graph holds its work. */
enum status reaper_run(struct comm *comm);

#endif
