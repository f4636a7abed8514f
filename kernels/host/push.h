/* Copying into a peer's arena, in whichever of two ways is faster for that peer.
 *
 * Between cores that share a cache, plain stores are about twice as fast as stores that stream past
 * the caches. Between sockets or chiplets it is the other way round, since each plain store must
 * first win its line back from the reader. Threads move, and a virtual machine hides which case
 * holds, so now and then a copy times one half of itself in each way. Peers see no difference. */
#ifndef TUTTI_KERNELS_HOST_PUSH_H
#define TUTTI_KERNELS_HOST_PUSH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CPU_LINE_BYTES = 64 };

/* Below this, the fence after streaming stores costs more than they can save. */
enum { LEAST_STREAMED_BYTES = 4 << 10 };

/* What is known of the way to one peer. It starts as zeros. */
struct habit {
    bool streams;
    uint32_t pushes_until_trial;
};

/* A later release covers the stores of both. The first takes at least a line, and only streams on
 * x86-64. */
void stream_copy(char *to, const char *from, size_t bytes);
void push(struct habit *habit, char *to, const char *from, size_t bytes);

#endif
