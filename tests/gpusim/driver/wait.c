#include "tests/gpusim/driver/wait.h"

#include "tests/gpusim/engine/engine.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

enum { LOCAL_SLEEP_US = 20000, SHARED_SLEEP_US = 500, QUERY_SLEEP_US = 500, REPORTED = 16 };

#define LONGEST_TICK 0.1  /* a longer gap means that this thread was stopped or starved */
#define GRACE_SECONDS 2.0 /* for the others, once one process has been stopped */

struct waiter {
    const char *call;
    const char *what;
};

static struct list waiters;

static _Thread_local struct {
    uint64_t progress;
    double last_look, idle;
} watch;

static _Thread_local struct {
    double since, awake_since;
    bool described;
} stall;

static const char *state_of(const struct operation *operation)
{
    if (operation->state == RUNNING)
        return "is running";
    if (list_has(operations_held(), operation))
        return "has not started, since the host never asked for it";
    if (operation->held_in_queue && operation->obstacles == 1)
        return "is behind another stream's work in a hardware queue";
    return "waits for earlier work";
}

static void describe_operation(const struct operation *operation)
{
    dprintf(STDERR_FILENO, "gpusim:   process %d, GPU %d: %s %s%s%s\n", getpid(),
            operation->context ? operation->context->gpu : -1, operation->work->name,
            state_of(operation), *operation->stalled_at ? ", stalled: " : "",
            operation->stalled_at);
}

static _Noreturn void report_deadlock(void)
{
    if (world()->stopped_processes > 0 && !world()->deadlocked)
        gpusim_fatal("process %d is stopped too: it waits in vain since another was stopped",
                     getpid());
    world()->deadlocked = true;
    LIST_FOR_EACH (const struct waiter *, waiter, &waiters)
        dprintf(STDERR_FILENO, "gpusim:   process %d: %s waits for %s\n", getpid(), waiter->call,
                waiter->what);
    int reported = 0;
    for (struct operation *at = operation_oldest(); at && reported < REPORTED; at = at->newer) {
        if (at->work) {
            describe_operation(at);
            reported++;
        }
    }
    gpusim_fatal("deadlock: nothing on the machine has moved for %.1f s; process %d waits as "
                 "listed above (--deadlock-after sets the limit)",
                 watch.idle, getpid());
}

static bool is_deadlocked(double now)
{
    struct world *shared = world();
    if (shared->closed)
        gpusim_fatal("%s (process %d) was still waiting when its run ended",
                     program_invocation_short_name, getpid());
    uint64_t progress = shared->progress;
    double tick = now - watch.last_look;
    watch.idle = progress != watch.progress ? 0 : watch.idle + (tick < LONGEST_TICK ? tick : 0);
    watch.progress = progress;
    watch.last_look = now;

    double limit = shared->settings.deadlock_seconds;
    if (shared->stopped_processes > 0 && limit > GRACE_SECONDS)
        limit = GRACE_SECONDS;
    return limit > 0 && watch.idle > (shared->deadlocked ? limit / 2 : limit);
}

static void *watch_held_work(void *unused)
{
    driver_lock();
    for (;; driver_sleep(LOCAL_SLEEP_US)) {
        LIST_FOR_EACH (const struct operation *, operation, operations_held())
            if (operation->work && is_deadlocked(seconds_now()))
                report_deadlock();
    }
    return unused;
}

void wait_init(void)
{
    /* Work that is held back has no thread of its own to notice that nothing moves. */
    if (world()->settings.late_start)
        start_thread(watch_held_work);
}

static void sleep_for(const char *what, long microseconds)
{
    struct waiter waiter = {call_name(), what};
    list_append(&waiters, &waiter);
    if (is_deadlocked(seconds_now()))
        report_deadlock();
    driver_sleep(microseconds);
    list_remove(&waiters, &waiter);
}

static CUresult observe(struct operation *operation, bool patient)
{
    operation_start_held();
    if (!operation)
        return CUDA_SUCCESS;
    operation->references++;
    /* Even a query sleeps a little, or a polling loop would starve the workers. */
    if (operation->state != ENDED)
        sleep_for("its work", QUERY_SLEEP_US);
    while (patient && operation->state != ENDED)
        sleep_for("its work", LOCAL_SLEEP_US);
    bool ended = operation->state == ENDED;
    if (ended)
        engine_host_observed(operation->clock);
    operation_release(operation);
    return ended ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

void wait_for_operation(struct operation *operation)
{
    observe(operation, true);
}

CUresult query_operation(struct operation *operation)
{
    return observe(operation, false);
}

static bool is_busy(const struct context *context, int gpu, uint64_t last_serial)
{
    for (struct operation *at = operation_oldest(); at && at->serial <= last_serial; at = at->newer)
        if (at->context && (at->context == context || at->context->gpu == gpu))
            return true;
    return false;
}

static void wait_while_busy(const struct context *context, int gpu)
{
    operation_start_held();
    for (uint64_t last = operation_last_serial(); is_busy(context, gpu, last);)
        sleep_for("all work on the device", LOCAL_SLEEP_US);
}

void wait_for_context(const struct context *context)
{
    wait_while_busy(context, -1);
}

void may_wait_for_gpu(int gpu)
{
    if (!world()->settings.no_optional_waits)
        wait_while_busy(NULL, gpu);
}

static bool is_complete(const struct allocation *group)
{
    world_lock();
    bool complete = group->member_count == group->team_size;
    world_unlock();
    return complete;
}

void wait_for_team(const struct allocation *group)
{
    while (!is_complete(group))
        sleep_for("every GPU to be added to the multicast object", SHARED_SLEEP_US);
}

void gpusim_progressed(void)
{
    stall.since = 0;
    atomic_fetch_add_explicit(&world()->progress, 1, memory_order_relaxed);
}

static void describe_stall(const char *where)
{
    struct operation *operation = operation_of_thread();
    stall.described = true;
    driver_lock();
    if (operation)
        snprintf(operation->stalled_at, sizeof operation->stalled_at, "%s", where ? where : "");
    driver_unlock();
}

/* Yields while the wait is young. After that it naps, but leaves time to spin between naps, since
 * kernels look at their abort flags only once in so many spins. */
void gpusim_stalled(const char *where)
{
    double now = seconds_now();
    if (stall.since == 0) {
        stall.since = stall.awake_since = now;
        stall.described = false;
    }
    double waited = now - stall.since;
    if (waited < 200e-6) {
        sched_yield();
        return;
    }
    if (now - stall.awake_since < 10e-6)
        return;
    if (!stall.described && waited > 0.02)
        describe_stall(where);
    if (is_deadlocked(now)) {
        driver_lock();
        report_deadlock();
    }
    usleep(waited < 0.005 ? 100 : 500);
    stall.awake_since = seconds_now();
}
