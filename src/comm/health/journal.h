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
    LISTED_EMPTIES = 8,
};

struct journal {
    pthread_mutex_t lock;
    bool matches_empties; /* their number goes into the next digest */
    uint64_t calls;       /* ever made */
    struct book {
        struct line *lines;
        uint64_t capacity, written;
    } recent, captured;

    /* A turn is a group with collectives that have data. These counts may wrap. */
    uint32_t turns, empties; /* the latter since the latest turn */
    uint32_t (*messages)[2]; /* by peer, the receives and the sends */
    bool has_lost_count;     /* some group has not run just once */
};

/* The collectives with a count of 0 that a rank has made after so many turns. */
struct empties {
    uint32_t turn, count;
    struct signature calls[LISTED_EMPTIES];
};

/* The collectives of one group. */
struct listing {
    uint64_t count; /* 0 if it is no longer on record */
    struct signature calls[LISTED_CALLS];
    struct empties before;
};

/* A group, as it concerns one peer. If that is not known, it has none of the three calls. */
struct position {
    uint32_t turns, sends, receives;            /* of all groups up to its end */
    struct signature collective, send, receive; /* the last of each, or NO_SIGNATURE */
    struct empties before;
};

enum status journal_open(struct journal *journal, uint32_t ranks, bool matches_empties);
void journal_close(struct journal *journal);

/* Both give the entry. The digest is of the collectives alone, and is never 0. */
uint64_t journal_add_group(struct journal *journal, const struct call *calls, size_t count,
                           uint32_t *digest);
uint64_t journal_add(struct journal *journal, struct signature signature);

/* Keeps an entry for longer, since a graph holds it. */
void journal_keep(struct journal *journal, uint64_t entry);

/* After a group that has been captured, or has not been launched. */
void journal_lose_count(struct journal *journal);

/* The call of an entry that is likeliest to be waiting for `peer`. */
struct phrase journal_show(struct journal *journal, uint64_t entry, uint32_t peer);

/* Lists that entry if it has that digest or the digest is 0, or else the latest that has. */
void journal_list(struct journal *journal, uint64_t entry, uint32_t digest,
                  struct listing *listing);

/* The entry of the recent group that came after so many turns and made the next, or 0. */
uint64_t journal_entry_after(struct journal *journal, uint32_t turns);

struct position journal_locate(struct journal *journal, uint64_t entry, uint32_t peer);

/* Those since its latest turn. */
struct empties journal_empties(struct journal *journal);

/* The first that one rank has made beyond the other's in the same turn, or NULL. */
const struct signature *empties_first_extra(const struct empties *more,
                                            const struct empties *fewer);

/* The call that came `age` before the latest, and its number from 1. False if there is none. */
bool journal_recall(struct journal *journal, uint32_t age, struct phrase *phrase, uint64_t *number);

#endif
