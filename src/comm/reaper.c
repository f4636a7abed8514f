#include "src/comm/reaper.h"

#include "src/base/log.h"
#include "src/base/peek.h"
#include "src/base/thread.h"
#include "src/comm/executor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* How long the caller waits: in all after an abort or a failure, and otherwise from the end of
     * settling. CUDA runs a graph's destructors late, and PyTorch counts on their having run. */
    HURRIED_MS = 500,
    GRAPHS_MS = 1000,
    RELEASE_MS = 5000,

    /* How long an exit waits, for graphs that have just been destroyed and for anything else. */
    EXIT_GRAPHS_MS = 250,
    EXIT_MS = 2000,

    NAP_MS = 1,
    LONG_NAP_MS = 20,
};

/* ---- The process's exit ---- */

static atomic_uint reapers;
static _Atomic pid_t reapers_process; /* a forked child has none of its parent's threads */
static _Atomic int64_t exit_began_ms;

/* The driver's own handlers were registered before this one, so they run after it. */
static void await_reapers(void)
{
    exit_began_ms = now_ms();
    while (reapers > 0 && reapers_process == getpid() && now_ms() < exit_began_ms + EXIT_MS)
        poll(NULL, 0, NAP_MS);
}

static void count_reaper(void)
{
    pid_t before = atomic_exchange(&reapers_process, getpid());
    if (before == 0)
        atexit(await_reapers);
    else if (before != getpid())
        reapers = 0;
    reapers++;
}

/* The driver may be shutting down by then, and all is about to be freed anyway. */
static bool is_too_late(const struct reaper *reaper, int64_t allowed_ms)
{
    return reaper->alone && exit_began_ms && now_ms() > exit_began_ms + allowed_ms;
}

/* ---- The thread ---- */

/* A replay has no call whose result could tell of it. */
static void report_replay(const struct comm *comm)
{
    bool hushed = failure_hush(false);
    failure_record("A CUDA graph has been replayed after rank %u's communicator had ended, and has "
                   "no valid results. Keep a communicator for as long as its graphs are launched.",
                   comm->options.rank);
    failure_hush(hushed);
    if (!log_wants(LOG_ERROR))
        log_line(LOG_WARNING, "%s", failure_text());
}

/* False if the process is exiting. */
static bool outlast_graphs(const struct comm *comm, const struct alarm *alarm)
{
    const struct reaper *reaper = &comm->reaper;
    if (!comm->executor->has_graphs(comm))
        return true;
    int probe[2];
    uint64_t abandoned = 0;
    bool has_probe = pipe2(probe, O_CLOEXEC | O_NONBLOCK) == 0, remain = true;
    bool watches = has_probe && peek(&abandoned, &alarm->abandoned, sizeof abandoned, probe);
    while (remain && !is_too_late(reaper, EXIT_GRAPHS_MS)) {
        poll(NULL, 0, reaper->alone ? LONG_NAP_MS : NAP_MS);
        remain = comm->executor->has_graphs(comm);
        watches =
            watches && !abandoned && peek(&abandoned, &alarm->abandoned, sizeof abandoned, probe);
        if (watches && abandoned == 1)
            report_replay(comm);
    }
    if (has_probe) {
        close(probe[0]);
        close(probe[1]);
    }
    return !remain;
}

static void settle_and_release(struct comm *comm)
{
    struct reaper *reaper = &comm->reaper;
    const struct alarm *alarm = (const struct alarm *)comm->abort_word;
    failure_keep_first(&reaper->outcome, comm_settle(comm));
    reaper->stage = CLOSE_AWAITING_GRAPHS;
    if (!outlast_graphs(comm, alarm))
        return;
    reaper->stage = CLOSE_RELEASING;
    if (!is_too_late(reaper, EXIT_MS))
        comm->executor->close(comm);
}

static void *reap(void *argument)
{
    struct comm *comm = argument;
    pthread_setname_np(pthread_self(), "tutti-reaper");
    failure_hush(true); /* the caller tells of what concerns it */
    settle_and_release(comm);
    sem_post(&comm->reaper.done);
    comm_let_go(comm);
    reapers--;
    return NULL;
}

/* ---- The caller ---- */

static bool ends_soon(struct reaper *reaper)
{
    int64_t until_ms = now_ms() + LONG_NAP_MS;
    struct timespec until = {until_ms / 1000, until_ms % 1000 * 1000000};
    return sem_clockwait(&reaper->done, CLOCK_MONOTONIC, &until) == 0;
}

/* The aborts of a group share one wait, since each counts from its call. */
static bool ends_in_time(struct comm *comm)
{
    struct reaper *reaper = &comm->reaper;
    int64_t since_ms = comm->aborted ? comm->aborted_ms : now_ms();
    while (!ends_soon(reaper)) {
        enum close_stage stage = reaper->stage;
        int64_t allowed_ms = comm->revoked                    ? HURRIED_MS
                             : stage == CLOSE_AWAITING_GRAPHS ? GRAPHS_MS
                                                              : RELEASE_MS;
        if (stage == CLOSE_SETTLING && !comm->revoked)
            since_ms = now_ms();
        else if (now_ms() > since_ms + allowed_ms)
            return false;
    }
    return true;
}

static void leave_alone(struct comm *comm, pthread_t thread)
{
    comm->reaper.alone = true;
    pthread_detach(thread);
    if (comm->reaper.stage == CLOSE_AWAITING_GRAPHS)
        log_once(LOG_WARNING,
                 "A communicator has ended before a CUDA graph that holds its calls. Its memory "
                 "stays until that graph is destroyed, and a replay gives no valid results. "
                 "Destroy graphs first.");
    else
        log_line(LOG_INFO, "Rank %u's memory will be freed once its GPU's other work has ended.",
                 comm->options.rank);
}

/* Nobody could wait for graphs, so what they hold stays for good. */
static enum status close_without_thread(struct comm *comm)
{
    enum status status = comm_settle(comm);
    if (!comm->executor->has_graphs(comm))
        comm->executor->close(comm);
    comm_let_go(comm);
    reapers--;
    return status;
}

enum status reaper_run(struct comm *comm)
{
    struct reaper *reaper = &comm->reaper;
    pthread_t thread;
    reaper->stage = CLOSE_SETTLING;
    sem_init(&reaper->done, 0, 0);
    comm->holders++;
    count_reaper();
    if (thread_start(reap, comm, &thread) != STATUS_OK)
        return close_without_thread(comm);
    if (ends_in_time(comm))
        pthread_join(thread, NULL);
    else
        leave_alone(comm, thread);
    return reaper->stage == CLOSE_SETTLING ? STATUS_OK : failure_restore(&reaper->outcome);
}
