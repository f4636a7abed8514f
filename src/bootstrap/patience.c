#include "src/bootstrap/patience.h"

#include <errno.h>

enum { POLL_MS = 20 };

/* With room to be extended. */
static const int64_t never_ms = INT64_MAX / 2;

struct patience patience_begin(struct patience patience)
{
    patience.until_ms = patience.seconds ? now_ms() + 1000 * (int64_t)patience.seconds : never_ms;
    return patience;
}

struct patience patience_of(unsigned seconds)
{
    return patience_begin((struct patience){.seconds = seconds});
}

struct patience patience_extend(struct patience patience, unsigned seconds)
{
    patience.until_ms += 1000 * (int64_t)seconds;
    return patience;
}

struct patience patience_limit(struct patience patience, unsigned seconds)
{
    int64_t limit_ms = patience_of(seconds).until_ms;
    if (limit_ms < patience.until_ms)
        patience.until_ms = limit_ms;
    return patience;
}

bool patience_aborted(struct patience patience)
{
    return (patience.aborted && *patience.aborted) ||
           (patience.parent_aborted && *patience.parent_aborted);
}

static bool patience_lasts(struct patience patience)
{
    if (patience_aborted(patience))
        errno = ECANCELED;
    else if (now_ms() > patience.until_ms)
        errno = ETIMEDOUT;
    else
        return true;
    return false;
}

bool patience_poll(struct patience patience, struct pollfd *sockets, unsigned count)
{
    return poll(sockets, count, POLL_MS) > 0 || patience_lasts(patience);
}
