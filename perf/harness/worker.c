/* The life of a worker: devices, communicators and buffers around the measurements. */
#include "perf/harness/worker.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "perf/harness/measure.h"
#include "perf/harness/pairs.h"
#include "perf/harness/team.h"

struct rank *worker_select(const struct worker *worker, int i)
{
    struct rank *rank = &worker->ranks[i];
    team_act_as(rank->index);
    worker->plan->memory->select(&rank->device);
    return rank;
}

static void open_devices(struct worker *worker)
{
    const struct plan *plan = worker->plan;

    for (int i = 0; i < worker->nranks; i++) {
        struct rank *rank = &worker->ranks[i];
        rank->index = worker->index * worker->nranks + i;
        rank->device.index = plan_gpu_of(plan, rank->index);
        team_act_as(rank->index);
        plan->memory->open(&rank->device, plan->options.null_stream);
        struct event event = {EVENT_RANK, .rank = {rank->index, getpid(), rank->device}};
        gethostname(event.rank.host, sizeof event.rank.host - 1);
        team_send(&event);
    }
}

/* Joins as `count` ranks from the worker's first on. Those of a process lie side by side. */
static void join_as(struct worker *worker, int count, ncclUniqueId id)
{
    const struct plan *plan = worker->plan;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    if (plan->options.cta_policy != UNSET)
        config.CTAPolicy = (int)plan->options.cta_policy;
    if (count > 1)
        NCCL(ncclGroupStart);
    for (int i = 0; i < count; i++) {
        struct rank *rank = worker_select(worker, i);
        team_require(plan->memory->join(&rank->comm, plan->nranks, id, rank->index, &config),
                     "joining the communicator");
    }
    if (count > 1)
        team_require(ncclGroupEnd(), "joining the communicator");
}

static void join(struct worker *worker)
{
    const struct options *options = &worker->plan->options;
    ncclUniqueId id;

    if (worker->index == 0)
        NCCL(ncclGetUniqueId, &id);
    team_share_id(worker->index, &id);
    if (options->parallel_init || options->memory == MEMORY_HOST)
        join_as(worker, worker->nranks, id);
    else if (worker->index % options->threads == 0)
        join_as(worker, (int)options->threads * worker->nranks, id);
    team_barrier();
}

/* Gives each worker its own share of the allowed cores, if there are enough. The scheduler tends to
 * put threads that wake each other on one core, where two that poll are a hundred times slower. */
static void take_own_cores(const struct worker *worker)
{
    const struct plan *plan = worker->plan;
    int tasks = plan->job.local_tasks ? plan->job.local_tasks : 1;
    int nworkers = tasks * plan->own_workers, seen = 0;
    int share =
        plan->job.local_task % tasks * plan->own_workers + worker->index % plan->own_workers;
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) || CPU_COUNT(&cores) < nworkers)
        return;
    int count = CPU_COUNT(&cores);
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, &cores))
            continue;
        if (seen++ * nworkers / count != share)
            CPU_CLR(core, &cores);
    }
    sched_setaffinity(0, sizeof cores, &cores);
}

/* Buffers are ordinary allocations, as a program's tensors are, unless they must be windows. */
static void allocate_buffer(const struct worker *worker, struct buffer *buffer)
{
    if (worker->plan->options.registration == REGISTER_WINDOWS)
        NCCL(ncclMemAlloc, (void **)&buffer->base, worker->buffer_bytes);
    else
        buffer->base = worker->plan->memory->allocate(worker->buffer_bytes);
}

static void register_buffer(const struct worker *worker, ncclComm_t comm, struct buffer *buffer)
{
    if (worker->plan->options.registration == REGISTER_WINDOWS)
        NCCL(ncclCommWindowRegister, comm, buffer->base, worker->buffer_bytes, &buffer->window,
             NCCL_WIN_COLL_SYMMETRIC);
    else if (worker->plan->options.registration == REGISTER_BUFFERS)
        NCCL(ncclCommRegister, comm, buffer->base, worker->buffer_bytes, &buffer->handle);
}

static void release_buffer(const struct worker *worker, ncclComm_t comm, struct buffer *buffer)
{
    if (worker->plan->options.registration == REGISTER_WINDOWS) {
        NCCL(ncclCommWindowDeregister, comm, buffer->window);
        NCCL(ncclMemFree, buffer->base);
        return;
    }
    if (worker->plan->options.registration == REGISTER_BUFFERS)
        NCCL(ncclCommDeregister, comm, buffer->handle);
    worker->plan->memory->release(buffer->base);
}

static void make_buffers(struct worker *worker)
{
    const struct options *options = &worker->plan->options;

    worker->buffer_bytes =
        options->max_bytes + options->unalign * sizeof(uint64_t) + 2 * MARGIN_BYTES;
    if (options->checks) {
        worker->expected = host_memory.allocate(worker->buffer_bytes);
        worker->staging = host_memory.allocate(worker->buffer_bytes);
    }
    for (int i = 0; i < worker->nranks; i++) {
        struct rank *rank = worker_select(worker, i);
        allocate_buffer(worker, &rank->send);
        allocate_buffer(worker, &rank->receive);
    }
    NCCL(ncclGroupStart);
    for (int i = 0; i < worker->nranks; i++) {
        struct rank *rank = worker_select(worker, i);
        register_buffer(worker, rank->comm, &rank->send);
        register_buffer(worker, rank->comm, &rank->receive);
    }
    NCCL(ncclGroupEnd);
}

static void leave(struct worker *worker)
{
    for (int i = 0; i < worker->nranks; i++) {
        struct rank *rank = worker_select(worker, i);
        release_buffer(worker, rank->comm, &rank->send);
        release_buffer(worker, rank->comm, &rank->receive);
        NCCL(ncclCommDestroy, rank->comm);
    }
    /* A library may put off its teardown until the last rank of a process has left. */
    team_finish();
    for (int i = 0; i < worker->nranks; i++)
        worker->plan->memory->close(&worker_select(worker, i)->device);
    host_memory.release(worker->expected);
    host_memory.release(worker->staging);
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    open_devices(worker);
    join(worker);
    if (worker->plan->options.memory == MEMORY_HOST)
        take_own_cores(worker);
    make_buffers(worker);
    if (worker->plan->collective->routes)
        worker->plan->collective->routes->measure(worker);
    else
        measure_everything(worker);
    if (worker->plan->options.matrix)
        measure_pairs(worker);
    leave(worker);
    return NULL;
}

void run_workers(const struct plan *plan, int process)
{
    static struct rank ranks[MAX_OWN_RANKS];
    static struct worker workers[MAX_OWN_RANKS];
    static pthread_t threads[MAX_OWN_RANKS];
    int nthreads = (int)plan->options.threads, each = (int)plan->options.gpus;
    int first = plan->job.task * plan->own_workers + process * nthreads;

    team_act_as(first * each);
    for (int t = 0; t < nthreads; t++)
        workers[t] = (struct worker){plan, first + t, &ranks[t * each], .nranks = each};
    for (int t = 1; t < nthreads; t++) {
        int error = pthread_create(&threads[t], NULL, work, &workers[t]);
        if (error)
            team_fail("cannot start a thread: %s", strerror(error));
    }
    work(&workers[0]);
    for (int t = 1; t < nthreads; t++)
        pthread_join(threads[t], NULL);
}

void worker_for_devices(const struct worker *worker, void (*action)(struct device *device))
{
    for (int i = 0; i < worker->nranks; i++)
        action(&worker_select(worker, i)->device);
}
