/* Windows that end badly: freed, aborted, or used differently by the ranks. */
#include "tests/windows/pane.h"

#include "src/api/device_api.h"

#include <string.h>
#include <unistd.h>

enum { ODD_RANK = 1, COUNT = 3000, UNTOUCHED = 0x3c };

static size_t free_bytes(const struct rank *rank)
{
    rank_meet(rank);
    size_t bytes = gpu_free_bytes();
    rank_meet(rank);
    return bytes;
}

/* vLLM and SGLang never deregister. */
static void free_while_registered(struct rank *rank)
{
    struct pane kept = pane_open(rank, GRANULE);
    size_t before = free_bytes(rank);
    struct pane pane = pane_open(rank, GRANULE);
    reduce_in(rank, &pane, best_path(rank));
    require(free_bytes(rank) < before, "the window takes no memory");
    require_ok(ncclMemFree(pane.base));
    require(free_bytes(rank) == before, "the window has kept its memory");
    require_result(ncclGetPeerDevicePointer(pane.window, 0, 0, &(void *){0}), ncclInvalidArgument,
                   "or freed");
    require_ok(ncclCommWindowDeregister(rank->comm, pane.window));

    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    require_ok(ncclMemFree(kept.base));
}

Test(gpu, freeing_or_destroying_ends_a_window_too, .init = want_multicast)
{
    run_ranks(RANKS, free_while_registered, NULL);
}

static void map_anew(struct rank *rank)
{
    struct pane pane = {map_segments(rank, NULL, 1, shareable_types(rank)), .bytes = GRANULE};
    pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
    reduce_in(rank, &pane, UNICAST);
    DRIVER(cuMemUnmap, (CUdeviceptr)pane.base, GRANULE);
    map_segments(rank, pane.base, 1, shareable_types(rank));
    reduce_in(rank, &pane, ARENA);
    pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
    reduce_in(rank, &pane, UNICAST);
    unmap_segments(pane.base, 1);
}

Test(gpu, other_memory_at_a_windows_address_is_not_taken_for_it, .init = want_unicast)
{
    run_ranks(2, map_anew, NULL);
}

static ncclResult_t sum(const struct rank *rank, const char *send, char *recv)
{
    return ncclAllReduce(send, recv, COUNT, ncclFloat32, ncclSum, rank->comm, rank->stream);
}

static void require_untouched(const struct rank *rank, const struct pane *pane)
{
    char bytes[8 * PAGE];
    gpu_memory.read(bytes, pane->base, sizeof bytes, rank->stream);
    for (size_t at = 0; at < sizeof bytes; at++)
        require(bytes[at] == UNTOUCHED, "byte %zu of rank %d's window was written", at, rank->rank);
}

static struct pane open_marked(const struct rank *rank)
{
    struct pane pane = pane_open(rank, GRANULE);
    reduce_in(rank, &pane, best_path(rank));
    DRIVER(cuMemsetD8Async, (CUdeviceptr)pane.base, UNTOUCHED, pane.bytes, rank->stream);
    return pane;
}

static void require_error(const struct rank *rank, ncclResult_t expected, const char *text)
{
    ncclResult_t error;
    DRIVER(cuStreamSynchronize, rank->stream);
    require_ok(ncclCommGetAsyncError(rank->comm, &error));
    require_result(error, expected, text);
}

enum oddity { OTHER_OFFSET, OTHER_WINDOW, NO_WINDOW };

static void differ(struct rank *rank)
{
    struct pane pane = open_marked(rank), other = pane_open(rank, GRANULE);
    char *plain = gpu_memory.allocate(GRANULE);
    char *const odd[] = {pane.base + 4 * PAGE + 16, other.base + 4 * PAGE, plain};
    require_ok(sum(rank, pane.base,
                   rank->rank == ODD_RANK ? odd[*(const enum oddity *)rank->job->argument]
                                          : pane.base + 4 * PAGE));
    require_error(rank, ncclInvalidUsage, "the same symmetric windows, at the same offsets");
    require(strstr(ncclGetLastError(NULL), "float32, sum, windows="), "the calls are not shown");
    rank_meet(rank);
    require_untouched(rank, &pane);
    gpu_memory.release(plain);
    pane_close(rank, &other);
    pane_close(rank, &pane);
}

Test(gpu, ranks_that_differ_in_their_windows_write_nothing, .init = want_multicast)
{
    for (enum oddity oddity = OTHER_OFFSET; oddity <= NO_WINDOW; oddity++)
        run_ranks(RANKS, differ, &oddity);
}

/* In PyTorch's order. Neither call may wait for the kernels, which wait for the odd rank. */
static void deregister_and_abort(struct rank *rank)
{
    struct pane pane = open_marked(rank);
    for (int i = 0; i < 2 && rank->rank != ODD_RANK; i++)
        require_ok(sum(rank, pane.base, pane.base + 4 * PAGE));
    require_ok(ncclCommWindowDeregister(rank->comm, pane.window));
    rank_meet(rank);
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
    require_untouched(rank, &pane);
    require_ok(ncclMemFree(pane.base));
}

Test(gpu, deregistering_and_aborting_wait_for_no_kernel, .init = want_multicast)
{
    run_ranks(RANKS, deregister_and_abort, NULL);
}

static void miss_a_rank(struct rank *rank)
{
    struct pane pane = open_marked(rank);
    if (rank->rank == ODD_RANK) {
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
    } else {
        require_ok(sum(rank, pane.base, pane.base));
        require_error(rank, ncclRemoteError, "Rank 1 ");
    }
    require_untouched(rank, &pane);
    require_ok(ncclMemFree(pane.base));
}

Test(gpu, a_rank_that_has_left_is_named, .init = want_multicast)
{
    run_ranks(RANKS, miss_a_rank, NULL);
}

static void register_without_a_rank(struct rank *rank)
{
    int absent = *(const int *)rank->job->argument;
    bool leaves = rank->rank == absent;
    struct pane pane = pane_allocate(GRANULE);
    if (leaves) {
        require_ok(ncclCommDestroy(rank->comm));
        rank->comm = NULL;
    }
    rank_meet(rank);
    if (!leaves)
        require_result(ncclCommWindowRegister(rank->comm, pane.base, pane.bytes, &pane.window, 0),
                       ncclRemoteError, absent == 0 ? "ank 0" : "ank 2");
    require_ok(ncclMemFree(pane.base));
}

/* The first rank starts the meeting, so its absence shows in another way. */
Test(gpu, registering_without_a_rank_that_has_left_fails, .init = want_unicast)
{
    run_ranks(RANKS, register_without_a_rank, &(int){0});
    run_ranks(RANKS, register_without_a_rank, &(int){2});
}

static void *abort_soon(void *comm)
{
    usleep(200000);
    require_ok(ncclCommAbort(comm));
    return NULL;
}

static void abort_a_registration(struct rank *rank)
{
    if (rank->rank == ODD_RANK) {
        struct pane pane = pane_allocate(GRANULE);
        pthread_t thread;
        require_ok(ncclGroupStart());
        pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
        require(pthread_create(&thread, NULL, abort_soon, rank->comm) == 0, "no thread");
        require_result(ncclGroupEnd(), ncclInvalidUsage, "Aborted while waiting");
        require(!pane.window, "a failure left a window");
        pthread_join(thread, NULL);
        rank->comm = NULL;
        require_ok(ncclMemFree(pane.base));
    }
    rank_meet(rank);
}

Test(gpu, an_abort_ends_a_registration_that_waits, .init = want_unicast)
{
    run_ranks(2, abort_a_registration, NULL);
}
