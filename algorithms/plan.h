/* The cost model, which turns a call into an algorithm and its geometry. It sees only what all
 * ranks agreed on at init, so all of them make the same plan. */
#ifndef TUTTI_ALGORITHMS_PLAN_H
#define TUTTI_ALGORITHMS_PLAN_H

#include "algorithms/cluster.h"
#include "algorithms/speeds.h"
#include "algorithms/work.h"

/* A set of algorithms, with a bit for each. */
typedef uint32_t algorithms;

/* What a setting picks for calls up to a size of the whole buffer, where they can use it. */
struct preference {
    uint64_t most_bytes;
    algorithms algorithms;
};

enum { MOST_PREFERENCES = 6 };

struct model {
    const struct speeds *speeds;
    struct cluster cluster;
    struct layout layout; /* of this rank's domain; all have the same lanes and parts */
    uint32_t min_lanes;
    bool multicast;
    algorithms allowed[COLLECTIVE_COUNT];                              /* never empty */
    struct preference preferences[COLLECTIVE_COUNT][MOST_PREFERENCES]; /* the first that fits */

    /* Between domains. */
    uint32_t slot_bytes;      /* the longest message */
    uint32_t forced_schedule; /* as a bit, or 0 */
    bool reproducible;
    double nic_rate; /* of the slowest rank */
};

/* What one call asks for, within what the model allows. Zero asks for nothing. */
struct wishes {
    uint32_t min_lanes, max_lanes;
    algorithms algorithms;
};

/* How a call skips the arena: see algorithms/windows/plan.h. */
struct placement {
    uint64_t send, recv; /* the offsets among the windows of the buffers that peers touch, or 0 */
    uint32_t lanes;      /* 0 for a call that does not */
    bool multicast;
};

struct call {
    enum collective collective;
    const char *send;
    char *recv;
    uint64_t bytes;        /* of one block where the collective has blocks; 0 only for a message */
    uint32_t root;         /* or a message's peer, or NO_ROOT */
    uint32_t inner_groups; /* that had ended in its group before it */
    enum type type;        /* as the program named them, which for a send is only for the record */
    enum op op;            /* OP_COUNT for one that it made */
    struct reduction reduction;
    struct norm norm;
    struct wishes wishes;
    struct counted counted; /* the rows that follow, if this is the all-to-all of their counts */
    struct placement placement;
    void *stream;
    void *launched; /* an event to record at the launch, or NULL */
};

struct plan {
    struct work work;        /* with nothing after it yet */
    double microseconds;     /* modelled, without the launch */
    struct rail_route route; /* between domains */
};

struct plan plan_call(const struct model *model, const struct call *call);

/* For the norm of a call alone, whose sums are already at `sums`. */
struct plan plan_norm(const struct model *model, const struct call *call, const char *sums);

/* The work for a call, before it has been cut. */
struct work plan_work(const struct call *call, enum algorithm algorithm);

/* As many lanes as are worthwhile, within what the model and the call allow. */
uint32_t plan_lanes(const struct model *model, struct wishes wishes, uint64_t worthwhile);

/* Both ends of a message must cut it alike, whatever else is in their groups. */
uint64_t plan_share(const struct model *model, uint64_t message_bytes);

/* Writes the work for the rows of a call that has them, with its struct planned_counts. */
void plan_counted(const struct model *model, uint32_t rank, const struct call *call,
                  struct work *work);

/* For messages that take so many rounds, and put so many bytes on the busier direction of a link,
 * or if they are `remote` of a NIC. */
double plan_exchange_microseconds(const struct model *model, uint64_t bytes, uint64_t rounds,
                                  bool remote);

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
