/* Ranks of one process, which one thread drives in turn, on the transport that TRANSPORT names.
 * Every event is checked against the puts that were made. */
#ifndef TUTTI_TESTS_NETWORK_CLUSTER_H
#define TUTTI_TESTS_NETWORK_CLUSTER_H

#include "src/bootstrap/patience.h"
#include "transports/network/network.h"

#include <criterion/criterion.h>

enum { MOST_RANKS = 6, PATIENCE_MS = 120000, KIB = 1 << 10, MIB = 1 << 20 };

/* The puts from one rank to another. */
struct ledger {
    struct entry *entries;
    uint32_t made, signalled;
    struct failure broken; /* as the first of the two was told */
};

struct rank {
    uint32_t number;
    struct network *network; /* or NULL */
    int space;               /* a descriptor of its network namespace, or 0 */
    bool stopped;            /* it makes no progress */
    struct region region;    /* sources in the first half, and targets in the second */
    uint64_t next_from, next_to;
    uint32_t unsent; /* cookies that have yet to come back */
    struct ledger to[MOST_RANKS];
    void (*on_signal)(uint32_t self, uint32_t peer);
};

extern struct rank ranks[MOST_RANKS];
extern struct network_address addresses[MOST_RANKS];

const struct transport *chosen_transport(void);

/* Prepares `count` ranks, each with `bytes` to send from and as many to receive into. */
void cluster_plan(uint32_t count, size_t bytes);
struct network_options rank_options(uint32_t rank);
void rank_open(const struct network_options *options);
void rank_enter(uint32_t rank); /* moves this thread to its namespace */
void rank_close(uint32_t rank);
void cluster_introduce(void);

/* Plans, opens and introduces. */
void cluster_open(uint32_t count, size_t bytes);

/* Also checks that nothing but the puts' targets was written. */
void cluster_close(void);

/* With a cookie, the source is overwritten as soon as `sent` allows. */
void put(uint32_t from, uint32_t to, uint32_t bytes, bool cookie);

void cluster_step(void);
void cluster_run_for(int64_t ms);

#define RUN_UNTIL(condition)                                     \
    for (int64_t began = now_ms(); !(condition); cluster_step()) \
        if (now_ms() - began > PATIENCE_MS)                      \
    cr_assert_fail("Gave up waiting for %s", #condition)

/* Runs until every put between open ranks has been signalled and sent. No such link may break. */
void cluster_settle(void);

/* Runs until `rank` is told that `peer` is lost, in a text with each of the words up to a NULL. */
void expect_broken(uint32_t rank, uint32_t peer, enum status status, const char *const *words);
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Connects to a rank's listener, sends, and gives the socket. */
int stranger(uint32_t rank, const void *words, size_t bytes);
bool was_dropped(int line);

#endif
