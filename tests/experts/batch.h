/* One rank's buffers for a scenario. Each is exactly as long as it must be, and is compared whole,
 * so a write to a row that should stay untouched shows too. */
#ifndef TUTTI_TESTS_EXPERTS_BATCH_H
#define TUTTI_TESTS_EXPERTS_BATCH_H

#include "tests/experts/scenario.h"

enum buffer_name {
    ROWS,
    SCALES,
    IDS,
    WEIGHTS,
    RESULTS,
    RECV_ROWS, /* the first output */
    RECV_SCALES,
    RECV_COUNTS,
    RECV_OFFSETS,
    RECV_SOURCES,
    RECV_WEIGHTS,
    OUTPUT,
    BUFFERS
};

enum { UNTOUCHED = 0xff }; /* which makes NaNs */

struct batch {
    const struct rank *rank;
    tuttiRouter_t router;
    struct scenario scenario;
    tuttiDispatch_t dispatch;
    tuttiCombine_t combine;
    struct buffer {
        void *address; /* NULL if it is empty */
        char *image;   /* on the host: an input, or what an output must become */
        size_t bytes;
    } buffers[BUFFERS];
};

tuttiRouter_t make_router(const struct rank *rank, const tuttiRouterConfig_t *config);

/* Opening also fills. Filling again takes a scenario that needs buffers of the same lengths. */
void batch_open(struct batch *batch, const struct rank *rank, tuttiRouter_t router,
                struct scenario scenario);
void batch_fill(struct batch *batch);
void batch_close(struct batch *batch);

void batch_dispatch(const struct batch *batch, tuttiHalves_t halves);
void batch_combine(const struct batch *batch, tuttiHalves_t halves);

/* These wait for the stream. */
void batch_check(const struct batch *batch, enum buffer_name first, enum buffer_name last);
void batch_check_all(const struct batch *batch);

/* All of the above, with both halves together. */
void run_batch(const struct rank *rank, tuttiRouter_t router, struct scenario scenario);

#endif
