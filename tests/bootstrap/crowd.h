/* Runs many ranks against the bootstrap, and fails the Criterion test with the first complaint. */
#ifndef TUTTI_TESTS_CROWD_H
#define TUTTI_TESTS_CROWD_H

#include "src/bootstrap/bootstrap.h"
#include "tests/support/complaint.h"

struct member {
    const struct crowd *crowd;
    uint32_t rank, ranks;
    struct ticket ticket; /* from rank 0 */
    struct patience patience;
    atomic_bool aborted;
    struct bootstrap bootstrap;
};

struct crowd {
    uint32_t ranks;
    void (*body)(struct member *member);
    bool threads;     /* of one process, not a process each */
    unsigned seconds; /* the deadline, or 0 for one that only a hang meets */
    const void *argument;
    void (*prepare)(const struct crowd *crowd); /* in the ranks' common ancestor */
    void (*enter)(struct member *member);       /* before the ticket is made */
};

void run_crowd(struct crowd crowd);

/* ---- For bodies ---- */

enum status member_join(struct member *member);

/* Waits for the other ranks, without the library. */
void member_meet(void);

/* Gives rank r the value r / size, or r % size. The caller frees it. */
uint32_t *groups_of(const struct member *member, uint32_t size, bool interleaved);

/* These are collective, and give the first failure. They complain of wrong results. */
enum status check_allgather(struct bootstrap *bootstrap, size_t bytes);
enum status check_courier(struct bootstrap *bootstrap);

/* Splits the ranks by remainder and shrinks them to the odd ones, and lets both children meet. */
void check_descent(struct member *member);

#define require_ok(call) require_status(call, STATUS_OK, "")

/* A failure's text must start with `text`. */
#define require_status(call, expected, text) \
    check_status(__FILE__, __LINE__, #call, call, expected, text)

void check_status(const char *file, int line, const char *call, enum status status,
                  enum status expected, const char *text);

/* For a prerequisite that is missing. With CI set, that is a failure. */
_Noreturn void skip_crowd(const char *reason);

#endif
