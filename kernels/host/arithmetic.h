/* Reducing and scaling arrays on the CPU, with the same results as the GPU's unicast kernels. */
#ifndef TUTTI_KERNELS_HOST_ARITHMETIC_H
#define TUTTI_KERNELS_HOST_ARITHMETIC_H

#include "algorithms/reduction.h"

/* Pointers need no alignment. `result` may be one of the sources. */
struct arithmetic {
    const char *name;
    void (*reduce)(char *result, const char *const *sources, uint32_t count, size_t bytes,
                   const struct reduction *reduction);
    void (*scale)(char *result, const char *source, size_t bytes,
                  const struct reduction *reduction);

    /* Between narrow floats, of which there are `bytes` bytes, and f32. */
    void (*widen)(char *wide, const char *source, size_t bytes, const struct reduction *reduction);
    void (*narrow)(char *result, const char *wide, size_t bytes, const struct reduction *reduction);

    /* Adds the square of each value to the sum of its strand, as algorithms/work.h deals them. */
    void (*add_squares)(float *strands, const float *values, size_t count);
};

/* arithmetic.c is compiled once for each. */
extern const struct arithmetic arithmetic_portable;
#ifdef __x86_64__
extern const struct arithmetic arithmetic_avx2;
#endif

/* The fastest that this processor can run. */
const struct arithmetic *arithmetic_best(void);

#endif
