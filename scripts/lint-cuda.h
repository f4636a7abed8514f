/* What nvcc provides by itself, so that clang-tidy can parse our CUDA sources without the toolkit's
 * device headers, which are usually too new for it. Only scripts/lint uses this. */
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

/* Each group needs those before it. */
#include <__clang_cuda_math_forward_declares.h>

#include <climits>
#include <cmath>
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <__clang_cuda_builtin_vars.h>
#include <__clang_cuda_libdevice_declares.h>

#include <__clang_cuda_device_functions.h>

#include <__clang_cuda_math.h>

#include <__clang_cuda_cmath.h>

extern "C" cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared_bytes = 0,
                                         cudaStream_t stream = nullptr);
__device__ unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift);
__device__ unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift);
__device__ unsigned atomicAdd(unsigned *address, unsigned value);
__device__ unsigned long long atomicMin(unsigned long long *address, unsigned long long value);
__device__ unsigned __match_any_sync(unsigned mask, unsigned value);
__device__ int __dp4a(int a, int b, int c);
__host__ __device__ unsigned __vimax_s16x2_relu(unsigned a, unsigned b);
__host__ __device__ unsigned __vimin3_u16x2(unsigned a, unsigned b, unsigned c);
extern "C" __device__ void *memcpy(void *to, const void *from, __SIZE_TYPE__ bytes);
extern "C" __device__ void *memset(void *to, int value, __SIZE_TYPE__ bytes);

#endif
