/* The element types and operations under nccl-tests' names, and how elements are encoded. This
 * shares no code with the library, whose results it is there to check. */
#ifndef PERF_ELEMENT_H
#define PERF_ELEMENT_H

#include <nccl.h>
#include <stdbool.h>
#include <string.h>

/* Operations are NCCL's own, and these. */
enum { OP_MULSUM = ncclNumOps, OP_COUNT, OP_NONE = OP_COUNT };

struct element_type {
    const char *name;
    size_t size;
    bool is_signed;
    int fraction_bits; /* 0 for integers */
};

extern const struct element_type element_types[ncclNumTypes];
extern const char *const op_names[OP_COUNT + 1];

/* The nearest floating-point element to `value`, which must be within the type's range. */
uint64_t element_from_real(const struct element_type *type, double value);

/* An integer element, extended to 64 bits. */
uint64_t element_extend(const struct element_type *type, uint64_t bits);

/* Every machine that CUDA runs on is little-endian. Constant sizes keep memcpy inline. */
static inline void element_store(char *elements, size_t size, size_t index, uint64_t bits)
{
    switch (size) {
    case 1: memcpy(elements + index, &bits, 1); break;
    case 2: memcpy(elements + 2 * index, &bits, 2); break;
    case 4: memcpy(elements + 4 * index, &bits, 4); break;
    default: memcpy(elements + 8 * index, &bits, 8); break;
    }
}

static inline uint64_t element_load(const char *elements, size_t size, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, elements + size * index, size);
    return bits;
}

#endif
