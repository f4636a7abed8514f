/* Handles of virtual memory management, for physical memory and multicast objects alike. */
#ifndef GPUSIM_DRIVER_VMM_H
#define GPUSIM_DRIVER_VMM_H

#include "tests/gpusim/driver/call.h"

/* Makes what `wanted` describes, and a handle to it. */
CUresult vmm_create(const struct allocation *wanted, CUmemGenericAllocationHandle *handle);
CUmemGenericAllocationHandle vmm_adopt(int slot); /* takes over a hold on it */
CUresult vmm_find(CUmemGenericAllocationHandle handle, int *slot);

#endif
