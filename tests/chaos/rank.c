/* One rank of a chaos run: rank MEMORY RANK RANKS DEVICE SEED CALLS
 *
 * It makes random calls, and prints a line before init and before each call. Any call may fail, but
 * one that has not must have given the right values. */
#include "tests/support/job.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum verdict { FINISHED, FAILED_CLEANLY = 10, WRONG };
enum operation { SUM, ALL_TO_ALL, ALL_GATHER, BROADCAST, PASS_ON, OPERATIONS };
enum { MOST_RANKS = 4, MOST_COUNT = 1 << 14, MOST_ELEMENTS = MOST_RANKS * MOST_COUNT };

struct step {
    enum operation operation;
    uint32_t count, root, salt;
};

void give_up(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dprintf(STDERR_FILENO, "%s:%d: ", file, line);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
    _exit(WRONG);
}

static struct step draw_step(unsigned short state[3], int ranks)
{
    struct step step = {.operation = nrand48(state) % OPERATIONS};
    uint32_t bound = MOST_COUNT >> nrand48(state) % 14;
    step.count = 1 + nrand48(state) % bound;
    step.root = nrand48(state) % ranks;
    step.salt = nrand48(state);
    return step;
}

static uint32_t input_of(struct step step, uint32_t rank, uint32_t index)
{
    return (step.salt + index) * 2654435761U + rank * (40503U + index);
}

static uint32_t output_of(const struct rank *rank, struct step step, uint32_t index)
{
    uint32_t block = index / step.count, within = index % step.count, sum = 0;
    switch (step.operation) {
    case ALL_TO_ALL: return input_of(step, block, rank->rank * step.count + within);
    case ALL_GATHER: return input_of(step, block, within);
    case BROADCAST: return input_of(step, step.root, index);
    case PASS_ON: return input_of(step, (rank->rank + rank->ranks - 1) % rank->ranks, index);
    default:
        for (int other = 0; other < rank->ranks; other++)
            sum += input_of(step, other, index);
        return sum;
    }
}

static ncclResult_t issue(const struct rank *rank, struct step step, void *from, void *to)
{
    ncclComm_t comm = rank->comm;
    void *stream = rank->stream;
    switch (step.operation) {
    case SUM: return ncclAllReduce(from, to, step.count, ncclUint32, ncclSum, comm, stream);
    case ALL_TO_ALL: return ncclAlltoAll(from, to, step.count, ncclUint32, comm, stream);
    case ALL_GATHER: return ncclAllGather(from, to, step.count, ncclUint32, comm, stream);
    case BROADCAST: return ncclBroadcast(from, to, step.count, ncclUint32, step.root, comm, stream);
    default:
        ncclGroupStart();
        ncclSend(from, step.count, ncclUint32, (rank->rank + 1) % rank->ranks, comm, stream);
        ncclRecv(to, step.count, ncclUint32, (rank->rank + rank->ranks - 1) % rank->ranks, comm,
                 stream);
        return ncclGroupEnd();
    }
}

static ncclResult_t take_step(const struct rank *rank, struct step step, void *from, void *to)
{
    static uint32_t values[MOST_ELEMENTS];
    uint32_t inputs = step.count * (step.operation == ALL_TO_ALL ? rank->ranks : 1);
    uint32_t outputs = step.operation == ALL_GATHER ? step.count * rank->ranks : inputs;
    for (uint32_t i = 0; i < inputs; i++)
        values[i] = input_of(step, rank->rank, i);
    rank->memory->write(from, values, inputs * sizeof *values, rank->stream);

    ncclResult_t result = issue(rank, step, from, to);
    if (result != ncclSuccess)
        return result;
    rank->memory->read(values, to, outputs * sizeof *values, rank->stream);
    ncclCommGetAsyncError(rank->comm, &result);
    for (uint32_t i = 0; result == ncclSuccess && i < outputs; i++)
        require(values[i] == output_of(rank, step, i), "element %u of operation %d is wrong", i,
                step.operation);
    return result;
}

static ncclResult_t work(struct rank *rank, unsigned seed, int calls)
{
    void *from = rank->memory->allocate(MOST_ELEMENTS * sizeof(uint32_t));
    void *to = rank->memory->allocate(MOST_ELEMENTS * sizeof(uint32_t));
    unsigned short state[] = {1, seed, seed >> 16};
    dprintf(STDOUT_FILENO, "started\n");
    ncclResult_t result = ncclGetUniqueId(&rank->id);
    if (result == ncclSuccess)
        result = rank->memory == &host_memory
                     ? tuttiCommInitHost(&rank->comm, rank->ranks, rank->id, rank->rank, NULL)
                     : ncclCommInitRank(&rank->comm, rank->ranks, rank->id, rank->rank);
    for (int call = 0; result == ncclSuccess && call < calls; call++) {
        dprintf(STDOUT_FILENO, "call %d\n", call);
        result = take_step(rank, draw_step(state, rank->ranks), from, to);
    }
    return result;
}

int main(int count, char **arguments)
{
    require(count == 7, "see the usage at the top of this file");
    struct rank rank = {.memory = &host_memory, atoi(arguments[2]), atoi(arguments[3])};
#ifdef TUTTI_HAVE_CUDA
    rank.memory = strcmp(arguments[1], "gpu") == 0 ? &gpu_memory : &host_memory;
#endif
    rank.memory->use_device(atoi(arguments[4]));
    rank.stream = rank.memory->create_stream();

    ncclResult_t result = work(&rank, strtoul(arguments[5], NULL, 10), atoi(arguments[6]));
    if (result == ncclSuccess) {
        result = ncclCommDestroy(rank.comm);
        rank.comm = NULL;
    }
    if (result == ncclSuccess)
        return FINISHED;
    require(*ncclGetLastError(NULL), "error %d came with no cause", result);
    dprintf(STDERR_FILENO, "error %d: %s\n", result, ncclGetLastError(NULL));
    ncclCommAbort(rank.comm);
    return FAILED_CLEANLY;
}
