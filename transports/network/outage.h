/* The time from a link's failure until puts get through again: which NICs to try, how long to
 * pause, when to give up and with what words, and when to try for home. */
#ifndef TUTTI_TRANSPORTS_NETWORK_OUTAGE_H
#define TUTTI_TRANSPORTS_NETWORK_OUTAGE_H

#include "transports/network/adapters.h"

/* A new link that has carried nothing by then is given up, without waiting for the NIC to. */
enum { TRIAL_MS = 2000 };

/* All zeros, there is none. */
struct outage {
    bool lasts;
    uint32_t attempt; /* the links that started in it and failed */
    int64_t spent_ms; /* with puts that wait, also just before it began */
    int64_t counted_until_ms;
    struct failure cause;
    bool cause_is_peers;
    int64_t homing_ms; /* outlives it */
};

/* Notes this thread's latest failure, and begins an outage if there is none. */
void outage_note(struct outage *outage, enum status status);

/* Notes what the peer says is wrong at its end. */
void outage_hear(struct outage *outage, uint32_t peer, const struct card *words);

/* What is wrong at this end, or "". */
const char *outage_own_cause(const struct outage *outage);

/* Time counts only while a put waits, and from when one last got through. */
void outage_restart_clock(struct outage *outage);

/* Counts the time of an attempt, or of a part of one. */
void outage_count(struct outage *outage);

/* Counts too, and gives the pause before the next. */
int64_t outage_pause_ms(struct outage *outage);

enum status outage_give_up(const struct outage *outage, uint32_t rank, uint32_t peer);

/* Puts get through the adapter at `place`. Gives the time after which to try for home. */
int64_t outage_end(struct outage *outage, const struct adapters *adapters, uint32_t place,
                   uint32_t peer);

#endif
