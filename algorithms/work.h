/* Planned calls, as an executor receives them. */
#ifndef TUTTI_ALGORITHMS_WORK_H
#define TUTTI_ALGORITHMS_WORK_H

#include "algorithms/reduction.h"
#include "src/base/layout.h"

/* Each is a function in algorithms/, and gets a kernel in each executor. */
#define FOR_EACH_ALGORITHM(X)                   \
    X(REDUCE_ONESHOT_FLAG, reduce_oneshot_flag) \
    X(REDUCE_ONESHOT, reduce_oneshot)           \
    X(REDUCE_TWOSHOT_FLAG, reduce_twoshot_flag) \
    X(REDUCE_TWOSHOT, reduce_twoshot)           \
    X(REDUCE_MULTICAST, reduce_multicast)       \
    X(COPY_DIRECT_FLAG, copy_direct_flag)       \
    X(COPY_DIRECT, copy_direct)                 \
    X(COPY_RELAY, copy_relay)                   \
    X(COPY_LOCAL, copy_local)                   \
    X(EXCHANGE_MESSAGES, exchange_messages)

enum algorithm {
#define ENUMERATE(constant, function) constant,
    FOR_EACH_ALGORITHM(ENUMERATE)
#undef ENUMERATE
        ALGORITHM_COUNT
};

enum { NO_ROOT = MAX_DOMAIN_RANKS };

/* The buffers are cut into chunks, which are dealt to the lanes in turn. A lane moves one chunk per
 * step, as one part per rank. Blocks or messages may follow the struct. */
struct work {
    const char *send;
    char *recv;
    uint64_t bytes; /* of the buffer, or of the longest block that any rank has */
    uint32_t chunk_bytes;
    uint32_t part_bytes;
    uint32_t lanes;
    uint32_t first_lane;
    uint32_t root;
    uint32_t queues; /* of an exchange */
    enum algorithm algorithm;
    uint32_t record_bytes; /* with what follows */
    struct reduction reduction;
};

/* What goes to one rank or comes from it. The one-hop algorithms have a block to send for each
 * rank, and if they only copy, then one to receive for each. */
struct block {
    char *address;
    uint64_t bytes;
};

enum direction { DIRECTION_SEND, DIRECTION_RECEIVE, DIRECTION_LOCAL };

/* Messages of one direction and distance form a queue. The heads of all queues come first. */
struct message {
    const char *from; /* unless it is received */
    char *to;         /* unless it is sent */
    uint64_t bytes;
    uint64_t share;    /* lane i moves the i-th stretch of this length */
    uint16_t next;     /* the index of its successor in the queue, or 0 */
    uint16_t distance; /* from the sender up to the receiver, around the ranks */
    enum direction direction;
};

PORTABLE const struct block *work_blocks(const struct work *work)
{
    return (const struct block *)(work + 1);
}

PORTABLE const struct message *work_messages(const struct work *work)
{
    return (const struct message *)(work + 1);
}

/* The most that CUDA takes as a kernel's parameters. */
enum { BATCH_BYTES = 32760 };

/* What one launch does: `works` records, one after another from `first` on. */
struct batch_head {
    struct domain domain;
    uint32_t works;
    struct work first;
};

union batch {
    struct batch_head head;
    char bytes[BATCH_BYTES];
};

PORTABLE const struct work *work_after(const struct work *work)
{
    return (const struct work *)((const char *)work + work->record_bytes);
}

#endif
