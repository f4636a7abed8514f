/* NVTX ranges, by which a profiler shows the calls. */
#ifndef TUTTI_API_RANGE_H
#define TUTTI_API_RANGE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* From here to the end of the block. `bytes` becomes the payload, unless it is 0. */
#define SIZED_RANGE(function, bytes)                                     \
    const bool ranged __attribute__((cleanup(range_end), unused)) =      \
        !atomic_load_explicit(&ranges_unwanted, memory_order_relaxed) && \
        range_push(function, bytes)

#define RANGE() SIZED_RANGE(__func__, 0)

/* Set by the first range, if it finds no profiler. */
extern atomic_bool ranges_unwanted;

/* Returns whether there is a range to pop. */
bool range_push(const char *name, uint64_t bytes);
void range_pop(void);

static inline void range_end(const bool *pushed)
{
    if (*pushed)
        range_pop();
}

#endif
