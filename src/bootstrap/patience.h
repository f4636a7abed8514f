/* How long a rank waits for others during set-up, and what cuts that short. */
#ifndef TUTTI_BOOTSTRAP_PATIENCE_H
#define TUTTI_BOOTSTRAP_PATIENCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct patience {
    unsigned seconds;                            /* 0 for no limit */
    const atomic_bool *aborted, *parent_aborted; /* the second may be NULL */
};

int64_t now_ms(void);

/* Waits a little for the socket. False once it is time to give up on a wait that began at
 * `began_ms`, with errno EAGAIN for the limit and ECANCELED for an abort. */
bool patience_poll(const struct patience *patience, int64_t began_ms, int socket, bool *readable);

#endif
