/* Reading memory that may have been taken away. A program may reset its GPU or exit with a
 * communicator alive, which unmaps what its kernels report in. */
#ifndef TUTTI_BASE_PEEK_H
#define TUTTI_BASE_PEEK_H

#include "src/base/portable.h"

#include <unistd.h>

/* Passing through `probe`, an empty pipe that does not block, turns a fault into EFAULT. */
static inline bool peek(void *to, const void *from, size_t bytes, const int probe[2])
{
    enum { PIECE_BYTES = 4096 }; /* which any pipe holds */
    for (size_t at = 0; at < bytes; at += PIECE_BYTES) {
        ssize_t piece = smaller(bytes - at, PIECE_BYTES);
        ssize_t written = write(probe[1], (const char *)from + at, piece);
        if (written <= 0 || read(probe[0], (char *)to + at, written) != piece)
            return false;
    }
    return true;
}

#endif
