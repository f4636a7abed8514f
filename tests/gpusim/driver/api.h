/* cuda.h with every version of every function declared under the name of its symbol. */
#ifndef GPUSIM_DRIVER_API_H
#define GPUSIM_DRIVER_API_H

#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL

/* Defines a symbol whose versions behave alike. */
#define ALIAS(name, target) __typeof__(target)(name) __attribute__((alias(#target)))

#endif
