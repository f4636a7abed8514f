/* The times of consecutive phases, as text for the log. */
#ifndef TUTTI_BASE_LAPS_H
#define TUTTI_BASE_LAPS_H

#include <stdint.h>

struct laps {
    int64_t latest_ns;
    char text[160];
};

void laps_start(struct laps *laps);
void laps_end_phase(struct laps *laps, const char *name);

#endif
