/* Planned calls, as an executor receives them. */
#ifndef TUTTI_ALGORITHMS_WORK_H
#define TUTTI_ALGORITHMS_WORK_H

#include "algorithms/reduction.h"
#include "src/base/layout.h"

/* Those that reduce come first. */
enum collective {
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_REDUCESCATTER,
    COLLECTIVE_REDUCE,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_COUNT,

    /* What else a call can be. */
    MESSAGE_SEND = COLLECTIVE_COUNT,
    MESSAGE_RECEIVE,
};

/* Each is a function in algorithms/, and gets a kernel in each executor. Those that use the
 * network come last. */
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
    X(NORM_LOCAL, norm_local)                   \
    X(EXCHANGE_MESSAGES, exchange_messages)     \
    X(COLLECTIVE_ACROSS, collective_across)     \
    X(EXCHANGE_COUNTED, exchange_counted)       \
    X(EXCHANGE_ACROSS, exchange_across)

enum algorithm {
#define ENUMERATE(constant, function) constant,
    FOR_EACH_ALGORITHM(ENUMERATE)
#undef ENUMERATE
        ALGORITHM_COUNT
};

#define NO_ROOT UINT32_MAX

/* The buffers are cut into chunks, which are dealt to the lanes in turn. A lane moves one chunk per
 * step, as one part per rank. Blocks, messages or a route may follow, and then a norm. */
struct work {
    const char *send;
    char *recv;
    uint64_t bytes; /* of the buffer, or of the longest block that any rank has */
    uint32_t chunk_bytes;
    uint32_t part_bytes;
    uint32_t lanes;
    uint32_t first_lane;
    uint32_t root;
    uint16_t queues;      /* of an exchange */
    uint16_t norm_offset; /* in the record, or 0 */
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

/* What becomes of each row of an all-reduce's result. The work's `recv` holds the sums. */
struct norm {
    const char *residual; /* or NULL */
    char *residual_out;   /* or NULL, if there is no residual */
    const char *weight;
    char *output;
    const char *scale;  /* an f32 if the output is e4m3, or else NULL */
    uint32_t row_bytes; /* 0 for a call that has no norm */
    float epsilon, weight_offset;
};

/* Squares are summed by stretch, and within a stretch by strand: vector i is in strand i % 32. */
enum {
    NORM_STRANDS = 32,
    NORM_STRETCH_BYTES = 2 * NORM_STRANDS * VECTOR_BYTES,
    NORM_STRETCHES = 512, /* that a team can have in hand */
    NORM_ELEMENT_BYTES = 2,
    MAX_ROW_BYTES = NORM_STRETCHES * NORM_STRETCH_BYTES,
};

/* With what algorithms/norm.h needs to know of the work's cut. */
struct planned_norm {
    struct norm norm;
    uint32_t row_stretches;
    uint32_t arrivals;        /* which of a lane's counts of arrivals are this work's */
    uint8_t reach[MAX_LANES]; /* by place: how many later lanes may have a piece of its rows */
};

/* The unicast reductions, whose chunks are dealt to the lanes in turn, and the norm alone. */
PORTABLE bool can_have_norm(enum algorithm algorithm)
{
    return algorithm < REDUCE_MULTICAST || algorithm == NORM_LOCAL;
}

/* Those of the collectives themselves, where there are peers. */
PORTABLE bool can_have_stamp(enum algorithm algorithm)
{
    return algorithm < COPY_LOCAL || algorithm == COLLECTIVE_ACROSS;
}

enum direction { DIRECTION_SEND, DIRECTION_RECEIVE, DIRECTION_LOCAL };

/* Messages of one direction and distance form a queue. The heads of all queues come first. */
struct message {
    const char *from; /* unless it is received */
    char *to;         /* unless it is sent */
    uint64_t bytes;
    uint64_t share;    /* lane i moves the i-th stretch of this length */
    uint16_t next;     /* the index of its successor in the queue, or 0 */
    uint16_t distance; /* from the sender up to the receiver, around the domain's ranks */
    uint8_t direction;
    bool remote; /* its peer is in another domain, and the distance is around all ranks */
};

/* An all-to-all of rows whose counts are in memory. */
struct counted {
    const char *send;
    char *recv;
    const int64_t *send_counts;
    int64_t *recv_counts;
    uint64_t send_rows, recv_rows; /* that the buffers have room for */
    uint64_t row_bytes;            /* 0 for a call of another kind */
};

/* algorithms/counted.h explains the rest. */
struct planned_counts {
    struct counted counted;
    const int64_t *heard;     /* by rank: what it sends to this one */
    struct verdict *verdicts; /* by rank */
    uint32_t rank, ranks;     /* of all domains */
    uint32_t least_share;
    uint32_t members[MAX_DOMAIN_RANKS]; /* the ranks of this domain, by place */
};

/* algorithms/rails.h has them. All but the last are in the order of the setting's words. */
enum rail_schedule { RAIL_DIRECT, RAIL_BUTTERFLY, RAIL_TREE, RAIL_RING, RAIL_ORDERED, RAIL_COUNT };

/* How a collective between domains runs. Every chunk has `items` items in each of its passes. */
struct rail_route {
    uint64_t all_items;
    enum collective collective;
    enum rail_schedule schedule;
    uint32_t domains, rails;
    uint32_t groups; /* of so many ranks as there are rails, in the largest domain */
    uint32_t passes, items, steps, window;
    uint32_t core; /* the domains that a butterfly joins */
    uint32_t root_domain, root_place;
    uint32_t widening; /* how many times its own size an element has on the way */
    uint32_t lag;
};

/* algorithms/moves.h explains the shapes. */
PORTABLE bool is_sliced(enum collective collective)
{
    return collective == COLLECTIVE_ALLREDUCE || collective == COLLECTIVE_REDUCE ||
           collective == COLLECTIVE_BROADCAST;
}

PORTABLE bool is_packed(enum collective collective)
{
    return collective == COLLECTIVE_ALLTOALL || collective == COLLECTIVE_GATHER;
}

PORTABLE const struct rail_route *work_route(const struct work *work)
{
    return (const struct rail_route *)(work + 1);
}

PORTABLE const struct block *work_blocks(const struct work *work)
{
    return (const struct block *)(work + 1);
}

PORTABLE const struct planned_norm *work_norm(const struct work *work)
{
    return (const struct planned_norm *)((const char *)work + work->norm_offset);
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

/* The teams that a batch needs. */
PORTABLE uint32_t batch_lanes(const struct batch_head *batch)
{
    uint32_t lanes = 0;
    const struct work *work = &batch->first;
    for (uint32_t i = 0; i < batch->works; i++, work = work_after(work))
        lanes = larger(lanes, work->first_lane + work->lanes);
    return smaller(lanes, batch->domain.layout.lanes);
}

#endif
