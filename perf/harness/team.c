#include "perf/harness/team.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(sizeof(struct event) <= PIPE_BUF, "events of different workers must not interleave");

/* Shared by a supervisor and its processes. */
static struct board {
    pthread_barrier_t assembled;
    atomic_int awake;
    atomic_uint barriers_passed;
    atomic_int finished;
    sem_t released;
    struct outcome outcome;
    struct sample samples[];
} *board;

static const struct plan *team_plan;
static int event_writer = -1;
static _Thread_local int acting_rank;

static double fold(enum average average, double a, double b)
{
    return average == AVERAGE_MIN ? fmin(a, b) : average == AVERAGE_MAX ? fmax(a, b) : a + b;
}

struct sample sample_merge(enum average average, struct sample a, struct sample b)
{
    return (struct sample){fold(average, a.seconds, b.seconds),
                           fold(average, a.enqueue_seconds, b.enqueue_seconds), a.wrong + b.wrong};
}

int team_create(const struct plan *plan)
{
    size_t bytes = sizeof *board + plan->own_workers * sizeof *board->samples;
    pthread_barrierattr_t shared;
    int channel[2];

    board = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED || sem_init(&board->released, true, 0))
        return -1;
    team_plan = plan;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    errno = pthread_barrier_init(&board->assembled, &shared, plan->own_workers);
    pthread_barrierattr_destroy(&shared);
    if (errno || pipe2(channel, O_CLOEXEC))
        return -1;
    fcntl(channel[0], F_SETFL, O_NONBLOCK);
    event_writer = channel[1];
    return channel[0];
}

unsigned team_progress(void)
{
    return atomic_load(&board->barriers_passed);
}

ncclUniqueId team_id(void)
{
    return board->outcome.id;
}

void team_release(const struct outcome *outcome)
{
    board->outcome = *outcome;
    sem_post(&board->released);
}

/* Once all workers are here, one of them merges their samples and meets the other tasks. The rest
 * are held by the barrier that follows, so nobody else is using the board. */
static void assemble(void)
{
    if (pthread_barrier_wait(&board->assembled) == 0)
        return;
    struct sample sample = board->samples[0];
    for (int i = 1; i < team_plan->own_workers; i++)
        sample = sample_merge(team_plan->options.average, sample, board->samples[i]);
    team_send(&(struct event){EVENT_ARRIVED, .sample = sample});
    while (sem_wait(&board->released))
        continue;
}

/* Workers sleep until all are here, leaving the cores to those still busy. Waking takes longer than
 * a small collective, so they then poll until all are awake, and leave together. */
static void leave_together(void)
{
    unsigned passed = team_progress();

    pthread_barrier_wait(&board->assembled);
    if (atomic_fetch_add(&board->awake, 1) == team_plan->own_workers - 1) {
        atomic_store(&board->awake, 0);
        atomic_store(&board->barriers_passed, passed + 1);
    }
    while (team_progress() == passed)
        sched_yield();
}

void team_barrier(void)
{
    if (team_plan->job.ntasks > 1)
        assemble();
    leave_together();
}

void team_share_id(int worker, ncclUniqueId *id)
{
    if (worker == 0)
        board->outcome.id = *id;
    team_barrier();
    *id = board->outcome.id;
}

/* The outcome stays until all workers have come to the next barrier. */
struct sample team_combine(int worker, struct sample mine)
{
    const struct plan *plan = team_plan;
    double weight = plan->options.average == AVERAGE_MEAN     ? 1.0 / plan->nworkers
                    : plan->options.average == AVERAGE_RANK_0 ? worker == 0
                                                              : 1;

    board->samples[worker % plan->own_workers] =
        (struct sample){weight * mine.seconds, weight * mine.enqueue_seconds, mine.wrong};
    assemble();
    leave_together();
    return board->outcome.sample;
}

void team_finish(void)
{
    atomic_fetch_add(&board->finished, 1);
    team_barrier();
}

bool team_is_finished(void)
{
    return atomic_load(&board->finished) == team_plan->own_workers;
}

void team_send(const struct event *event)
{
    while (write(event_writer, event, sizeof *event) < 0)
        if (errno != EINTR)
            _exit(1);
}

void team_act_as(int rank)
{
    acting_rank = rank;
}

void team_fail(const char *format, ...)
{
    struct event event = {.kind = EVENT_FAILURE};
    int used = snprintf(event.text, sizeof event.text, "rank %d: ", acting_rank);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(event.text + used, sizeof event.text - used, format, arguments);
    va_end(arguments);
    fflush(stdout);
    team_send(&event);
    _exit(1);
}

void team_require(ncclResult_t result, const char *what)
{
    if (result == ncclSuccess)
        return;
    const char *cause = ncclGetLastError(NULL);
    team_fail("%s failed with code %d: %s", what, result,
              cause && *cause ? cause : ncclGetErrorString(result));
}
