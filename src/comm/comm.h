/* A communicator: one rank's end of a group that runs collectives together. */
#ifndef TUTTI_COMM_COMM_H
#define TUTTI_COMM_COMM_H

#include "src/base/laps.h"
#include "src/comm/agreement.h"
#include "src/comm/descent.h"
#include "src/comm/reaper.h"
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
    struct descent descent; /* with a parent, this stands for the four above */

    /* The environment overrides these. */
    uint32_t min_lanes, max_lanes; /* 0 for unset */
    bool blocking;
    bool mixes_graphs; /* with each other and with eager calls, in no order of the program's own */
};

struct comm {
    struct comm_options options; /* `device` becomes the ordinal that is in use */
    struct profile profile;
    struct laps laps;             /* of init */
    struct failure early_failure; /* from comm_create, to be told to the peers */

    struct model model;
    union batch batch; /* its domain is set at init, and its works by each launch */
    struct mailbox mailbox;
    enum rung rung; /* of this rank's domain */
    rungs failed_rungs;
    struct mapping mapping;
    const struct executor *executor;
    struct gpu *gpu;
    struct gateway *gateway;       /* NULL if there is only one domain */
    struct space *_Atomic windows; /* NULL before the first */
    bool allows_windows;           /* on all ranks */
    struct router *_Atomic routers;
    struct router *retired_routers;  /* closed, but their memory has yet to be released */
    struct patient *_Atomic patient; /* the watch's; NULL for a rank that is alone */
    size_t pool_on_gpu_bytes;
    size_t charged_bytes; /* to its GPU's budget */
    uint32_t neighbours;  /* the ranks on this machine */

    struct alarm host_alarm;
    uint32_t *_Atomic abort_word; /* the host's address of what the domain's `abort` points to */
    atomic_bool revoked, aborted;
    atomic_bool drained;  /* for good */
    atomic_bool forgiven; /* the program has revoked it, and needs to hear of no failure */
    pthread_mutex_t breaking;
    atomic_bool broken;
    struct failure breakage;      /* under that lock until it is broken */
    struct failure failed_launch; /* of its latest call, which the peers then wait for in vain */

    /* Abort may come from another thread. It waits on this for a call that is under way. */
    pthread_mutex_t in_use;
    bool closed;

    _Atomic int64_t aborted_ms;
    struct reaper reaper;
    atomic_uint holders; /* its owner, and the reaper */
};

static inline struct domain *comm_domain(struct comm *comm)
{
    return &comm->batch.head.domain;
}

/* The local half of init, for the thread whose device is meant. It waits for no peer. */
enum status comm_create(const struct comm_options *options, struct comm **comm);

/* The collective half, for any thread. */
enum status comm_connect(struct comm *comm);

/* Fails once the communicator takes no more work. */
enum status comm_check_usable(const struct comm *comm);

/* Waits for the work that this rank has enqueued, after which it takes no more. */
enum status comm_drain(struct comm *comm);

/* Both make every wait of this rank's work give up soon, and never block. An abort also ends its
 * init, and that of its children. */
void comm_revoke(struct comm *comm);
void comm_abort(struct comm *comm);

/* Both take this thread's failure, found while the communicator's work ran, and keep the first. A
 * break also ends its waits. */
void comm_keep_cause(struct comm *comm, enum status status);
void comm_break(struct comm *comm, enum status status);
enum status comm_check_unbroken(const struct comm *comm);

/* Drains, then lets go of the device and the peers, if need be after it has returned. Later calls
 * fail, and a child that is still connecting can finish. */
enum status comm_close(struct comm *comm);
void comm_free(struct comm *comm);

/* For the reaper. Settling drains and takes leave of the peers, but frees nothing that a kernel may
 * use. It may go on after comm_free. */
enum status comm_settle(struct comm *comm);
void comm_let_go(struct comm *comm);

#endif
