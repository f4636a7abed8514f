#include "src/api/chore.h"

#include "src/base/thread.h"

#include <stdlib.h>

bool chore_always_blocks(const struct chore *chore)
{
    return chore->kind == CHORE_DESTROY || chore->kind == CHORE_REGISTER;
}

bool chore_blocks(const struct chore *chore)
{
    return chore_always_blocks(chore) ||
           (chore->parent ? chore->parent : chore->handle)->comm->options.blocking;
}

void chore_hold(const struct chore *chore)
{
    handle_retain(chore->handle);
    handle_retain(chore->parent);
}

static void let_go(const struct chore *chore)
{
    handle_release(chore->handle);
    handle_release(chore->parent);
}

static enum status connect_or_name_rank(struct comm *comm)
{
    enum status status = comm_connect(comm);
    return name_rank(status, comm->options.rank);
}

static enum status take_step(const struct chore *chore)
{
    struct comm *comm = chore->handle->comm;
    switch (chore->kind) {
    case CHORE_CONNECT: return connect_or_name_rank(comm);
    case CHORE_DRAIN: return comm_drain(comm);
    case CHORE_REGISTER: return window_register(comm, chore->request, (void **)chore->window);
    default: return handle_destroy(chore->handle);
    }
}

static struct failure carry_out(const struct chore *chore)
{
    struct failure outcome = {0};
    failure_keep_first(&outcome, take_step(chore));
    return outcome;
}

static void withdraw_handle(const struct chore *chore)
{
    if (chore->holder)
        *chore->holder = NULL;
    handle_destroy(chore->handle);
}

/* The handle may have been aborted meanwhile. */
static void end_joining(ncclComm_t handle, enum status status)
{
    enum handle_state joining = HANDLE_JOINING;
    atomic_compare_exchange_strong(&handle->state, &joining,
                                   status == STATUS_OK ? HANDLE_READY : HANDLE_FAILED);
}

enum status chore_perform(const struct chore *chore)
{
    struct failure outcome = carry_out(chore);
    if (chore->kind == CHORE_CONNECT && (outcome.status != STATUS_OK || !chore->holder))
        withdraw_handle(chore);
    else if (chore->kind == CHORE_CONNECT)
        end_joining(chore->handle, STATUS_OK);
    let_go(chore);
    return failure_restore(&outcome);
}

/* A handle that the program has given up must still be freed. */
void chore_cancel(const struct chore *chore)
{
    if (chore->kind == CHORE_CONNECT || chore->kind == CHORE_DESTROY)
        withdraw_handle(chore);
    let_go(chore);
}

/* The parent is told last: a program that polls it may use the child at once. */
static void report(const struct chore *chore, const struct failure *outcome)
{
    if (chore->kind == CHORE_CONNECT)
        end_joining(chore->handle, outcome->status);
    handle_end_chore(chore->handle, outcome);
    if (chore->parent)
        handle_end_chore(chore->parent, outcome);
}

static void *run_in_background(void *argument)
{
    struct chore *chore = argument;
    struct failure outcome = carry_out(chore);
    if (chore->kind == CHORE_CONNECT && !chore->holder)
        handle_destroy(chore->handle);
    report(chore, &outcome);
    let_go(chore);
    free(chore);
    return NULL;
}

enum status chore_start(const struct chore *chore)
{
    handle_begin_chore(chore->handle);
    if (chore->parent)
        handle_begin_chore(chore->parent);

    struct chore *copy = malloc(sizeof *copy);
    if (copy)
        *copy = *chore;
    struct failure failure = {0};
    failure_keep_first(&failure,
                       copy ? thread_start(run_in_background, copy, NULL) : fail_out_of_memory());
    if (failure.status == STATUS_OK)
        return STATUS_IN_PROGRESS;
    free(copy);
    report(chore, &failure);
    chore_cancel(chore);
    return failure_restore(&failure);
}
