/* Windows: buffers of the program that all ranks of a communicator have mapped. A window's handle
 * is the device address of its descriptor. */
#ifndef TUTTI_COMM_WINDOWS_WINDOWS_H
#define TUTTI_COMM_WINDOWS_WINDOWS_H

#include "src/comm/comm.h"

struct window_request {
    char *buffer;
    size_t bytes;
    bool symmetric; /* collectives may use it */
};

/* Whether registering is worth a meeting. It is the same on all ranks. */
static inline bool windows_are_possible(const struct comm *comm)
{
    return comm->allows_windows && comm->model.cluster.domains == 1 &&
           (comm->options.ranks == 1 || comm->rung <= RUNG_VMM);
}

/* All ranks call this together. If any cannot have the window, all get NULL. Only a meeting that
 * fails is an error. */
enum status window_register(struct comm *comm, struct window_request request, void **handle);

/* Local, and waits for nothing. False if the communicator has no such window. */
bool window_deregister(const struct comm *comm, const void *handle);

struct window_view {
    const struct comm *comm;
    char *buffer;
    size_t bytes;
    uint32_t ranks;
    char *first; /* rank 0's copy */
    uint64_t stride;
    uint64_t offset; /* in the multicast range */
    char *multicast; /* or NULL */
};

/* False if no communicator has such a window, or its memory has been freed. */
bool window_look_up(const void *handle, struct window_view *view);

/* Sets the call's placement if it is to skip the arena. */
void windows_place(const struct comm *comm, struct call *call);

/* Unmaps the windows on an allocation that the program has freed, whether or not it has
 * deregistered them. It may wait for the GPU. */
void windows_forget(const char *allocation);

#endif
