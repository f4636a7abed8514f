/* One query to another rank's mailbox, and its reply. Nothing here blocks.
 *
 * Ranks keep no connection for this. The way a call fails tells what has become of a rank: the
 * kernel refuses it for one that is gone, takes it for one that is stopped, and gets no sign from a
 * host that is cut off. */
#ifndef TUTTI_COMM_HEALTH_INQUIRY_H
#define TUTTI_COMM_HEALTH_INQUIRY_H

#include "src/bootstrap/mailbox.h"
#include "src/comm/health/journal.h"

enum {
    COMPARED_STAMPS = 64,
    NO_RANK = INT32_MAX,
};

struct query {
    uint32_t from;
    enum status cause; /* STATUS_OK to ask, and otherwise that of the failure to tell of */
    union {
        uint64_t stamps[COMPARED_STAMPS]; /* the oldest first, and 0 where there is none */
        char text[FAILURE_BYTES];
    };
    struct empties legacy; /* the last calls of a rank that is leaving */
};

enum standing { STANDING_PRESENT, STANDING_FINALIZED, STANDING_REVOKED, STANDING_LEFT, STANDINGS };

/* What a rank is doing, in words that follow its name. */
struct account {
    char doing[224];
    char
        end_of_chain[320]; /* if it waits: a sentence on the rank that all are waiting for, or "" */
    uint32_t chain; /* the ranks that wait, from this one on; UINT32_MAX if there is no end */
    uint32_t end_name, end_rank; /* the communicator and rank that the sentence is about */
};

struct reply {
    uint32_t standing;
    uint32_t doubted; /* a rank that it has just lost its link to, or NO_RANK */
    struct failure cause;
    struct account account;
    uint64_t stamp;     /* its latest */
    uint64_t odd_stamp; /* its earliest that differs from the query's, or 0 */
    struct listing odd_calls;
    struct empties empties;   /* since its latest turn */
    struct position position; /* of its latest long wait */
};

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_ANSWERED,
    OUTCOME_REFUSED,
    OUTCOME_DROPPED, /* by a crowded mailbox, a dying rank, or a stranger that now has its port */
    OUTCOME_UNREACHED,
    OUTCOME_UNTRIED, /* for want of a descriptor or memory */
};

struct inquiry {
    bool open;
    struct stream stream;
    int error; /* that ended it */
    int64_t began_ms;
    size_t sent, received;
    struct greeting greeting;
    struct reply reply;
};

void inquiry_begin(struct inquiry *inquiry, const struct mailbox *mailbox, uint32_t rank,
                   const struct query *query);

/* For one that is open. Any outcome but OUTCOME_PENDING ends it. */
enum outcome inquiry_advance(struct inquiry *inquiry);

struct pollfd inquiry_watch(const struct inquiry *inquiry);

/* Does nothing to one that is not open. A forked child may call it. */
void inquiry_end(struct inquiry *inquiry);

/* The other end. It gets no stream if no query is waiting, and otherwise must answer. */
enum status query_take(struct mailbox *mailbox, struct query *query, struct stream *stream);
void query_answer(struct stream stream, const struct reply *reply);

#endif
