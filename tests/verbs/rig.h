/* Two endpoints of the verbs transport on the double, with any number of links between them. */
#ifndef TUTTI_TESTS_VERBS_RIG_H
#define TUTTI_TESTS_VERBS_RIG_H

#include "src/bootstrap/patience.h"
#include "tests/verbs/double/control.h"
#include "transports/network/hub.h"

#include <criterion/criterion.h>

enum { KIB = 1 << 10, MIB = 1 << 20, REGION_BYTES = 4 * MIB, MOST_LINKS = 300 };
enum { PATIENCE_MS = 60000 };

struct end {
    struct endpoint *endpoint;
    struct region region;           /* sources in the first half, and targets in the second */
    char *view;                     /* the region, as a kernel would see it */
    struct link *links[MOST_LINKS]; /* a link's peer is its place here */
    struct hub *hub;
    struct circuit *circuits[MOST_LINKS];
    int socket; /* of the latest link */
    uint32_t next_source;
    unsigned puts, signals, sent, broken;
    unsigned early_signals; /* that came before their data */
    struct failure failure; /* of the first link to break */
};

extern struct end ends[2];
extern const struct control *control;

/* Loads the double. `devices` is as in VERBS_DOUBLE_DEVICES. */
void rig_start(const char *devices);

/* Before it opens. `needs_flush` is both what the GPU does and what the region says. */
void end_move_to_gpu(struct end *end, bool needs_flush);

/* End 0 is on the first port listed, and end 1 on the last. */
enum status rig_open_ends(void);
enum status rig_link(uint32_t link);
void rig_unlink(uint32_t link);
void end_unlink(struct end *end, uint32_t link);

/* Opens the ends and link 0, which must work. */
void rig_open(void);

/* Also checks that nothing is left. */
void rig_close(void);

void put(struct end *from, uint32_t link, uint32_t bytes);
void rig_step(void);

/* Runs until all puts are signalled and sent, or a link breaks. */
void rig_run(void);

/* Puts both ways on link 0, and checks that all arrives. */
void rig_exchange(uint32_t bytes);

#define RUN_UNTIL(condition)                                 \
    for (int64_t began = now_ms(); !(condition); rig_step()) \
        if (now_ms() - began > PATIENCE_MS)                  \
    cr_assert_fail("Gave up waiting for %s", #condition)

void expect_words(const char *text, const char *const *words);
#define EXPECT_WORDS(text, ...) expect_words(text, (const char *const[]){__VA_ARGS__, NULL})

#endif
