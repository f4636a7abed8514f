/* Calls that are meant to fail, and what a rank must then see. */
#ifndef TUTTI_TESTS_HEALTH_WARD_H
#define TUTTI_TESTS_HEALTH_WARD_H

#include "tests/support/trial.h"

/* Any call, with no regard for what the other ranks do. `root` is a message's peer. */
struct attempt {
    enum kind kind;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root;
    bool receives; /* for a message */
    size_t offset; /* of a receive, since those of one group must not overlap */
};

/* Each rank has one, from the start of its body. */
struct bed {
    const struct rank *rank;
    char *send, *recv;
    size_t written_bytes; /* the most that its attempts may have changed */
    double since;         /* its latest attempt */
};

struct bed bed_make(const struct rank *rank);

/* No byte past the attempts' buffers may have changed. */
void bed_release(struct bed *bed);

/* A rank in host memory may fail here already, which ncclCommGetAsyncError must then repeat. */
void attempt(struct bed *bed, struct attempt call);

/* Waits for this rank's kernels, and gives the communicator's error. */
ncclResult_t settle(const struct bed *bed);

/* The error must come with all of the texts, and the kernels must end: in host memory, within 5 s
 * of the latest attempt. With SHOW_FAILURES set, it prints the time and the error. */
#define require_failure(bed, result, ...) \
    await_failure(__FILE__, __LINE__, bed, result, (const char *[]){__VA_ARGS__, NULL})
void await_failure(const char *file, int line, const struct bed *bed, ncclResult_t result,
                   const char *const *texts);

/* Has the ranks of later jobs log their warnings to one file, until that is removed. */
void warn_after_seconds(const char *seconds);
void remove_log(void);

/* The lines of the log that have both texts. */
int count_warnings(const char *first, const char *second);

/* Waits for so many lines with the text, and a while for another, which must not come. */
void await_warnings(const char *text, int count);

double seconds_now(void);
void pause_for(double seconds);

/* Ends the process as a kill does, but with a status that does not fail the job. */
_Noreturn void die(void);

#endif
