#include "src/base/laps.h"

#include "src/base/span.h"

#include <time.h>

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void laps_start(struct laps *laps)
{
    *laps = (struct laps){.latest_ms = milliseconds()};
}

void laps_end_phase(struct laps *laps, const char *name)
{
    double before = laps->latest_ms;
    laps->latest_ms = milliseconds();
    text_append(laps->text, sizeof laps->text, "%s%s %.1f ms", *laps->text ? ", " : "", name,
                laps->latest_ms - before);
}
