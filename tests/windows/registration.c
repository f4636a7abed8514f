/* Registering windows, and what programs can learn of them. */
#include "tests/windows/pane.h"

#include "src/api/device_api.h"

#include <string.h>

/* As NCCL's headers have programs read it, since 2.28. */
struct layout_of_nccl {
    void *host;
    char *flat_base;
    int lsa_rank, world_rank;
    uint32_t stride_4g, multicast_offset_4k;
};

static char *peer_pointer(const struct pane *pane, size_t offset, int peer)
{
    void *pointer, *in_team;
    require_ok(ncclGetPeerDevicePointer(pane->window, offset, peer, &pointer));
    require_ok(ncclGetLsaDevicePointer(pane->window, offset, peer, &in_team));
    require(pointer == in_team, "the two queries differ");
    return pointer;
}

/* Each rank writes its number at `offset` in every rank's copy. */
static void check_copies(const struct rank *rank, const struct pane *pane, size_t offset)
{
    struct layout_of_nccl seen;
    gpu_memory.read(&seen, pane->window, sizeof seen, rank->stream);
    require(seen.lsa_rank == rank->rank && seen.world_rank == rank->rank, "the ranks are wrong");
    size_t own = offset + rank->rank * sizeof(int);
    for (int peer = 0; peer < rank->ranks; peer++) {
        char *pointer = peer_pointer(pane, own, peer);
        require(pointer == seen.flat_base + ((size_t)peer * seen.stride_4g << 32) + own,
                "a kernel would find rank %d's copy elsewhere", peer);
        gpu_memory.write(pointer, &(int){100 * peer + rank->rank}, sizeof(int), rank->stream);
    }
    rank_meet(rank);
    int marks[RANKS];
    gpu_memory.read(marks, pane->base + offset, rank->ranks * sizeof *marks, rank->stream);
    for (int peer = 0; peer < rank->ranks; peer++)
        require(marks[peer] == 100 * rank->rank + peer, "rank %d's mark is %d", peer, marks[peer]);
    rank_meet(rank);
}

static void check_multicast_pointers(const struct rank *rank, const struct pane *pane)
{
    struct layout_of_nccl seen;
    void *pointer, *again;
    gpu_memory.read(&seen, pane->window, sizeof seen, rank->stream);
    require_ok(ncclGetLsaMultimemDevicePointer(pane->window, 48, &pointer));
    require((pointer != NULL) == (best_path(rank) == MULTICAST), "multicast is at %p", pointer);
    if (!pointer)
        return;
    ncclMultimemHandle_t range = {(char *)pointer - 48 - (size_t)seen.multicast_offset_4k * PAGE};
    CUdeviceptr base;
    DRIVER(cuMemGetAddressRange, &base, NULL, (CUdeviceptr)pointer);
    require(base == (CUdeviceptr)range.mcBasePtr, "the multicast offset is wrong");
    require_ok(ncclGetMultimemDevicePointer(pane->window, 48, range, &again));
    require(again == pointer, "the two queries differ");
}

static void check_refusals(const struct rank *rank, const struct pane *pane)
{
    void *pointer;
    require_result(ncclGetPeerDevicePointer(pane->window, pane->bytes, 0, &pointer),
                   ncclInvalidArgument, "but the window has");
    require_result(ncclGetPeerDevicePointer(pane->window, 0, RANKS, &pointer), ncclInvalidArgument,
                   "must be 0 to 2");
    require_result(ncclGetLsaDevicePointer(pane->window, 0, -1, &pointer), ncclInvalidArgument,
                   "must be 0 to 2");
    require_result(ncclGetPeerDevicePointer(pane->window, 0, 0, NULL), ncclInvalidArgument,
                   "outPtr is NULL");
    require_result(
        ncclGetMultimemDevicePointer(pane->window, 0, (ncclMultimemHandle_t){0}, &pointer),
        ncclInvalidArgument, "mcBasePtr is NULL");
    require_result(ncclGetLsaMultimemDevicePointer(NULL, 0, &pointer), ncclInvalidArgument,
                   "window is NULL");

    ncclComm_t other;
    require_ok(ncclCommSplit(rank->comm, rank->rank, 0, &other, NULL));
    require_result(ncclWinGetUserPtr(other, pane->window, &pointer), ncclInvalidArgument,
                   "not registered with this");
    require_result(ncclCommWindowDeregister(other, pane->window), ncclInvalidArgument,
                   "not registered with this");
    require_ok(ncclCommDestroy(other));
}

/* The window lies inside its allocation, and has another size on each rank. */
static void ask_for_pointers(struct rank *rank)
{
    struct pane whole = pane_allocate((rank->rank + 1) * (size_t)GRANULE);
    struct pane pane = {whole.base + 3 * PAGE, .bytes = whole.bytes - 4 * PAGE};
    void *pointer;
    pane_register(rank, &pane, NCCL_WIN_DEFAULT);
    require_ok(ncclWinGetUserPtr(rank->comm, pane.window, &pointer));
    require(pointer == pane.base, "the user's pointer is wrong");
    check_copies(rank, &pane, 1000);
    check_multicast_pointers(rank, &pane);
    check_refusals(rank, &pane);
    reduce_in(rank, &pane, ARENA); /* it is not symmetric */

    require_ok(ncclCommWindowDeregister(rank->comm, pane.window));
    require_result(ncclGetPeerDevicePointer(pane.window, 0, 0, &pointer), ncclInvalidArgument,
                   "has been deregistered");
    require_result(ncclCommWindowDeregister(rank->comm, pane.window), ncclInvalidArgument,
                   "not registered");
    require_ok(ncclMemFree(whole.base));
}

Test(gpu, pointers_reach_every_ranks_copy, .init = want_multicast)
{
    run_ranks(RANKS, ask_for_pointers, NULL);
}

static void register_alone(struct rank *rank)
{
    struct pane pane = pane_open(rank, GRANULE);
    check_copies(rank, &pane, 0);
    reduce_in(rank, &pane, ARENA);
    pane_close(rank, &pane);
}

Test(gpu, a_rank_that_is_alone_has_windows)
{
    run_ranks(1, register_alone, NULL);
}

/* Rank 0 has one allocation, which begins a granule earlier, where the others have two. */
static void span_segments(struct rank *rank)
{
    char *base = rank->rank ? map_segments(rank, NULL, 2, shareable_types(rank))
                            : pane_allocate(3 * (size_t)GRANULE).base;
    struct pane pane = {base + (rank->rank ? 1 : 2) * GRANULE - PAGE, .bytes = 2 * PAGE};
    pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
    check_copies(rank, &pane, PAGE - sizeof(int));
    struct trial trial = {ncclFloat32, ncclSum, .count = 2000, .in_place = true};
    pane_place(rank, &pane, &trial, 0, 0);
    run_on_path(rank, &trial, best_path(rank));
    require_ok(ncclCommWindowDeregister(rank->comm, pane.window));
    if (rank->rank)
        unmap_segments(base, 2);
    else
        require_ok(ncclMemFree(base));
}

Test(gpu, a_window_spans_allocations, .init = want_multicast)
{
    run_ranks(RANKS, span_segments, NULL);
}

/* SGLang does this. */
static void share_with_a_child(struct rank *rank)
{
    struct rank child = *rank;
    require_ok(ncclCommSplit(rank->comm, 0, -rank->rank, &child.comm, NULL));
    child.rank = RANKS - 1 - rank->rank;
    struct pane pane = pane_open(rank, GRANULE), again = pane;
    pane_register(&child, &again, NCCL_WIN_COLL_SYMMETRIC);
    reduce_in(&child, &again, best_path(rank));
    require_ok(ncclCommDestroy(child.comm));
    reduce_in(rank, &pane, best_path(rank));
    pane_close(rank, &pane);
}

Test(gpu, two_communicators_register_one_buffer, .init = want_multicast)
{
    run_ranks(RANKS, share_with_a_child, NULL);
}

/* As nccl-tests does, with two windows for each rank in one group. */
static void register_from_one_thread(struct rank *only)
{
    ncclComm_t comms[RANKS];
    struct rank ranks[RANKS];
    struct pane panes[RANKS][2];
    struct trial trials[RANKS];
    require_ok(ncclCommInitAll(comms, RANKS, NULL));
    require_ok(ncclGroupStart());
    for (int r = 0; r < RANKS; r++) {
        ranks[r] = (struct rank){only->job, &gpu_memory, r, RANKS, r, .comm = comms[r]};
        gpu_memory.use_device(r);
        for (int i = 0; i < 2; i++) {
            panes[r][i] = pane_allocate((i + 1) * (size_t)GRANULE);
            pane_register(&ranks[r], &panes[r][i], NCCL_WIN_COLL_SYMMETRIC);
        }
        trials[r] = (struct trial){ncclFloat32, ncclSum, .count = 999,
                                   .send_block = panes[r][0].base, panes[r][1].base};
        trial_fill(&ranks[r], &trials[r]);
    }
    require_ok(ncclGroupEnd());

    require_ok(ncclGroupStart());
    for (int r = 0; r < RANKS; r++)
        trial_issue(&ranks[r], &trials[r]);
    require_ok(ncclGroupEnd());
    for (int r = 0; r < RANKS; r++) {
        gpu_memory.use_device(r);
        trial_check(&ranks[r], &trials[r]);
        require(window_launches(&ranks[r]) == 1, "rank %d took the arena", r);
        pane_close(&ranks[r], &panes[r][0]);
        pane_close(&ranks[r], &panes[r][1]);
        require_ok(ncclCommDestroy(comms[r]));
    }
}

Test(gpu, one_thread_registers_for_all_ranks_in_a_group, .init = want_multicast)
{
    skip_below_gpus(&gpu_memory, RANKS);
    run_alone(&gpu_memory, register_from_one_thread);
}

/* One rank's thread frees its memory while the others still enqueue. */
static void come_and_go(struct rank *rank)
{
    for (int i = 0; i < 3; i++) {
        struct pane pane = pane_open(rank, GRANULE);
        reduce_in(rank, &pane, best_path(rank));
        pane_close(rank, &pane);
    }
}

Test(gpu, threads_of_one_process_have_windows, .init = want_multicast)
{
    run_job((struct job){&gpu_memory, RANKS, .body = come_and_go});
}

static void register_without_blocking(struct rank *rank)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    for (ncclResult_t state = rank_join(rank, &config); state == ncclInProgress; sched_yield())
        require_ok(ncclCommGetAsyncError(rank->comm, &state));
    struct pane pane = pane_open(rank, GRANULE);
    reduce_in(rank, &pane, UNICAST);
    pane_close(rank, &pane);
}

Test(gpu, registering_ends_in_the_call_on_a_non_blocking_communicator, .init = want_unicast)
{
    run_job((struct job){&gpu_memory, 2, .joins_itself = true, .body = register_without_blocking});
}

/* Rank 1 is late to deregister, so the first window's room is free on all only for the third. */
static void reuse_room(struct rank *rank)
{
    struct pane first = pane_open(rank, GRANULE);
    char *room = peer_pointer(&first, 0, 0);
    if (rank->rank != 1)
        require_ok(ncclCommWindowDeregister(rank->comm, first.window));
    struct pane second = pane_open(rank, GRANULE);
    require(peer_pointer(&second, 0, 0) != room, "the room was not free on rank 1");
    if (rank->rank == 1)
        require_ok(ncclCommWindowDeregister(rank->comm, first.window));
    reduce_in(rank, &first, ARENA);
    struct pane third = pane_open(rank, GRANULE);
    require(peer_pointer(&third, 0, 0) == room, "the room was not used again");
    reduce_in(rank, &second, best_path(rank));
    reduce_in(rank, &third, best_path(rank));
    require_ok(ncclMemFree(first.base));
    pane_close(rank, &second);
    pane_close(rank, &third);
}

Test(gpu, room_is_used_again_once_all_ranks_have_deregistered, .init = want_multicast)
{
    run_ranks(RANKS, reuse_room, NULL);
}
