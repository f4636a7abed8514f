/* What kernels tell the host: counts that only they can see not to fit, and whom they wait for. */
#ifndef TUTTI_BASE_ALARM_H
#define TUTTI_BASE_ALARM_H

#include "src/base/portable.h"

/* A sender's fault can cause a receiver's, so the greatest is the one to tell of. */
enum count_fault { COUNTS_FIT, COUNTS_OVERFILL, COUNTS_OVERDRAW };

/* What one rank finds when it lays its counts end to end: the first that does not fit. */
struct verdict {
    uint64_t fault; /* an enum count_fault */
    int64_t rows;
    uint64_t rows_before, capacity;
    uint32_t rank, peer;
    uint64_t padding; /* to whole vectors */
};

enum {
    REPORT_INTERVAL_MS = 100,
    /* A rank of the domain has the report of its place. Those of other domains share the rest. */
    NEAR_REPORTS = 72,
    FAR_REPORTS = 64,
    STAMP_HISTORY = 256,
};

struct report {
    uint64_t wait; /* the peer's place, or rank if it is far, above the milliseconds so far */

    /* Not 0 once a message has come in the wrong envelope. */
    uint64_t sent_envelope, expected_envelope;
    uint64_t sender; /* one more than its place or rank */
};

/* Only a long wait writes here. Nothing is ever cleared: a wait goes on while its word changes.
 * Each word is true by itself, so the words need no order and any of their writers may win. */
struct stall {
    uint64_t beat;  /* changes with every report */
    uint64_t entry; /* the launch's, in the journal */
    uint64_t stamp; /* the latest that lane 0 has told of */
    struct report reports[NEAR_REPORTS + FAR_REPORTS];

    /* By number. Between domains a rank can end a collective that others make differently, so there
     * every launch leaves its stamp. */
    uint64_t stamps[STAMP_HISTORY];
};

/* In host memory. A domain's `abort` points to the first member. */
struct alarm {
    uint32_t abort;
    struct verdict verdict; /* written once, with a release before `fault` */
    struct stall stall;
    uint64_t abandoned; /* not 0 once a lane has given up its work */
};

/* A launch's place among those with collectives, counted from 1, above a digest of its calls. */
PORTABLE uint64_t stamp_make(uint64_t number, uint32_t digest)
{
    return number << 32 | digest;
}

PORTABLE uint32_t stamp_number(uint64_t stamp)
{
    return (uint32_t)(stamp >> 32);
}

PORTABLE uint32_t stamp_digest(uint64_t stamp)
{
    return (uint32_t)stamp;
}

/* What goes before a message, for its receiver to check. It is never 0. A collective's is like a
 * stamp, but has the number of the lane's own work, and its top bit clear. */
PORTABLE uint64_t envelope_of_collective(uint64_t number, uint32_t digest)
{
    return stamp_make(number & INT32_MAX, digest);
}

PORTABLE bool envelope_has_length(uint64_t envelope)
{
    return envelope >> 63;
}

PORTABLE uint64_t envelope_of_length(uint64_t bytes)
{
    return ~bytes;
}

PORTABLE uint64_t length_in_envelope(uint64_t envelope)
{
    return ~envelope;
}

#endif
