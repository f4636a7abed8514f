/* The process's windows. Programs ask about a handle, and free memory, on any thread and with no
 * communicator in hand. */
#ifndef TUTTI_COMM_WINDOWS_REGISTRY_H
#define TUTTI_COMM_WINDOWS_REGISTRY_H

#include "src/comm/windows/window.h"

/* Both take over what they are given. */
void registry_add_space(struct space *space);
void registry_add_window(struct window *window);

/* For the thread that registers, since what is free then stays so. The first gives the lowest
 * offset from `from` on at which so many bytes are free, and the second MAX_WINDOWS for none. */
uint64_t registry_find_room(const struct space *space, uint64_t from, uint64_t bytes);
uint32_t registry_find_slot(const struct space *space);

/* Unmapping may wait for the GPU, which deregistering must not. So a deregistered window stays
 * until this is called, when no kernel can be using it. */
bool registry_has_deregistered(const struct space *space);
void registry_release_deregistered(struct space *space);

/* Frees the communicator's space and its windows, if it has any. No kernel may be using them. */
void registry_close(struct comm *comm);

void window_free(struct window *window);

#endif
