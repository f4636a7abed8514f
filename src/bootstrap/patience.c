#include "src/bootstrap/patience.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

enum { POLL_MS = 20 };

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool patience_poll(const struct patience *patience, int64_t began_ms, int socket, bool *readable)
{
    *readable = poll(&(struct pollfd){socket, POLLIN, 0}, 1, POLL_MS) > 0;
    bool aborted = *patience->aborted || (patience->parent_aborted && *patience->parent_aborted);
    bool late = patience->seconds && now_ms() - began_ms > 1000 * (int64_t)patience->seconds;
    errno = aborted ? ECANCELED : EAGAIN;
    return !aborted && (*readable || !late);
}
