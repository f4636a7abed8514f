#include "tests/gpusim/engine/arena.h"

#include <pthread.h>
#include <stdlib.h>

#include "tests/gpusim/engine/support.h"

enum { CHUNK_BYTES = 512 << 10 };

struct chunk {
    struct chunk *next;
    size_t size;
    _Alignas(64) char bytes[];
};

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct chunk *spare;

static struct chunk *new_chunk(size_t size)
{
    pthread_mutex_lock(&spare_lock);
    struct chunk *chunk = size == CHUNK_BYTES ? spare : NULL;
    if (chunk)
        spare = chunk->next;
    pthread_mutex_unlock(&spare_lock);
    if (!chunk)
        chunk = ptx_aligned(sizeof *chunk + size);
    chunk->size = size;
    return chunk;
}

void *arena_take(struct arena *arena, size_t size)
{
    size = round_up(size, 64);
    if (!arena->chunks || arena->used + size > arena->chunks->size) {
        struct chunk *chunk = new_chunk(larger(size, CHUNK_BYTES));
        chunk->next = arena->chunks;
        *arena = (struct arena){chunk, 0};
    }
    arena->used += size;
    return arena->chunks->bytes + arena->used - size;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

void arena_release(struct arena *arena)
{
    pthread_mutex_lock(&spare_lock);
    while (arena->chunks) {
        struct chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        if (chunk->size == CHUNK_BYTES) {
            chunk->next = spare;
            spare = chunk;
        } else {
            free(chunk);
        }
    }
    pthread_mutex_unlock(&spare_lock);
}
