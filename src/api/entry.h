/* What all entry points share: their twins, ranges and argument checks. */
#ifndef TUTTI_API_ENTRY_H
#define TUTTI_API_ENTRY_H

#define TUTTI_NO_CUDA_HEADERS
#include <tutti.h>

#include "src/api/range.h"
#include "src/comm/comm.h"

/* Begins the definition of an entry point and its `pnccl` twin. */
#define ENTRY(result, name, ...)                               \
    result p##name(__VA_ARGS__) __attribute__((alias(#name))); \
    result name(__VA_ARGS__)

/* For entry points that own nothing. */
#define CHECK(call)                       \
    do {                                  \
        enum status checked = (call);     \
        if (checked != STATUS_OK)         \
            return (ncclResult_t)checked; \
    } while (0)

#define not_null(pointer) check_not_null(__func__, pointer, #pointer)

static inline enum status check_not_null(const char *function, const void *pointer,
                                         const char *name)
{
    return pointer ? STATUS_OK : fail(STATUS_ARGUMENT, "%s: %s is NULL.", function, name);
}

/* Adds the rank to the text of a system or driver call that has failed during init, unless
 * that names one. */
enum status name_rank(enum status status, uint32_t rank);

enum status check_type(const char *function, ncclDataType_t type);

#endif
