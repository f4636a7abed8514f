#include "tests/support/job.h"

#include <criterion/criterion.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only there to turn a hang into a failure. */
enum { HANG_SECONDS = 600 };

static struct shared {
    pthread_barrier_t meeting;
    sem_t has_id, has_ended;
    ncclUniqueId id;
} *shared;

void check_result(const char *file, int line, const char *call, ncclResult_t result,
                  ncclResult_t expected, const char *text)
{
    if (result != expected || !strstr(ncclGetLastError(NULL), text))
        give_up(file, line, "%s gave %d with \"%s\", but should give %d with \"%s\"", call, result,
                ncclGetLastError(NULL), expected, text);
}

ncclResult_t rank_join(struct rank *rank, ncclConfig_t *config)
{
    if (rank->memory == &host_memory)
        return tuttiCommInitHost(&rank->comm, rank->ranks, rank->id, rank->rank, config);
    return ncclCommInitRankConfig(&rank->comm, rank->ranks, rank->id, rank->rank, config);
}

void rank_meet(const struct rank *rank)
{
    (void)rank;
    pthread_barrier_wait(&shared->meeting);
}

static void *run_rank(void *argument)
{
    struct rank *rank = argument;
    rank->memory->use_device(rank->device);
    rank->stream = rank->memory->create_stream();
    if (!rank->job->joins_itself)
        require_ok(rank_join(rank, NULL));
    rank->job->body(rank);
    require_ok(ncclCommDestroy(rank->comm));
    rank->memory->use_device(rank->device);
    rank->memory->destroy_stream(rank->stream);
    rank->memory->leave_devices();
    return NULL;
}

static int host_of(const struct job *job, int rank)
{
    return job->hosts ? job->hosts[rank] - '0' : 0;
}

static int process_of(const struct job *job, int rank)
{
    return job->processes ? rank : host_of(job, rank);
}

/* How many GPUs `make check-gpu` has found, or 0 on the simulated machines that the tests name. */
static int gpus_present(const struct memory *memory)
{
    const char *count = getenv("GPUS_PRESENT");
    return count && memory != &host_memory ? (int)strtol(count, NULL, 10) : 0;
}

void skip_below_gpus(const struct memory *memory, int gpus)
{
    if (!gpus_present(memory) || gpus_present(memory) >= gpus)
        return;
    /* Criterion keeps quiet about skips. */
    fprintf(stderr, "Skipped: %s needs %d GPUs\n", criterion_current_test->name, gpus);
    cr_skip_test();
}

int nearest_gpu(const struct memory *memory, int gpu)
{
    int gpus = gpus_present(memory);
    return gpus ? gpu % gpus : gpu;
}

/* Among threads, one rank's allocation would wait for another's kernel, which waits for it. Only
 * jobs that set `devices` take care of that. */
static void share_gpus_present(struct job *job)
{
    enum { MOST_SHARERS = 8 };
    int gpus = gpus_present(job->memory);
    skip_below_gpus(job->memory, (job->ranks + MOST_SHARERS - 1) / MOST_SHARERS);
    if (!gpus || gpus >= job->ranks)
        return;
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
    job->processes |= !job->devices || job->devices > gpus;
}

static int device_of(const struct job *job, int rank)
{
    int neighbours = 0;
    for (int other = 0; other < rank; other++)
        neighbours += host_of(job, other) == host_of(job, rank) || gpus_present(job->memory);
    return nearest_gpu(job->memory, job->devices ? neighbours % job->devices : neighbours);
}

static void move_to_host(const struct job *job, int host)
{
    char number[16];
    snprintf(number, sizeof number, "%d", host);
    bool simulated = job->memory != &host_memory && !gpus_present(job->memory);
    if (job->hosts)
        setenv(simulated ? "GPUSIM_HOST" : "NCCL_HOSTID", number, 1);
}

static pid_t start_child(void)
{
    pid_t child = fork();
    cr_assert(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(HANG_SECONDS);
    }
    return child;
}

/* It has a process of its own, since sanitizers cannot follow a fork beside its thread. */
static pid_t start_rendezvous(void)
{
    pid_t child = start_child();
    if (child > 0)
        return child;
    require_ok(ncclGetUniqueId(&shared->id));
    sem_post(&shared->has_id);
    alarm(0);
    sem_wait(&shared->has_ended);
    exit(0);
}

static pid_t start_process(const struct job *job, int process)
{
    pid_t child = start_child();
    if (child > 0)
        return child;

    move_to_host(job, job->processes ? host_of(job, process) : process);
    sem_wait(&shared->has_id);
    ncclUniqueId id = shared->id;
    sem_post(&shared->has_id);
    struct rank ranks[MAX_TEST_RANKS];
    pthread_t threads[MAX_TEST_RANKS];
    int count = 0;
    for (int r = 0; r < job->ranks; r++) {
        if (process_of(job, r) != process)
            continue;
        ranks[count] = (struct rank){job, job->memory, r, job->ranks, device_of(job, r), .id = id};
        require(pthread_create(&threads[count], NULL, run_rank, &ranks[count]) == 0, "no thread");
        count++;
    }
    while (count > 0)
        pthread_join(threads[--count], NULL);
    exit(0);
}

/* Gives the wait status of the first child that failed, after ending the others. */
static int reap(pid_t *children, int count)
{
    int first_failure = 0;
    for (int left = count; left > 0; left--) {
        int status;
        pid_t ended = wait(&status);
        cr_assert(ended > 0);
        first_failure = first_failure ? first_failure : status;
        for (int i = 0; i < count; i++) {
            if (children[i] == ended)
                children[i] = 0;
            else if (children[i] && first_failure)
                kill(children[i], SIGKILL);
        }
    }
    return first_failure;
}

/* Under Confidential Computing a job needs a key to leave its host, and must need none to stay. */
static void hand_out_key(const struct job *job)
{
    const char *key_file = getenv("KEY_BETWEEN_HOSTS");
    if (key_file && job->hosts)
        setenv("NCCL_TUTTI_KEY_FILE", key_file, 1);
    else if (key_file)
        unsetenv("NCCL_TUTTI_KEY_FILE");
}

void run_job(struct job job)
{
    share_gpus_present(&job);
    await_complaints();
    shared = share_with_children(sizeof *shared);
    share_barrier(&shared->meeting, job.ranks);
    sem_init(&shared->has_id, true, 0);
    sem_init(&shared->has_ended, true, 0);

    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_NET", "Socket", 0); /* the machine's own NICs are not ours to use */
    hand_out_key(&job);

    pid_t rendezvous = start_rendezvous(), children[MAX_TEST_RANKS];
    int processes = 0;
    for (int rank = 0; rank < job.ranks; rank++)
        for (; processes <= process_of(&job, rank); processes++)
            children[processes] = start_process(&job, processes);
    int status = reap(children, processes);
    sem_post(&shared->has_ended);
    waitpid(rendezvous, status ? NULL : &status, 0);
    cr_assert_eq(status, 0, "%s%s", job.name ? job.name : "",
                 *first_complaint()    ? first_complaint()
                 : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                       : "a rank was stopped: see the output above");
    munmap(shared, sizeof *shared);
}

void run_alone(const struct memory *memory, void (*body)(struct rank *rank))
{
    run_job((struct job){memory, .ranks = 1, .joins_itself = true, .body = body});
}
