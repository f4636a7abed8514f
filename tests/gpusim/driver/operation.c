#include "tests/gpusim/driver/operation.h"

#include "tests/gpusim/engine/engine.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct call_work {
    struct work work;
    CUhostFn function;
    void *argument;
};

static struct operation *oldest, *newest;
static uint64_t last_serial;
static struct list held, unblocked, runnable;
static size_t idle_workers;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER; /* guards runnable, idle_workers */
static pthread_cond_t pool_changed = PTHREAD_COND_INITIALIZER;
static _Thread_local struct operation *running;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *work_create(size_t size, const char *name, CUgraphNodeType type,
                  void (*run)(const struct work *, struct operation *))
{
    struct work *work = allocate(size);
    *work = (struct work){.references = 1, .name = name, .type = type, .run = run};
    return work;
}

struct work *work_retain(struct work *work)
{
    if (work)
        work->references++;
    return work;
}

void work_release(struct work *work)
{
    if (!work || --work->references > 0)
        return;
    if (work->dispose)
        work->dispose(work);
    free(work);
}

static void run_call(const struct work *work, struct operation *operation)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    const struct call_work *call = (const struct call_work *)work;
    pthread_mutex_lock(&one_at_a_time);
    engine_host_observed(operation->clock);
    call_forbid(true);
    call->function(call->argument);
    call_forbid(false);
    /* The function may have waited for what another host thread saw. */
    engine_host_enqueues(operation->clock);
    pthread_mutex_unlock(&one_at_a_time);
}

struct work *work_call(CUhostFn function, void *argument)
{
    struct call_work *call =
        work_create(sizeof *call, "a host function", CU_GRAPH_NODE_TYPE_HOST, run_call);
    call->function = function;
    call->argument = argument;
    return &call->work;
}

struct operation *operation_create(struct context *context, struct work *work)
{
    struct operation *operation = allocate(sizeof *operation);
    *operation = (struct operation){
        .references = 2, /* the caller's, and ours until it ends */
        .serial = ++last_serial,
        .context = context,
        .work = work,
        .obstacles = 1, /* until it is submitted */
        .clock = engine_clock_new(),
        .older = newest,
    };
    *(newest ? &newest->newer : &oldest) = operation;
    newest = operation;
    return operation;
}

void operation_release(struct operation *operation)
{
    if (operation && --operation->references == 0) {
        engine_clock_free(operation->clock);
        free(operation);
    }
}

void operation_assign(struct operation **variable, struct operation *operation)
{
    if (operation)
        operation->references++;
    operation_release(*variable);
    *variable = operation;
}

void operation_after(struct operation *operation, struct operation *earlier)
{
    if (earlier && earlier->state == ENDED) {
        engine_clock_join(operation->clock, earlier->clock);
    } else if (earlier) {
        list_append(&earlier->dependents, operation);
        operation->obstacles++;
    }
}

void operation_join_queue(struct operation *operation, struct hardware_queue *queue)
{
    if (queue->last_waiting) {
        queue->last_waiting->next_in_queue = operation;
        operation->held_in_queue = true;
        operation->obstacles++;
    }
    queue->last_waiting = operation;
    operation->queue = queue;
}

static void remove_obstacle(struct operation *operation)
{
    if (--operation->obstacles == 0)
        list_append(&unblocked, operation);
}

static void end(struct operation *operation)
{
    operation->state = ENDED;
    operation->end_time = seconds_now();
    *(operation->older ? &operation->older->newer : &oldest) = operation->newer;
    *(operation->newer ? &operation->newer->older : &newest) = operation->older;
    if (operation->context && operation->work)
        engine_clock_join(operation->context->finished, operation->clock);
    LIST_FOR_EACH (struct operation *, dependent, &operation->dependents) {
        engine_clock_join(dependent->clock, operation->clock);
        remove_obstacle(dependent);
    }
    list_clear(&operation->dependents);
    work_release(operation->work);
    operation->work = NULL;
    operation_release(operation);
    world()->progress++;
    driver_wake();
}

static void start_unblocked(void);

static struct operation *take_runnable(void)
{
    pthread_mutex_lock(&pool_lock);
    while (runnable.count == 0)
        pthread_cond_wait(&pool_changed, &pool_lock);
    struct operation *operation = runnable.items[0];
    list_remove(&runnable, operation);
    idle_workers--;
    pthread_mutex_unlock(&pool_lock);
    return operation;
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "gpusim");
    while ((running = take_runnable())) {
        running->work->run(running->work, running);
        driver_lock();
        pthread_mutex_lock(&pool_lock);
        idle_workers++;
        pthread_mutex_unlock(&pool_lock);
        end(running);
        start_unblocked();
        driver_unlock();
    }
    return unused;
}

void start_thread(void *(*body)(void *))
{
    /* The program's signals are for its own threads. */
    sigset_t all, original;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, NULL);
    if (error)
        gpusim_fatal("cannot start a thread: %s", strerror(error));
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
}

static void start(struct operation *operation)
{
    operation->state = RUNNING;
    if (operation->next_in_queue) {
        operation->next_in_queue->held_in_queue = false;
        remove_obstacle(operation->next_in_queue);
    } else if (operation->queue) {
        operation->queue->last_waiting = NULL;
    }
    if (!operation->work) {
        end(operation);
        return;
    }
    pthread_mutex_lock(&pool_lock);
    list_append(&runnable, operation);
    if (idle_workers < runnable.count) {
        start_thread(serve);
        idle_workers++;
    }
    pthread_cond_signal(&pool_changed);
    pthread_mutex_unlock(&pool_lock);
}

static void start_unblocked(void)
{
    while (unblocked.count > 0)
        start(unblocked.items[--unblocked.count]);
}

void operation_submit(struct operation *operation)
{
    world()->progress++;
    if (world()->settings.late_start && operation->context) {
        list_append(&held, operation);
        return;
    }
    remove_obstacle(operation);
    start_unblocked();
}

void operation_start_held(void)
{
    LIST_FOR_EACH (struct operation *, operation, &held)
        remove_obstacle(operation);
    list_clear(&held);
    start_unblocked();
}

const struct list *operations_held(void)
{
    return &held;
}

struct operation *operation_oldest(void)
{
    return oldest;
}

uint64_t operation_last_serial(void)
{
    return last_serial;
}

struct operation *operation_of_thread(void)
{
    return running;
}
