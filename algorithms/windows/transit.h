/* Collectives on windows, as a kernel receives them. Every rank has all ranks' windows mapped at
 * evenly spaced addresses, so data goes from one program's buffer to another's with no arena. */
#ifndef TUTTI_ALGORITHMS_WINDOWS_TRANSIT_H
#define TUTTI_ALGORITHMS_WINDOWS_TRANSIT_H

#include "algorithms/work.h"

enum {
    /* A team is so many crews, and a crew moves a tile at a time, with all its loads in flight. */
    CREW_MEMBERS = 32,
    TEAM_CREWS = 16,
    CREW_STRIDE = CREW_MEMBERS * VECTOR_BYTES,

    /* The vectors that a member has in a tile: where each takes one load, and where each takes one
     * from every rank. */
    SINGLE_LOAD_VECTORS = 8,
    PEER_SUM_VECTORS = 2,

    MAX_PASSAGES = 16,
};

/* One rank's share of one collective. An address in a window is that of rank 0's copy.
 *
 *                    from             to
 *   all-reduce       window, summed   window, on every rank
 *   reduce-scatter   window, summed   local
 *   all-gather       local            window, on every rank
 *   all-to-all       local, by block  window, block r on rank r
 *
 * Both point to the body, which is whole vectors, aligned on the side of the window. */
struct passage {
    const char *from;
    char *to;
    uint64_t body;
    double weight;       /* of each term of a sum */
    uint32_t head, tail; /* the bytes before and after the body */
    uint32_t lanes;
    uint32_t first_target, targets; /* the ranks whose copies of `to` are written, in a circle */
    enum collective collective;
    enum format format;
    bool multicast; /* for the body */
};

/* What one launch does. Its collectives are of one group, so none depends on another. */
struct transit {
    struct domain domain;
    char *gates[MAX_DOMAIN_RANKS]; /* each rank's, by lane */
    uint64_t stride;               /* from one rank's copy of a window to the next one's */
    uint64_t to_multicast;         /* from rank 0's copy to the address of all copies */
    uint32_t count;
    struct passage passages[MAX_PASSAGES];
};

/* algorithms/windows/gates.h explains it. */
enum crossing { CROSSING_IN, CROSSING_OUT, CROSSINGS };

struct gate {
    uint64_t launches;                           /* of this lane, or STEP_ABORTED */
    uint64_t words[CROSSINGS][MAX_DOMAIN_RANKS]; /* by the rank that writes them */
};

#endif
