/* One call on one rank, with its inputs and the check of every byte that it may touch.
 * Any rank can work out any other's inputs, so checking needs no communication. */
#ifndef TUTTI_TESTS_TRIAL_H
#define TUTTI_TESTS_TRIAL_H

#include "tests/support/job.h"
#include "tests/support/reference.h"

enum kind {
    ALLREDUCE,
    REDUCESCATTER,
    REDUCE,
    ALLTOALL,
    ALLGATHER,
    GATHER,
    SCATTER,
    BROADCAST,
    MESSAGE, /* from `root` to `peer`; other ranks do nothing */
    KINDS,
};

struct trial {
    ncclDataType_t type;
    ncclRedOp_t op;
    size_t count;
    uint64_t seed;
    enum kind kind;
    int root, peer;
    const ncclCollConfig_t *config; /* makes it the call's form with a config */
    bool in_place;
    bool misaligned; /* differently on each rank, and for each buffer */
    bool scalar_on_device;

    /* Filled in by trial_prepare. */
    char *send_block, *recv_block; /* NULL if this rank has none */
    void *scalar;
};

static inline bool kind_reduces(enum kind kind)
{
    return kind <= REDUCE;
}

void trial_prepare(const struct rank *rank, struct trial *trial);

/* Writes the inputs for the current seed, and clears the output. */
void trial_fill(const struct rank *rank, const struct trial *trial);
void trial_issue(const struct rank *rank, const struct trial *trial);
void trial_check(const struct rank *rank, const struct trial *trial);
void trial_release(const struct rank *rank, struct trial *trial);

/* All of the above. The calls are issued back to back, so ranks run ahead of each other. */
void run_trials(const struct rank *rank, struct trial *trials, size_t count);

/* The same in one group. */
void run_grouped(const struct rank *rank, struct trial *trials, size_t count);

/* Makes later communicators use one algorithm, named as in the settings, for a collective. */
void force_algorithm(enum kind kind, const char *name);

/* Shrinks the arena of later communicators, so that small buffers take many steps. */
void use_small_arena(const char *lanes, const char *chunk_bytes);

/* Sets NCCL_COMM_ID to a free port of `host`, which must name 127.0.0.1. */
void fix_address(const char *host);

#endif
