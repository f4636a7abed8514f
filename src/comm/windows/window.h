/* One window, and the mapping of its memory. The driver shares whole allocations, so a window takes
 * in all that its buffer touches: its segments. The context must be current in each call. */
#ifndef TUTTI_COMM_WINDOWS_WINDOW_H
#define TUTTI_COMM_WINDOWS_WINDOW_H

#include "src/comm/windows/space.h"
#include "src/comm/windows/windows.h"

struct segment {
    char *address;
    size_t bytes;
    uint64_t buffer_id;
    vmm_handle handle;
};

/* What one rank brings to a window. */
struct extent {
    uint64_t lead;  /* from the first segment's start to the buffer */
    uint64_t bytes; /* of all segments */
    uint64_t segments;
};

struct window {
    LIST_ENTRY(window) link;
    struct space *space;
    struct window_request request;
    struct segment *segments;
    struct extent own;

    uint64_t start, end; /* of its room in each stretch */
    uint64_t offset;     /* of the buffers there */
    uint32_t slot;       /* of its descriptor */
    bool multicast;

    /* What unmapping must undo. */
    struct {
        char *address;
        size_t bytes;
    } copies[MAX_DOMAIN_RANKS];
    uint32_t bound_segments;

    /* Under the registry's lock. */
    bool registered;
    enum { WINDOW_MAPPED, WINDOW_UNMAPPING, WINDOW_UNMAPPED } state;
};

/* Finds the segments. STATUS_USAGE says that such memory cannot be a window. */
enum status window_survey(struct window *window, const struct comm *comm);

/* All ranks call this together, once they have agreed on the offset, and get the same `refusal`. */
enum status window_map(struct window *window, const struct extent *extents, struct courier *courier,
                       struct failure *refusal);

/* Undoes as much of both as was done. It may wait for the GPU. */
void window_unmap(struct window *window);

/* Programs free memory that is still registered, and may then get other memory at its address. The
 * second looks at the segments of these bytes. */
bool segment_is_current(const struct segment *segment);
bool window_is_current(const struct window *window, const char *address, size_t bytes);

#endif
