/* The driver's side of tests/gpusim/nic.h. */
#ifndef GPUSIM_DRIVER_NIC_H
#define GPUSIM_DRIVER_NIC_H

#include "tests/gpusim/nic.h"

/* Tells of an access that a system call has made, which matters only in pinned memory. It needs no
 * lock, and any process may call it. */
void nic_note(uint64_t address, size_t bytes, bool writes);

#endif
