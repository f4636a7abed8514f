/* The calls that a rank has made lately, and those that it has captured in graphs. Kernels name a
 * group of calls by its entry or its digest, and the journal turns that into words. Any thread may
 * read while one writes. */
#ifndef TUTTI_COMM_HEALTH_JOURNAL_H
#define TUTTI_COMM_HEALTH_JOURNAL_H

#include "src/comm/health/signature.h"

#include <pthread.h>

enum {
    RECENT_LINES = 4096, /* more than the launches that CUDA lets a program run ahead */
    CAPTURED_LINES = 16384,
    LINES_OF_A_GROUP = 256,
    LISTED_CALLS = 48,
};

struct journal {
    pthread_mutex_t lock;
    uint64_t calls; /* ever made */
    struct book {
        struct line *lines;
        uint64_t capacity, written;
    } recent, captured;
};

/* The collectives of one group. */
struct listing {
    uint64_t count; /* 0 if it is no longer on record */
    struct signature calls[LISTED_CALLS];
};

enum status journal_open(struct journal *journal);
void journal_close(struct journal *journal);

/* Both give the entry. The digest is of the collectives alone, and is never 0. */
uint64_t journal_add_group(struct journal *journal, const struct call *calls, size_t count,
                           uint32_t *digest);
uint64_t journal_add(struct journal *journal, struct signature signature);

/* Keeps the latest entry for longer, since a graph holds it. */
void journal_keep_latest(struct journal *journal);

/* The call of an entry that is likeliest to be waiting for `peer`. */
struct phrase journal_show(struct journal *journal, uint64_t entry, uint32_t peer);

void journal_list(struct journal *journal, uint32_t digest, struct listing *listing);

/* The call that came `age` before the latest, and its number from 1. False if there is none. */
bool journal_recall(struct journal *journal, uint32_t age, struct phrase *phrase, uint64_t *number);

#endif
