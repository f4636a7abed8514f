/* Moves a router's counters to where days of work would take them. */
#ifndef TUTTI_TESTS_EXPERTS_AGEING_H
#define TUTTI_TESTS_EXPERTS_AGEING_H

#include "tests/support/job.h"

/* For the first lane and slot of the rank's one router, between domains, while all are idle. */
void set_batches_done(const struct rank *rank, uint64_t batches);

#endif
