/* For headers that gcc compiles as C and nvcc as device code. */
#ifndef TUTTI_BASE_PORTABLE_H
#define TUTTI_BASE_PORTABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static __device__ __forceinline__
#define SELDOM static __device__ __noinline__
#define NOT_UNROLLED _Pragma("unroll 1")
#else
#define PORTABLE static inline __attribute__((always_inline, unused))
#define SELDOM static __attribute__((cold, noinline, unused))
#define NOT_UNROLLED
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

PORTABLE uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

PORTABLE uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

PORTABLE uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

PORTABLE uint64_t round_up(uint64_t value, uint64_t unit)
{
    return divide_up(value, unit) * unit;
}

#endif
