/* The addresses that a warp polls. They show when it is spinning, and then when it is worth running
 * again. Both are only hints: the launch also runs idle blocks from time to time. */
#ifndef GPUSIM_ENGINE_WATCH_H
#define GPUSIM_ENGINE_WATCH_H

#include <stdbool.h>
#include <stdint.h>

enum { WATCHES = 16 };

/* One lane's place in a strong load, and what it and the whole warp saw. */
struct watches {
    uint32_t count; /* ever added; the oldest are replaced */
    uint8_t sizes[WATCHES];
    const uint8_t *hosts[WATCHES];
    uint64_t values[WATCHES];
    uint64_t digests[WATCHES];
};

enum sight { SIGHT_FIRST, SIGHT_SAME, SIGHT_CHANGED };

/* Compares it with what the warp saw there the last time. */
enum sight watches_note(struct watches *watches, const uint8_t *host, const uint8_t *seen,
                        unsigned size, uint64_t digest);
bool watches_changed(struct watches *watches);

#endif
