/* The reductions as docs/numerics.md defines them, one element at a time. This shares no code
 * with the library, and converts narrow floats by arithmetic where the library moves bits. */
#ifndef TUTTI_TESTS_REFERENCE_H
#define TUTTI_TESTS_REFERENCE_H

#define TUTTI_NO_CUDA_HEADERS
#include <nccl.h>

#include <stdbool.h>

/* Stands for an operation from ncclRedOpCreatePreMulSum. */
#define PREMUL_SUM ncclNumOps

/* Elements are passed as their bits. */
typedef uint64_t element;

size_t element_bytes(ncclDataType_t type);
bool is_float(ncclDataType_t type);
const char *reference_type_name(ncclDataType_t type);

double float_value(ncclDataType_t type, element bits);

/* Rounds to nearest, ties to even. The 8-bit types saturate. */
element float_element(ncclDataType_t type, double value);

/* `scalars` is read for PREMUL_SUM only. */
element reference_reduce(ncclDataType_t type, ncclRedOp_t op, int ranks, const element *inputs,
                         const element *scalars);

/* Equal bits, or both NaN. */
bool same_element(ncclDataType_t type, element a, element b);

/* A value that depends on every bit of `seed`. Floats are mostly near 1, so that every term counts,
 * and sometimes special or arbitrary. With `exact` they are small integers, whose sum over 8 ranks
 * is the same in any order and precision from bf16 up. */
element random_element(ncclDataType_t type, uint64_t seed, bool exact);

uint64_t scramble(uint64_t value);

#endif
