/* Under mpirun, times Tutti's host collectives and MPI's in turn, in the same processes and on the
 * same buffers. For each operation and size it prints both medians, in seconds. */
#include "perf/harness/clock.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tutti.h>

enum library { TUTTI, PEER, LIBRARIES };
enum { MOST_ROUNDS = 99, PAGE_BYTES = 4096, POISON = 0xff };

/* Of the slower library. Both make the same number of calls. */
static const double ROUND_SECONDS = 0.004;

struct job {
    ncclComm_t comm;
    int rank, ranks, rounds;
    char *send, *recv;
};

/* Sizes are those of the whole buffer, as in nccl-tests. */
struct operation {
    const char *name;
    void (*fill)(const struct job *job, size_t bytes);
    void (*call)(const struct job *job, enum library library, size_t bytes);
    bool (*is_right)(const struct job *job, size_t bytes);
};

static _Noreturn void quit(const char *why)
{
    fprintf(stderr, "collectives: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

static void check(ncclResult_t result)
{
    if (result != ncclSuccess)
        quit(ncclGetLastError(NULL));
}

/* Below 128, so that sums are exact and no byte is the poison. */
static uint32_t value_at(size_t index)
{
    return (uint32_t)index * 2654435761U >> 25;
}

static void allreduce_fill(const struct job *job, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        ((float *)job->send)[i] = (float)(value_at(i) + job->rank);
}

static void allreduce_call(const struct job *job, enum library library, size_t bytes)
{
    int count = (int)(bytes / sizeof(float));
    if (library == TUTTI)
        check(ncclAllReduce(job->send, job->recv, count, ncclFloat, ncclSum, job->comm, NULL));
    else
        MPI_Allreduce(job->send, job->recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static bool allreduce_is_right(const struct job *job, size_t bytes)
{
    uint32_t ranks = job->ranks, sum_of_ranks = ranks * (ranks - 1) / 2;
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        if (((const float *)job->recv)[i] != (float)(ranks * value_at(i) + sum_of_ranks))
            return false;
    return true;
}

static void alltoall_fill(const struct job *job, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        job->send[i] = (char)(value_at(i) + job->rank);
}

static void alltoall_call(const struct job *job, enum library library, size_t bytes)
{
    int count = (int)(bytes / job->ranks);
    if (library == TUTTI)
        check(ncclAlltoAll(job->send, job->recv, count, ncclUint8, job->comm, NULL));
    else
        MPI_Alltoall(job->send, count, MPI_BYTE, job->recv, count, MPI_BYTE, MPI_COMM_WORLD);
}

static bool alltoall_is_right(const struct job *job, size_t bytes)
{
    size_t count = bytes / job->ranks;
    for (int peer = 0; peer < job->ranks; peer++)
        for (size_t i = 0; i < count; i++)
            if (job->recv[peer * count + i] != (char)(value_at(job->rank * count + i) + peer))
                return false;
    return true;
}

static const struct operation operations[] = {
    {"all-reduce", allreduce_fill, allreduce_call, allreduce_is_right},
    {"all-to-all", alltoall_fill, alltoall_call, alltoall_is_right},
};

/* The seconds per call of the slowest rank. */
static double time_calls(const struct job *job, const struct operation *operation,
                         enum library library, size_t bytes, int calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = clock_seconds();
    for (int call = 0; call < calls; call++)
        operation->call(job, library, bytes);
    double seconds = (clock_seconds() - began) / calls;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static void check_a_call(const struct job *job, const struct operation *operation,
                         enum library library, size_t bytes)
{
    memset(job->recv, POISON, bytes);
    operation->call(job, library, bytes);
    if (operation->is_right(job, bytes))
        return;
    char why[128];
    snprintf(why, sizeof why, "%s's %s of %zu bytes gave rank %d a wrong value.",
             library == TUTTI ? "Tutti" : "MPI", operation->name, bytes, job->rank);
    quit(why);
}

/* Warms up with ever more calls, and gives the calls that fill a round. */
static int rehearse(const struct job *job, const struct operation *operation, enum library library,
                    size_t bytes)
{
    check_a_call(job, operation, library, bytes);
    int calls = 1;
    double seconds = time_calls(job, operation, library, bytes, calls);
    while (seconds * calls < ROUND_SECONDS / 4) {
        calls *= 2;
        seconds = time_calls(job, operation, library, bytes, calls);
    }
    return 1 + (int)(ROUND_SECONDS / seconds);
}

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The two take turns at going first. */
static void compare(const struct job *job, const struct operation *operation, size_t bytes)
{
    int tutti_calls = rehearse(job, operation, TUTTI, bytes);
    int peer_calls = rehearse(job, operation, PEER, bytes);
    int calls = tutti_calls < peer_calls ? tutti_calls : peer_calls;
    double seconds[LIBRARIES][MOST_ROUNDS];
    for (int round = 0; round < job->rounds; round++) {
        for (int turn = 0; turn < LIBRARIES; turn++) {
            enum library library = (round + turn) % LIBRARIES;
            seconds[library][round] = time_calls(job, operation, library, bytes, calls);
        }
    }
    for (enum library library = 0; library < LIBRARIES; library++) {
        check_a_call(job, operation, library, bytes);
        qsort(seconds[library], job->rounds, sizeof(double), ascending);
    }
    if (job->rank == 0)
        printf("%s %zu %.4e %.4e\n", operation->name, bytes, seconds[TUTTI][job->rounds / 2],
               seconds[PEER][job->rounds / 2]);
}

static void join(struct job *job, size_t bytes)
{
    ncclUniqueId id;
    MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job->ranks);
    if (job->rank == 0)
        check(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    check(tuttiCommInitHost(&job->comm, job->ranks, id, job->rank, NULL));
    if (posix_memalign((void **)&job->send, PAGE_BYTES, bytes) ||
        posix_memalign((void **)&job->recv, PAGE_BYTES, bytes))
        quit("There is no memory for the buffers.");
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct job job = {.rounds = argc > 2 ? (int)strtol(argv[1], NULL, 10) : 0};
    if (job.rounds < 1 || job.rounds > MOST_ROUNDS)
        quit("Usage: collectives ROUNDS BYTES..., with 1 to 99 rounds and the largest size last.");
    size_t largest = strtoull(argv[argc - 1], NULL, 10);
    join(&job, largest);
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        operations[i].fill(&job, largest);
        for (char **size = argv + 2; *size; size++)
            compare(&job, &operations[i], strtoull(*size, NULL, 10));
    }
    check(ncclCommDestroy(job.comm));
    free(job.send);
    free(job.recv);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
