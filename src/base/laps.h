/* The times of consecutive phases, as text for the log. */
#ifndef TUTTI_BASE_LAPS_H
#define TUTTI_BASE_LAPS_H

struct laps {
    double latest_ms;
    char text[160];
};

void laps_start(struct laps *laps);
void laps_end_phase(struct laps *laps, const char *name);

#endif
