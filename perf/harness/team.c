#include "perf/harness/team.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(sizeof(struct event) <= PIPE_BUF, "events of different workers must not interleave");

/* Shared by all processes. */
static struct board {
    int nworkers;
    pthread_barrier_t assembled;
    atomic_int awake;
    atomic_uint barriers_passed;
    atomic_int finished;
    ncclUniqueId id;
    struct sample samples[MAX_RANKS];
} *board;

static int event_writer = -1;
static _Thread_local int acting_rank;

int team_create(int nworkers)
{
    pthread_barrierattr_t shared;
    int channel[2];

    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return -1;
    board->nworkers = nworkers;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    errno = pthread_barrier_init(&board->assembled, &shared, nworkers);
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

/* Workers sleep until all are here, leaving the cores to those still busy. Waking takes longer than
 * a small collective, so they then poll until all are awake, and leave together. */
void team_barrier(void)
{
    unsigned passed = team_progress();

    pthread_barrier_wait(&board->assembled);
    if (atomic_fetch_add(&board->awake, 1) == board->nworkers - 1) {
        atomic_store(&board->awake, 0);
        atomic_store(&board->barriers_passed, passed + 1);
    }
    while (team_progress() == passed)
        sched_yield();
}

void team_share_id(int worker, ncclUniqueId *id)
{
    if (worker == 0)
        board->id = *id;
    team_barrier();
    *id = board->id;
}

/* The second barrier keeps the next gather from overwriting what is still being read. */
void team_gather(int worker, struct sample mine, struct sample all[])
{
    board->samples[worker] = mine;
    team_barrier();
    memcpy(all, board->samples, board->nworkers * sizeof *all);
    team_barrier();
}

void team_finish(void)
{
    atomic_fetch_add(&board->finished, 1);
    team_barrier();
}

bool team_is_finished(void)
{
    return atomic_load(&board->finished) == board->nworkers;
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
