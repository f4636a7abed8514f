/* One planned call, as an executor receives it. */
#ifndef TUTTI_ALGORITHMS_WORK_H
#define TUTTI_ALGORITHMS_WORK_H

#include "algorithms/reduction.h"

/* Each is a function in algorithms/, and gets a kernel in each executor. */
#define FOR_EACH_ALGORITHM(X)                         \
    X(ALLREDUCE_ONESHOT_FLAG, allreduce_oneshot_flag) \
    X(ALLREDUCE_TWOSHOT_FLAG, allreduce_twoshot_flag) \
    X(ALLREDUCE_TWOSHOT, allreduce_twoshot)           \
    X(ALLREDUCE_MULTICAST, allreduce_multicast)       \
    X(ALLTOALL_DIRECT_FLAG, alltoall_direct_flag)     \
    X(ALLTOALL_DIRECT, alltoall_direct)               \
    X(LOCAL_COPY, local_copy)

enum algorithm {
#define ENUMERATE(constant, function) constant,
    FOR_EACH_ALGORITHM(ENUMERATE)
#undef ENUMERATE
        ALGORITHM_COUNT
};

/* The buffer is cut into chunks, which are dealt to the lanes in turn. A lane moves one chunk per
 * step, as one part per rank. */
struct work {
    const char *send;
    char *recv;
    uint64_t bytes; /* of an all-reduce's buffer, or of one block of an all-to-all */
    uint32_t chunk_bytes;
    uint32_t part_bytes;
    uint32_t lanes;
    struct reduction reduction;
};

#endif
