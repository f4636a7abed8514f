#include "src/comm/windows/registry.h"

#include "algorithms/windows/plan.h"
#include "src/cuda/context.h"

#include <stdlib.h>

/* Enqueueing takes the lock, so nothing that may wait for a GPU is done under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t visitor_left = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, space) spaces;

void registry_add_space(struct space *space)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&spaces, space, link);
    space->comm->windows = space;
    pthread_mutex_unlock(&lock);
}

void registry_add_window(struct window *window)
{
    pthread_mutex_lock(&lock);
    window->registered = true;
    LIST_INSERT_HEAD(&window->space->windows, window, link);
    pthread_mutex_unlock(&lock);
}

uint64_t registry_find_room(const struct space *space, uint64_t from, uint64_t bytes)
{
    const struct window *window;
    pthread_mutex_lock(&lock);
    for (uint64_t tried = UINT64_MAX; tried != from;) {
        tried = from;
        LIST_FOREACH (window, &space->windows, link)
            if (window->state != WINDOW_UNMAPPED && window->start < from + bytes &&
                from < window->end)
                from = window->end;
    }
    pthread_mutex_unlock(&lock);
    return from;
}

uint32_t registry_find_slot(const struct space *space)
{
    bool taken[MAX_WINDOWS + 1] = {0};
    const struct window *window;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (window, &space->windows, link)
        taken[window->slot] = true;
    pthread_mutex_unlock(&lock);
    uint32_t slot = 0;
    while (taken[slot])
        slot++;
    return slot;
}

/* ---- Handles ---- */

static struct window *window_of(const void *handle)
{
    struct space *space;
    struct window *window;
    LIST_FOREACH (space, &spaces, link) {
        LIST_FOREACH (window, &space->windows, link)
            if (window->registered && space_descriptors(space) + window->slot == handle)
                return window;
    }
    return NULL;
}

bool window_look_up(const void *handle, struct window_view *view)
{
    pthread_mutex_lock(&lock);
    const struct window *window = window_of(handle);
    bool found = window && window->state == WINDOW_MAPPED;
    if (found) {
        const struct space *space = window->space;
        *view = (struct window_view){space->comm,
                                     window->request.buffer,
                                     window->request.bytes,
                                     space->transit.domain.layout.ranks,
                                     space->origin + window->offset,
                                     space->stride,
                                     window->offset,
                                     window->multicast ? space->multicast.address + window->offset
                                                       : NULL};
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void window_free(struct window *window)
{
    free(window->segments);
    free(window);
}

static void drop_if_unused(struct window *window)
{
    if (window->registered || window->state != WINDOW_UNMAPPED)
        return;
    LIST_REMOVE(window, link);
    window_free(window);
}

bool window_deregister(const struct comm *comm, const void *handle)
{
    pthread_mutex_lock(&lock);
    struct window *window = window_of(handle);
    bool found = window && window->space->comm == comm;
    if (found) {
        window->registered = false;
        drop_if_unused(window);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* ---- Calls ---- */

/* Gives the newest symmetric window that has all of the buffer, and notes where. */
static const struct window *locate(const struct space *space, const char *buffer, uint64_t bytes,
                                   uint64_t *offset, bool *multicast)
{
    const struct window *window;
    LIST_FOREACH (window, &space->windows, link) {
        const struct window_request *request = &window->request;
        size_t before = (uintptr_t)buffer - (uintptr_t)request->buffer;
        if (window->registered && window->state == WINDOW_MAPPED && request->symmetric &&
            before < request->bytes && bytes <= request->bytes - before) {
            *offset = window->offset + before;
            *multicast &= window->multicast;
            break;
        }
    }
    return window;
}

static void place(const struct space *space, struct call *call)
{
    struct exposure exposed = passage_exposure(call, space->comm->options.ranks);
    struct placement offered = {.multicast = true};
    const struct window *send = NULL, *recv = NULL;
    if (exposed.send)
        send = locate(space, call->send, exposed.send, &offered.send, &offered.multicast);
    if (exposed.recv)
        recv = locate(space, call->recv, exposed.recv, &offered.recv, &offered.multicast);
    if (!(send || recv) || (exposed.send && !send) || (exposed.recv && !recv))
        return;
    struct placement placement = passage_place(&space->comm->model, call, offered);
    if (placement.lanes && (!send || window_is_current(send, call->send, exposed.send)) &&
        (!recv || window_is_current(recv, call->recv, exposed.recv)))
        call->placement = placement;
}

void windows_place(const struct comm *comm, struct call *call)
{
    if (!comm->windows || comm->options.ranks == 1)
        return;
    pthread_mutex_lock(&lock);
    if (comm->windows) /* another thread may have aborted it */
        place(comm->windows, call);
    pthread_mutex_unlock(&lock);
}

/* ---- Unmapping. The static functions are called with the lock. ---- */

static void unmap(struct window *window)
{
    struct space *space = window->space;
    struct visit visit;
    window->state = WINDOW_UNMAPPING;
    space->visitors++;
    pthread_mutex_unlock(&lock);
    if (context_enter_relaxed(space->control.context, &visit) == STATUS_OK) {
        window_unmap(window);
        context_leave(&visit);
    }
    pthread_mutex_lock(&lock);
    window->state = WINDOW_UNMAPPED;
    drop_if_unused(window);
    space->visitors--;
    pthread_cond_broadcast(&visitor_left);
}

static struct window *first_deregistered(const struct space *space)
{
    struct window *window;
    LIST_FOREACH (window, &space->windows, link)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed one has left the list */
        if (!window->registered && window->state == WINDOW_MAPPED)
            break;
    return window;
}

static struct window *first_on(const char *allocation)
{
    struct space *space;
    struct window *window;
    LIST_FOREACH (space, &spaces, link) {
        LIST_FOREACH (window, &space->windows, link)
            for (uint32_t i = 0; window->state == WINDOW_MAPPED && i < window->own.segments; i++)
                if (window->segments[i].address == allocation &&
                    !segment_is_current(&window->segments[i]))
                    return window;
    }
    return NULL;
}

bool registry_has_deregistered(const struct space *space)
{
    pthread_mutex_lock(&lock);
    bool any = first_deregistered(space);
    pthread_mutex_unlock(&lock);
    return any;
}

void registry_release_deregistered(struct space *space)
{
    pthread_mutex_lock(&lock);
    for (struct window *window; (window = first_deregistered(space));)
        unmap(window);
    pthread_mutex_unlock(&lock);
}

void windows_forget(const char *allocation)
{
    pthread_mutex_lock(&lock);
    for (struct window *window; (window = first_on(allocation));)
        unmap(window);
    pthread_mutex_unlock(&lock);
}

void registry_close(struct comm *comm)
{
    struct space *space = comm->windows;
    if (!space)
        return;
    pthread_mutex_lock(&lock);
    comm->windows = NULL;
    LIST_REMOVE(space, link);
    while (space->visitors > 0)
        pthread_cond_wait(&visitor_left, &lock);
    pthread_mutex_unlock(&lock);

    struct visit visit;
    bool entered = context_enter_relaxed(space->control.context, &visit) == STATUS_OK;
    for (struct window *window = LIST_FIRST(&space->windows), *next; window; window = next) {
        next = LIST_NEXT(window, link);
        if (entered && window->state == WINDOW_MAPPED)
            window_unmap(window);
        window_free(window);
    }
    if (entered) {
        space_close(space);
        context_leave(&visit);
    }
    free(space);
}
