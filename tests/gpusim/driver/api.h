/* cuda.h with every version of every function declared under the name of its symbol. */
#ifndef GPUSIM_DRIVER_API_H
#define GPUSIM_DRIVER_API_H

#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL

/* Returns from the caller on any status but success. Use it only while owning nothing. */
#define TRY(expression)                     \
    do {                                    \
        CUresult try_status = (expression); \
        if (try_status != CUDA_SUCCESS)     \
            return try_status;              \
    } while (0)

/* Defines a symbol whose versions behave alike. */
#define ALIAS(name, target) __typeof__(target)(name) __attribute__((alias(#target)))

#endif
