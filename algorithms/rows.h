/* How the rows of a norm lie across the lanes of its work. */
#ifndef TUTTI_ALGORITHMS_ROWS_H
#define TUTTI_ALGORITHMS_ROWS_H

#include "algorithms/work.h"

/* Writes the norm into the work's record. No two works of a batch may have the same `arrivals`. */
void rows_fill(struct work *work, const struct norm *norm, uint32_t arrivals);

#endif
