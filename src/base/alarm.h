/* How a kernel ends its communicator over counts that only it can see. */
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

/* In host memory. A domain's `abort` points to the first member. */
struct alarm {
    uint32_t abort;
    struct verdict verdict; /* written once, with a release before `fault` */
};

#endif
