/* The few names that nvcc provides by itself, so that clang-tidy can parse our CUDA sources without
 * the toolkit's headers, which are usually too new for it. Only scripts/lint uses this. */
#ifndef TUTTI_LINT_CUDA_H
#define TUTTI_LINT_CUDA_H

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#include <__clang_cuda_builtin_vars.h>

extern "C" __device__ void *memcpy(void *to, const void *from, __SIZE_TYPE__ bytes);
extern "C" __device__ void *memset(void *to, int value, __SIZE_TYPE__ bytes);

#endif
