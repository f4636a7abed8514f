#ifndef PERF_CLOCK_H
#define PERF_CLOCK_H

#include <time.h>

static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

struct timestamp {
    char text[32];
};

/* Local time, as nccl-tests writes it. */
static inline struct timestamp clock_timestamp(void)
{
    struct timestamp stamp = {""};
    time_t now = time(NULL);
    struct tm local;

    if (localtime_r(&now, &local))
        strftime(stamp.text, sizeof stamp.text, "%Y-%m-%d %H:%M:%S", &local);
    return stamp;
}

#endif
