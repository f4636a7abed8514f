/* The ways in which ranks can reach each other, best first. */
#ifndef TUTTI_COMM_RUNGS_H
#define TUTTI_COMM_RUNGS_H

#include <stdint.h>

/* Multicast is an addition to the first two. On the last, a rank is a domain of its own. */
enum rung { RUNG_FABRIC, RUNG_VMM, RUNG_IPC, RUNG_HOST, RUNG_NETWORK };

/* A set with a bit for each. A rank's always holds the network. */
typedef uint32_t rungs;

static inline rungs rungs_from(enum rung highest)
{
    return (2U << RUNG_NETWORK) - (1U << highest);
}

static inline enum rung best_rung(rungs set)
{
    return (enum rung)__builtin_ctz(set);
}

#endif
