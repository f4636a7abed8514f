#include "perf/harness/pairs.h"

#include <stdlib.h>

#include "perf/harness/clock.h"
#include "perf/harness/measure.h"
#include "perf/harness/team.h"
#include "perf/harness/trial.h"

/* The median attempt counts, so that a passing disturbance accuses nobody. */
enum { ATTEMPTS = 3 };

/* What a rank does while each pair of a round sends one way. */
struct part {
    int peer; /* -1 if it sits out */
    bool sends;
};

/* A round-robin tournament: each rank has one partner at a time, so a slow rank holds up no pair
 * but its own. `seats` is odd; the rank beyond them, if any, meets the one that is left over. */
static int partner(int rank, int round, int seats, int nranks)
{
    int other = rank == seats ? round : (2 * round + seats - rank) % seats;

    if (other == rank)
        other = seats;
    return other < nranks ? other : -1;
}

static void pass_messages(const struct worker *worker, struct part part, long messages)
{
    const struct rank *rank = worker_select(worker, 0);
    size_t bytes = worker->plan->options.max_bytes;

    for (long i = 0; i < messages && part.peer >= 0; i++) {
        if (part.sends)
            NCCL(ncclSend, rank->send.base + MARGIN_BYTES, bytes, ncclUint8, part.peer, rank->comm,
                 rank->device.stream);
        else
            NCCL(ncclRecv, rank->receive.base + MARGIN_BYTES, bytes, ncclUint8, part.peer,
                 rank->comm, rank->device.stream);
    }
    trial_wait(worker);
}

static uint64_t check_message(struct worker *worker, struct part part)
{
    const struct plan *plan = worker->plan;
    const struct rank *rank = worker_select(worker, 0);
    struct pattern pattern = {&element_types[ncclUint8], OP_NONE, plan->nranks,
                              ++worker->checks_made};
    size_t bytes = plan->options.max_bytes;
    uint64_t wrong = 0;

    if (part.peer < 0)
        return 0;
    pattern_input(&pattern, part.sends ? rank->index : part.peer, 0, bytes, worker->expected);
    if (part.sends)
        plan->memory->write(rank->send.base + MARGIN_BYTES, worker->expected, bytes);
    pass_messages(worker, part, 1);
    if (part.sends)
        return 0;
    plan->memory->read(worker->staging, rank->receive.base + MARGIN_BYTES, bytes);
    for (size_t i = 0; i < bytes; i++)
        wrong += worker->staging[i] != worker->expected[i];
    return wrong;
}

static void measure_part(struct worker *worker, struct part part)
{
    const struct options *options = &worker->plan->options;
    struct pair pair = {.from = part.peer, .to = worker->ranks->index};
    double seconds[ATTEMPTS];

    team_barrier();
    pass_messages(worker, part, options->warmups);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double start = start_together(worker);
        pass_messages(worker, part, options->iterations);
        seconds[attempt] = (clock_seconds() - start) / (double)options->iterations;
    }
    qsort(seconds, ATTEMPTS, sizeof *seconds, compare_doubles);
    /* Checking takes cores from workers that are still being timed. */
    team_barrier();
    for (long i = 0; i < options->checks; i++)
        pair.wrong += check_message(worker, part);
    pair.bandwidth = (double)options->max_bytes / seconds[ATTEMPTS / 2] / 1e9;
    if (part.peer >= 0 && !part.sends)
        team_send(&(struct event){EVENT_PAIR, .pair = pair});
}

void measure_pairs(struct worker *worker)
{
    int rank = worker->ranks->index, nranks = worker->plan->nranks;
    int seats = nranks % 2 ? nranks : nranks - 1;

    for (int round = 0; round < seats; round++) {
        int peer = partner(rank, round, seats, nranks);
        measure_part(worker, (struct part){peer, .sends = rank < peer});
        measure_part(worker, (struct part){peer, .sends = rank > peer});
    }
}
