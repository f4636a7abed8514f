#include "tests/windows/pane.h"

#include "src/api/handle.h"
#include "src/comm/windows/space.h"

#include <stdlib.h>

struct pane pane_allocate(size_t bytes)
{
    struct pane pane = {.bytes = bytes};
    require_ok(ncclMemAlloc((void **)&pane.base, bytes));
    return pane;
}

void pane_register(const struct rank *rank, struct pane *pane, int flags)
{
    pane->window = (ncclWindow_t)pane; /* so that a NULL must have been written */
    require_ok(ncclCommWindowRegister(rank->comm, pane->base, pane->bytes, &pane->window, flags));
}

struct pane pane_open(const struct rank *rank, size_t bytes)
{
    struct pane pane = pane_allocate(bytes);
    pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
    require(pane.window, "rank %d has no window", rank->rank);
    return pane;
}

void pane_close(const struct rank *rank, const struct pane *pane)
{
    require_ok(ncclCommWindowDeregister(rank->comm, pane->window));
    require_ok(ncclMemFree(pane->base));
}

void pane_place(const struct rank *rank, const struct pane *pane, struct trial *trial,
                size_t send_at, size_t recv_at)
{
    trial->recv_block = pane->base + recv_at;
    trial->send_block = trial->in_place ? trial->recv_block : pane->base + send_at;
    trial_fill(rank, trial);
}

static int attribute_of(const struct rank *rank, CUdevice_attribute attribute)
{
    int value;
    DRIVER(cuDeviceGetAttribute, &value, attribute, rank->device);
    return value;
}

enum path best_path(const struct rank *rank)
{
    return attribute_of(rank, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) &&
                   !getenv("NCCL_NVLS_ENABLE")
               ? MULTICAST
               : UNICAST;
}

uint64_t window_launches(const struct rank *rank)
{
    const struct space *space = rank->comm->comm->windows;
    uint64_t launches = 0;
    if (space)
        gpu_memory.read(&launches, space->transit.gates[rank->rank], sizeof launches, rank->stream);
    return launches;
}

void run_on_path(const struct rank *rank, const struct trial *trial, enum path path)
{
    uint64_t before = window_launches(rank);
    trial_issue(rank, trial);
    trial_check(rank, trial);
    enum path taken = window_launches(rank) == before                            ? ARENA
                      : rank->comm->comm->windows->transit.passages[0].multicast ? MULTICAST
                                                                                 : UNICAST;
    require(taken == path, "kind %d, type %d, op %d, count %zu took path %d, not %d", trial->kind,
            trial->type, trial->op, trial->count, taken, path);
}

void reduce_in(const struct rank *rank, const struct pane *pane, enum path path)
{
    static _Thread_local uint64_t seed;
    struct trial trial = {ncclFloat32, ncclSum, .count = 501, .seed = seed++};
    pane_place(rank, pane, &trial, 0, pane->bytes / 2);
    run_on_path(rank, &trial, path);
}

static void want_windows(void)
{
    setenv("NCCL_MAX_CTAS", "2", 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", "16K", 1);
    setenv("NCCL_PROTO", "Simple", 1);
    force_algorithm(ALLTOALL, "direct");
}

void want_unicast(void)
{
    want_windows();
    setenv("NCCL_NVLS_ENABLE", "0", 1);
}

void want_multicast(void)
{
    want_windows();
    force_algorithm(ALLREDUCE, "multicast");
}

void run_ranks(int ranks, void (*body)(struct rank *rank), const void *argument)
{
    if (!getenv("NCCL_NVLS_ENABLE"))
        skip_below_gpus(&gpu_memory, ranks); /* ranks that share a GPU get no multicast */
    run_job((struct job){&gpu_memory, ranks, .processes = true, .body = body, argument,
                         .hosts = getenv("SPREAD_OVER_HOSTS") ? "01010101" : NULL});
}

int shareable_types(const struct rank *rank)
{
    return CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR |
           (rank->job->hosts ? CU_MEM_HANDLE_TYPE_FABRIC : 0);
}

char *map_segments(const struct rank *rank, char *address, int count, int handle_types)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = rank->device};
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, handle_types,
                                      .location = location};
    size_t bytes = (size_t)count * GRANULE;
    if (!address)
        DRIVER(cuMemAddressReserve, (CUdeviceptr *)&address, bytes, 0, 0, 0);
    for (size_t at = 0; at < bytes; at += GRANULE) {
        CUmemGenericAllocationHandle handle;
        DRIVER(cuMemCreate, &handle, GRANULE, &properties, 0);
        DRIVER(cuMemMap, (CUdeviceptr)address + at, GRANULE, 0, handle, 0);
        DRIVER(cuMemRelease, handle);
    }
    DRIVER(cuMemSetAccess, (CUdeviceptr)address, bytes,
           &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    return address;
}

void unmap_segments(char *address, int count)
{
    DRIVER(cuMemUnmap, (CUdeviceptr)address, (size_t)count * GRANULE);
    DRIVER(cuMemAddressFree, (CUdeviceptr)address, (size_t)count * GRANULE);
}
