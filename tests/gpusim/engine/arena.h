/* Memory for one launch. Its chunks pass from launch to launch, which saves faulting them in. */
#ifndef GPUSIM_ENGINE_ARENA_H
#define GPUSIM_ENGINE_ARENA_H

#include <stddef.h>

struct arena {
    struct chunk *chunks;
    size_t used; /* of the first chunk */
};

/* Aligned to a cache line, and not cleared. */
void *arena_take(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_zeroed(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void arena_release(struct arena *arena);

#endif
