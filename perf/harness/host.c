#include <stdlib.h>
#include <string.h>
#include <tutti.h>

#include "perf/harness/memory.h"
#include "perf/harness/team.h"

/* So that the benchmarks also load with a libnccl.so.2 that is not Tutti. */
#pragma weak tuttiCommInitHost

static void host_open(struct device *device, bool null_stream)
{
    (void)null_stream;
    *device = (struct device){.index = -1, .bus_id = "host", .name = "host memory"};
}

static void host_close(struct device *device)
{
    (void)device;
}

static void host_select(const struct device *device)
{
    (void)device;
}

static ncclResult_t host_join(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
                              ncclConfig_t *config)
{
    if (!tuttiCommInitHost)
        team_fail("host memory needs Tutti, but another libnccl.so.2 was loaded; "
                  "see LD_LIBRARY_PATH and LD_PRELOAD");
    return tuttiCommInitHost(comm, nranks, id, rank, config);
}

/* A call on a host communicator is done when it returns. */
static void host_wait(cudaStream_t stream)
{
    (void)stream;
}

static void *host_allocate(size_t bytes)
{
    void *buffer;
    if (posix_memalign(&buffer, 4096, bytes))
        team_fail("cannot allocate %zu bytes of host memory; lower -e", bytes);
    return buffer;
}

static void host_clear(void *buffer, size_t bytes)
{
    memset(buffer, 0, bytes);
}

static void host_copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

const struct memory_ops host_memory = {
    .open = host_open,
    .close = host_close,
    .select = host_select,
    .join = host_join,
    .wait = host_wait,
    .allocate = host_allocate,
    .release = free,
    .clear = host_clear,
    .write = host_copy,
    .read = host_copy,
};
