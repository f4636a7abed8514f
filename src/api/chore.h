/* The steps in the life of a communicator that may wait for a peer or for the device. */
#ifndef TUTTI_API_CHORE_H
#define TUTTI_API_CHORE_H

#include "src/api/handle.h"
#include "src/comm/windows/windows.h"

struct chore {
    enum { CHORE_CONNECT, CHORE_DRAIN, CHORE_DESTROY, CHORE_REGISTER } kind;
    ncclComm_t handle;
    ncclComm_t parent;
    ncclComm_t *holder; /* the program's copy of a new handle, or NULL if it gets none */
    struct window_request request;
    ncclWindow_t *window; /* for the program, once that is registered */
};

/* Whether the program waits for it, rather than polling. For some it does on any communicator. */
bool chore_always_blocks(const struct chore *chore);
bool chore_blocks(const struct chore *chore);

/* A chore is held from its call until it has been performed, started or cancelled. */
void chore_hold(const struct chore *chore);
enum status chore_perform(const struct chore *chore);
void chore_cancel(const struct chore *chore);

/* In the background, after which it gives STATUS_IN_PROGRESS. */
enum status chore_start(const struct chore *chore);

#endif
