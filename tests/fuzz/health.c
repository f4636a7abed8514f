/* The watch of rank 0, which has lost its link to rank 1: it asks there, and takes queries. */
#include "src/comm/health/checkup.h"
#include "src/comm/health/diagnosis.h"
#include "tests/fuzz/scenes.h"

#include <string.h>

enum { STEPS = 8, STEP_MS = 100 };

__typeof__(comm_break) __wrap_comm_break;
void __wrap_comm_break(struct comm *comm, enum status status)
{
    (void)comm;
    insist(status != STATUS_OK && status != STATUS_IN_PROGRESS && status <= STATUS_TIMEOUT);
}

/* All is well if it has learnt of a mistake in the calls, which it cannot find by itself. */
bool play_watch(void)
{
    static struct comm comm;
    comm = (struct comm){.options.ranks = PAIR};
    open_mailbox(&comm.mailbox, 0);
    insist(cluster_make((uint32_t[PAIR]){0}, PAIR, &comm.model.cluster) == STATUS_OK);
    struct patient patient = {.comm = &comm,
                              .identities = (struct identity[PAIR]){0},
                              .stall.stamp = stamp_make(1, 1),
                              .doubt.rank = NO_RANK};
    insist(journal_open(&patient.journal, PAIR, false) == STATUS_OK);
    diagnose_lost_link(&patient, 1, fail(STATUS_REMOTE, "The link broke."));

    for (int step = 0; step < STEPS; step++, stage_pass_time(STEP_MS))
        checkup(&(struct patients){0}, &patient);
    patient_drop_suspects(&patient);
    herald_close(patient.herald);
    journal_close(&patient.journal);
    cluster_free(&comm.model.cluster);
    mailbox_destroy(&comm.mailbox);
    return failure_restore(&patient.cause) == STATUS_USAGE;
}

static void say_query(struct query query)
{
    struct greeting greeting = {.is_query = true};
    memcpy(greeting.body, &query, sizeof query);
    script_speech(CALLS);
    script_say(&greeting, sizeof greeting);
}

void write_watch_scripts(void)
{
    script_begin("watch-that-is-asked-and-told", SCENE_WATCH);
    say_query((struct query){1, STATUS_OK, .stamps = {stamp_make(1, 2)}});
    say_query((struct query){1, STATUS_OK, .legacy.count = 1});
    say_query((struct query){1, STATUS_USAGE, .text = "No."});
    script_begin("bad-watch-told-by-no-rank", SCENE_WATCH);
    say_query((struct query){PAIR, STATUS_USAGE, .text = "No."});

    script_begin("watch-that-hears-of-other-calls", SCENE_WATCH);
    script_speech(ANSWERS);
    SAY(struct reply, .doubted = NO_RANK, .odd_stamp = stamp_make(1, 2), .odd_calls.count = 2,
        .odd_calls.before.count = 1, .empties.count = 1, .position.turns = 1);
}
