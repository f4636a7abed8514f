#include "tests/health/ward.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BED_BYTES = 1 << 20, UNTOUCHED = 0x5a, PROMISED_SECONDS = 5, HOPELESS_SECONDS = 60 };

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void pause_for(double seconds)
{
    for (double end = seconds_now() + seconds; seconds_now() < end;)
        usleep(5000);
}

void die(void)
{
    _exit(0);
}

struct bed bed_make(const struct rank *rank)
{
    const struct memory *memory = rank->memory;
    struct bed bed = {rank, memory->allocate(BED_BYTES), .recv = memory->allocate(BED_BYTES)};
    char *bytes = calloc(1, BED_BYTES);
    require(bytes, "no memory");
    memory->write(bed.send, bytes, BED_BYTES, rank->stream);
    memset(bytes, UNTOUCHED, BED_BYTES);
    memory->write(bed.recv, bytes, BED_BYTES, rank->stream);
    free(bytes);
    bed.since = seconds_now();
    return bed;
}

void bed_release(struct bed *bed)
{
    const struct rank *rank = bed->rank;
    char *bytes = malloc(BED_BYTES);
    require(bytes, "no memory");
    rank->memory->read(bytes, bed->recv, BED_BYTES, rank->stream);
    for (size_t i = bed->written_bytes; i < BED_BYTES; i++)
        require(bytes[i] == UNTOUCHED, "byte %zu was written, past %zu", i, bed->written_bytes);
    free(bytes);
    rank->memory->release(bed->send);
    rank->memory->release(bed->recv);
}

static ncclResult_t issue(const struct bed *bed, struct attempt call)
{
    ncclComm_t comm = bed->rank->comm;
    void *from = bed->send, *to = bed->recv + call.offset, *stream = bed->rank->stream;
    switch (call.kind) {
    case ALLREDUCE: return ncclAllReduce(from, to, call.count, call.type, call.op, comm, stream);
    case REDUCE:
        return ncclReduce(from, to, call.count, call.type, call.op, call.root, comm, stream);
    case ALLTOALL: return ncclAlltoAll(from, to, call.count, call.type, comm, stream);
    case ALLGATHER: return ncclAllGather(from, to, call.count, call.type, comm, stream);
    case BROADCAST: return ncclBroadcast(from, to, call.count, call.type, call.root, comm, stream);
    case MESSAGE:
        return call.receives ? ncclRecv(to, call.count, call.type, call.root, comm, stream)
                             : ncclSend(from, call.count, call.type, call.root, comm, stream);
    default: give_up(__FILE__, __LINE__, "no such attempt");
    }
}

void attempt(struct bed *bed, struct attempt call)
{
    size_t blocks = call.kind == ALLTOALL || call.kind == ALLGATHER ? bed->rank->ranks : 1;
    size_t bytes = call.offset + blocks * call.count * element_bytes(call.type);
    require(bytes < BED_BYTES, "the call is too large");
    if (bytes > bed->written_bytes)
        bed->written_bytes = bytes;
    bed->since = seconds_now();
    ncclResult_t result = issue(bed, call), later;
    require_ok(ncclCommGetAsyncError(bed->rank->comm, &later));
    require(result == ncclSuccess || result == later,
            "the call gave %d, but the communicator %d: %s", result, later, ncclGetLastError(NULL));
}

ncclResult_t settle(const struct bed *bed)
{
    ncclResult_t result;
    bed->rank->memory->read(&(char){0}, bed->recv, 1, bed->rank->stream);
    require_ok(ncclCommGetAsyncError(bed->rank->comm, &result));
    return result;
}

void await_failure(const char *file, int line, const struct bed *bed, ncclResult_t result,
                   const char *const *texts)
{
    ncclResult_t found;
    while ((found = settle(bed)) == ncclSuccess && seconds_now() < bed->since + HOPELESS_SECONDS)
        usleep(5000);
    double seconds = seconds_now() - bed->since;
    for (; *texts; texts++)
        check_result(file, line, "ncclCommGetAsyncError", found, result, *texts);
    /* What a simulated GPU takes to poll is no measure of a real one. */
    if (bed->rank->memory == &host_memory && seconds > PROMISED_SECONDS)
        give_up(file, line, "rank %d took %.1f s to fail", bed->rank->rank, seconds);
    if (getenv("SHOW_FAILURES"))
        dprintf(STDOUT_FILENO, "%.1f s: %s\n", seconds, ncclGetLastError(NULL));
}

static char log_path[] = "/tmp/tutti-warnings-XXXXXX";

void warn_after_seconds(const char *seconds)
{
    require(close(mkstemp(log_path)) == 0, "no log");
    setenv("NCCL_DEBUG", "WARN", 1);
    setenv("NCCL_DEBUG_FILE", log_path, 1);
    setenv("NCCL_TUTTI_STALL_WARNING", seconds, 1);
}

void remove_log(void)
{
    unlink(log_path);
}

int count_warnings(const char *first, const char *second)
{
    int count = 0;
    FILE *log = fopen(log_path, "r");
    require(log, "no log");
    for (char line[1024]; fgets(line, sizeof line, log);)
        count += strstr(line, first) && strstr(line, second);
    fclose(log);
    return count;
}

void await_warnings(const char *text, int count)
{
    for (double end = seconds_now() + 60; count_warnings(text, "") < count; usleep(20000))
        require(seconds_now() < end, "no warning came");
    pause_for(1.5);
}
