/* Where a supervisor's events go. Task 0 puts them in the report, and the others pass them up the
 * tree. Barriers and the exit status come back down. A run without a launcher is task 0 alone. */
#ifndef PERF_RELAY_H
#define PERF_RELAY_H

#include <poll.h>

#include "perf/harness/meeting.h"
#include "perf/harness/team.h"

enum { RELAY_LINKS = FAN_OUT + 1 };

struct relay {
    const struct plan *plan;
    struct tree tree;
    struct report *report; /* task 0 only */

    /* Counts of this task and its children. */
    int arrived, done;
    struct sample sample; /* of those that have arrived */

    bool failed;
    struct event failure; /* the first */
    int status;           /* UNSET until it is known */
};

/* Takes an event of this task. */
void relay_event(struct relay *relay, const struct event *event);
void relay_failure(struct relay *relay, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* What to poll, and then taking the events that other tasks have sent. */
void relay_sources(const struct relay *relay, struct pollfd sources[RELAY_LINKS]);
void relay_receive(struct relay *relay, const struct pollfd sources[RELAY_LINKS]);

/* Whether there is nothing left to wait for. */
bool relay_is_over(const struct relay *relay);

/* Ends the report, and returns the exit status of the whole job. */
int relay_end(struct relay *relay);

#endif
