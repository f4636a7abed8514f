#include "src/base/laps.h"

#include "src/base/clock.h"
#include "src/base/span.h"

void laps_start(struct laps *laps)
{
    *laps = (struct laps){.latest_ns = now_ns()};
}

void laps_end_phase(struct laps *laps, const char *name)
{
    int64_t before = laps->latest_ns;
    laps->latest_ns = now_ns();
    text_append(laps->text, sizeof laps->text, "%s%s %.1f ms", *laps->text ? ", " : "", name,
                (double)(laps->latest_ns - before) / 1e6);
}
