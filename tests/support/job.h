/* Runs a test's ranks in child processes, as threads or one to a process, and fails the Criterion
 * test with the first complaint of any. */
#ifndef TUTTI_TESTS_JOB_H
#define TUTTI_TESTS_JOB_H

#define TUTTI_NO_CUDA_HEADERS
#include <tutti.h>

#include "tests/support/complaint.h"
#include "tests/support/memory.h"

#include <stdbool.h>

enum { MAX_TEST_RANKS = 512 };

struct rank {
    const struct job *job;
    const struct memory *memory;
    int rank;
    int ranks;
    int device;
    ncclUniqueId id;
    ncclComm_t comm;
    void *stream;
};

struct job {
    const struct memory *memory;
    int ranks;
    int devices;       /* 0 for one per rank */
    bool processes;    /* one per rank, not threads */
    bool joins_itself; /* the body makes its own communicator */
    void (*body)(struct rank *rank);
    const void *argument;
    const char *name; /* put before a complaint, unless it is NULL */

    /* For each rank, its host as a character from '0' up. Each host has processes of its own, and
     * for GPUs the simulator must have so many hosts. NULL for one host. */
    const char *hosts;
};

void run_job(struct job job);

/* For a test that cannot let ranks share the GPUs of `make check-gpu`. */
void skip_below_gpus(const struct memory *memory, int gpus);

/* The GPU that stands for that of this number on a machine with fewer. */
int nearest_gpu(const struct memory *memory, int gpu);

/* Runs `body` as the only thread of a child process. */
void run_alone(const struct memory *memory, void (*body)(struct rank *rank));

/* ---- For bodies ---- */

ncclResult_t rank_join(struct rank *rank, ncclConfig_t *config);

/* Waits for the job's other ranks, without the library. */
void rank_meet(const struct rank *rank);

#define require_ok(call) require_result(call, ncclSuccess, "")

/* The call must give `expected`, and ncclGetLastError must then contain `text`. */
#define require_result(call, expected, text) \
    check_result(__FILE__, __LINE__, #call, call, expected, text)

void check_result(const char *file, int line, const char *call, ncclResult_t result,
                  ncclResult_t expected, const char *text);

/* Defines a test for host memory and, where there is CUDA, the same for GPUs. */
#ifdef TUTTI_HAVE_CUDA
#define GPU_TEST_OF(name, function) \
    Test(gpu, name)                 \
    {                               \
        function(&gpu_memory);      \
    }
#else
#define GPU_TEST_OF(name, function)
#endif

#define TestOnBoth(name)                                \
    static void name##_on(const struct memory *memory); \
    Test(host, name)                                    \
    {                                                   \
        name##_on(&host_memory);                        \
    }                                                   \
    GPU_TEST_OF(name, name##_on)                        \
    static void name##_on(const struct memory *memory)

#endif
