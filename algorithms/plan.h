/* The cost model, which turns a call into an algorithm and its geometry. It sees only what all
 * ranks agreed on at init, so all of them make the same plan. */
#ifndef TUTTI_ALGORITHMS_PLAN_H
#define TUTTI_ALGORITHMS_PLAN_H

#include "algorithms/work.h"
#include "src/base/layout.h"

enum collective { COLLECTIVE_ALLREDUCE, COLLECTIVE_ALLTOALL, COLLECTIVE_COUNT };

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

struct model {
    const struct speeds *speeds;
    struct layout layout;
    uint32_t min_lanes;
    bool multicast;
    enum algorithm forced[COLLECTIVE_COUNT]; /* ALGORITHM_COUNT leaves the choice to the model */
};

struct call {
    enum collective collective;
    const void *send;
    void *recv;
    uint64_t bytes; /* as in struct work; never 0 */
    struct reduction reduction;
    void *stream;
};

struct plan {
    enum algorithm algorithm;
    struct work work;
    double microseconds; /* modelled, without the launch */
};

struct plan plan_call(const struct model *model, const struct call *call);

/* Whether any call would use multicast if there were some. Switches have few groups to give. */
bool model_wants_multicast(const struct model *model);

/* The algorithm that a setting's word names, or ALGORITHM_COUNT. */
enum algorithm algorithm_find(enum collective collective, const char *name);
const char *algorithm_name(enum algorithm algorithm);
bool algorithm_uses_flags(enum algorithm algorithm);

#endif
