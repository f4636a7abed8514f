/* What a process tells `tutti status`. It listens on an abstract Unix socket whose name begins with
 * BULLETIN_SOCKET, and hands each caller of its own user, or root, a file of these records. */
#ifndef TUTTI_BASE_BULLETIN_H
#define TUTTI_BASE_BULLETIN_H

#include "src/base/status.h"

#include <stdint.h>

#define BULLETIN_SOCKET "tutti-status-"

enum { BULLETIN_VERSION = 1, BULLETIN_CALLS = 8, BULLETIN_WAITS = 16 };

struct identity {
    char host[68];
    uint32_t process;
};

/* For one communicator. */
struct bulletin {
    uint32_t version;
    uint32_t name; /* the same on all its ranks */
    uint32_t rank, ranks;
    int32_t device; /* negative for host memory */
    struct identity identity;
    char state[16];
    char cause[FAILURE_BYTES];

    uint32_t call_count; /* the latest first */
    struct {
        uint64_t number;
        char text[128];
    } calls[BULLETIN_CALLS];

    uint32_t wait_count;
    struct {
        uint32_t rank, lasted_ms;
        struct identity identity;
        char call[128];
        char doing[224];
    } waits[BULLETIN_WAITS];
};

#endif
