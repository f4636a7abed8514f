/* Device memory for the program, behind ncclMemAlloc and ncclMemFree. */
#ifndef TUTTI_CUDA_ALLOCATOR_H
#define TUTTI_CUDA_ALLOCATOR_H

#include "src/base/status.h"

#include <stddef.h>

/* On the current device; `bytes` is not 0. */
enum status device_allocate(size_t bytes, void **address);
enum status device_free(void *address);

#endif
