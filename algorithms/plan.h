/* The cost model, which turns a call into an algorithm and its geometry. It sees only what all
 * ranks agreed on at init, so all of them make the same plan. */
#ifndef TUTTI_ALGORITHMS_PLAN_H
#define TUTTI_ALGORITHMS_PLAN_H

#include "algorithms/work.h"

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

/* Times are in microseconds, rates in bytes per microsecond. */
struct speeds {
    double hop;
    double fence;
    double link;           /* one rank's stores to its peers */
    double multicast_link; /* the same, for traffic that the switch sums or spreads */
    double team;           /* what one team copies */
    double line_cost;      /* a team's effort per byte of lines, relative to a bulk copy */
};

extern const struct speeds speeds_ampere, speeds_hopper, speeds_blackwell, speeds_host;

/* A set of algorithms, with a bit for each. */
typedef uint32_t algorithms;

struct model {
    const struct speeds *speeds;
    struct layout layout;
    uint32_t min_lanes;
    bool multicast;
    algorithms allowed[COLLECTIVE_COUNT]; /* never empty */
};

/* What one call asks for, within what the model allows. Zero asks for nothing. */
struct wishes {
    uint32_t min_lanes, max_lanes;
    algorithms algorithms;
};

struct call {
    enum collective collective;
    const char *send;
    char *recv;
    uint64_t bytes;        /* of one block where the collective has blocks; 0 only for a message */
    uint32_t root;         /* or a message's peer, or NO_ROOT */
    uint32_t inner_groups; /* that had ended in its group before it */
    struct reduction reduction;
    struct wishes wishes;
    void *stream;
    void *launched; /* an event to record at the launch, or NULL */
};

struct plan {
    struct work work;    /* with nothing after it yet */
    double microseconds; /* modelled, without the launch */
};

struct plan plan_call(const struct model *model, const struct call *call);

/* Both ends of a message must cut it alike, whatever else is in their groups. */
uint64_t plan_share(const struct model *model, uint64_t message_bytes);

/* For messages that take so many rounds, and put so many bytes on the busier direction of a link.
 */
double plan_exchange_microseconds(const struct model *model, uint64_t bytes, uint64_t rounds);

/* Whether any call would use multicast if there were some. Switches have few groups to give. */
bool model_wants_multicast(const struct model *model);

algorithms algorithms_of(enum collective collective);
algorithms algorithms_possible(const struct model *model, const struct call *call);
algorithms algorithms_with_flags(void);
bool algorithm_uses_flags(enum algorithm algorithm);

/* The collective's algorithm that a setting's word names, or none. */
algorithms algorithms_named(enum collective collective, const char *name);
const char *algorithm_name(enum algorithm algorithm);

#endif
