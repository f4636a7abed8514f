/* Element types, and a reduction in the form that kernels execute.
 *
 * Twelve types and six operations come down to nine formats and three ways to combine:
 * signedness and the direction of a comparison become bits to flip, an average becomes a weight or
 * a divisor, and a pre-multiplied sum scales its input on the way out. */
#ifndef TUTTI_ALGORITHMS_REDUCTION_H
#define TUTTI_ALGORITHMS_REDUCTION_H

#include "src/base/portable.h"

/* In the order of ncclDataType_t. */
enum type {
    TYPE_I8,
    TYPE_U8,
    TYPE_I32,
    TYPE_U32,
    TYPE_I64,
    TYPE_U64,
    TYPE_F16,
    TYPE_F32,
    TYPE_F64,
    TYPE_BF16,
    TYPE_E4M3,
    TYPE_E5M2,
    TYPE_COUNT,
};

/* In the order of ncclRedOp_t. */
enum op { OP_SUM, OP_PRODUCT, OP_MAX, OP_MIN, OP_AVERAGE, OP_COUNT };

enum format {
    FORMAT_U8,
    FORMAT_U32,
    FORMAT_U64,
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_F32,
    FORMAT_F64,
    FORMAT_E4M3,
    FORMAT_E5M2,
    FORMAT_COUNT,
};

enum combine { COMBINE_SUM, COMBINE_PRODUCT, COMBINE_MIN, COMBINE_COUNT };

/* The most that one reduction combines: a whole domain, and a few partial results. */
enum { MAX_TERMS = 76 };

enum scaling { SCALING_NONE, SCALING_BY_VALUE, SCALING_BY_POINTER };

/* What a rank multiplies its own input by. The product is rounded to the element type. */
struct scale {
    enum scaling scaling;
    uint64_t scalar; /* the bits of one element, or its address */
};

struct reduction {
    enum format format;
    enum combine combine;
    uint32_t element_bytes;
    bool is_signed;
    uint32_t divisor;  /* of an integer sum, which wraps first and is then truncated toward zero */
    uint32_t partials; /* the first so many terms are sums themselves, and have their weight */
    double weight;     /* of each term of a floating-point sum */
    uint64_t flip;     /* XORed into each 8 bytes before and after COMBINE_MIN */
    struct scale scale;
};

/* Divides the low `bytes` bytes of `sum`. The bits above them are of no account. */
PORTABLE uint64_t reduction_divide(uint64_t sum, uint32_t bytes, bool is_signed, uint32_t divisor)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * bytes);
    bool negative = is_signed && (sum >> (8 * bytes - 1) & 1);
    uint64_t quotient = ((negative ? 0 - sum : sum) & mask) / divisor;
    return (negative ? 0 - quotient : quotient) & mask;
}

#ifndef __CUDACC__

size_t type_bytes(enum type type);
const char *type_name(enum type type);

struct reduction reduction_make(enum type type, enum op op, uint32_t ranks);

/* Whether two have the same effect, apart from their scales. */
bool reductions_alike(const struct reduction *a, const struct reduction *b);

/* Rewrites a reduction as the plain sum that an NVLink switch computes, if it has such a form. */
bool reduction_fit_switch(struct reduction *reduction);

#endif

#endif
