/* A world for the library's sockets in which an input plays every peer. The linker sends the
 * library's calls here, where each socket is one of a local pair: no address is ever dialled or
 * listened on. Time passes only when the library waits, tokens are zero, and a thread that it
 * starts runs to its end at once.
 *
 * An input is a byte that picks the scene, and then speeches with CUE between them. A speech is a
 * byte of manners, and then all that one peer says on one connection. */
#ifndef TUTTI_TESTS_FUZZ_STAGE_H
#define TUTTI_TESTS_FUZZ_STAGE_H

#include "src/bootstrap/address.h"
#include "tests/fuzz/target.h"

#define CUE "\n--\n"

enum manner {
    CALLS = 0,
    ANSWERS = 1 << 0, /* the library's next call, or its next local socket */
    HANGS_UP = 1 << 1,
};

void stage_open(const uint8_t *speeches, size_t bytes);

/* Insists that the library has closed all its sockets. */
void stage_close(void);

void stage_pass_time(int64_t ms);

/* Any will do. */
union address stage_address(void);

/* What the library has said to the first peer that CALLS, or ANSWERS. Gives its length. */
size_t stage_overhear(enum manner manner, void *words, size_t capacity);

#endif
