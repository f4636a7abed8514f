/* What an ncclComm_t points to: a communicator, and the state of it that a program can see. */
#ifndef TUTTI_API_HANDLE_H
#define TUTTI_API_HANDLE_H

#include "src/api/entry.h"

#include <sys/queue.h>

/* An operation made by ncclRedOpCreatePreMulSum. */
struct made_op {
    LIST_ENTRY(made_op) link;
    ncclRedOp_t id;
    enum type type;
    struct scale scale;
};

enum handle_state {
    HANDLE_ENDED = 0,
    HANDLE_JOINING = 0x54757400, /* unlikely values, to tell a handle from other memory */
    HANDLE_FAILED,               /* to join, in the background */
    HANDLE_READY,
    HANDLE_REVOKED,
    HANDLE_FINALIZED,
};

struct ncclComm {
    _Atomic enum handle_state state;
    struct comm *comm;
    LIST_HEAD(, made_op) made_ops;

    /* The program has one, and so has whatever may outlast its abort on another thread. */
    atomic_uint references;

    /* The chores that run in the background, and the first failure of the latest ones. */
    atomic_uint chores;
    atomic_bool has_late_failure;
    struct failure late_failure;
    pthread_mutex_t late_lock;
};

/* Each asks for more than the one before: a live handle; one that has joined and has no chore under
 * way; one that takes collectives. */
enum status check_handle(const char *function, ncclComm_t handle);
enum status check_joined(const char *function, ncclComm_t handle);
enum status check_ready(const char *function, ncclComm_t handle);

enum status handle_create(const struct comm_options *options, ncclComm_t *handle);

/* Closes the communicator and drops the program's reference. */
enum status handle_destroy(ncclComm_t handle);

/* Both take NULL. */
void handle_retain(ncclComm_t handle);
void handle_release(ncclComm_t handle);

void handle_begin_chore(ncclComm_t handle);
void handle_end_chore(ncclComm_t handle, const struct failure *outcome);

/* What ncclCommGetAsyncError gives. Unless there is a failure to tell of, it takes no lock. */
enum status handle_progress(ncclComm_t handle);

#endif
