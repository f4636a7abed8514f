#ifndef GPUSIM_DRIVER_RESIDENCY_H
#define GPUSIM_DRIVER_RESIDENCY_H

#include <stddef.h>

/* How many such blocks one multiprocessor holds at once. Needs no lock. */
int residency_blocks(unsigned threads, size_t shared_bytes);

#endif
