/* libcudart: a thin client of the simulated driver. The two APIs share handles and error codes. */
#ifndef GPUSIM_RUNTIME_RUNTIME_H
#define GPUSIM_RUNTIME_RUNTIME_H

#include "tests/gpusim/driver/api.h"

#include <cuda_runtime_api.h>

/* What a call needs first. The runtime sets these up when they are missing. */
enum need { NEEDS_NOTHING, NEEDS_DRIVER, NEEDS_CONTEXT };

#pragma GCC visibility push(hidden)
CUresult runtime_begin(const char *function, enum need need);
cudaError_t runtime_end(CUresult status);
#pragma GCC visibility pop

/* Defines an entry point whose work is one expression of type CUresult. */
#define ENTRY(name, need, parameters, work)                           \
    cudaError_t name parameters                                       \
    {                                                                 \
        CUresult status = runtime_begin(__func__, need);              \
        return runtime_end(status == CUDA_SUCCESS ? (work) : status); \
    }

#endif
