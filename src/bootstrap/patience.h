/* How long a rank waits for others during set-up, and what cuts that short. */
#ifndef TUTTI_BOOTSTRAP_PATIENCE_H
#define TUTTI_BOOTSTRAP_PATIENCE_H

#include "src/base/clock.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>

struct patience {
    unsigned seconds;                            /* 0 for no limit */
    const atomic_bool *aborted, *parent_aborted; /* either may be NULL */
    int64_t until_ms;                            /* once it has begun */
};

/* Counts its seconds from now. */
struct patience patience_begin(struct patience patience);
struct patience patience_of(unsigned seconds);

/* These move the end of one that has begun: by `seconds`, or to at most `seconds` from now. */
struct patience patience_extend(struct patience patience, unsigned seconds);
struct patience patience_limit(struct patience patience, unsigned seconds);

bool patience_aborted(struct patience patience);

/* Waits a little for the sockets, which may be none. False if none is ready and it is time to give
 * up, with errno ETIMEDOUT for the limit and ECANCELED for an abort. */
bool patience_poll(struct patience patience, struct pollfd *sockets, unsigned count);

#endif
