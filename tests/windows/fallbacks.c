/* Where windows cannot be had, every rank gets NULL and collectives are still right. */
#include "tests/windows/pane.h"

#include <stdio.h>
#include <stdlib.h>

static void go_without(const struct rank *rank, struct pane pane)
{
    void *pointer = &pane;
    struct pane registered = pane;
    pane_register(rank, &registered, NCCL_WIN_COLL_SYMMETRIC);
    require(!registered.window, "rank %d has a window", rank->rank);
    pane.bytes = 2 * PAGE;
    reduce_in(rank, &pane, ARENA);
    require_ok(ncclWinGetUserPtr(rank->comm, NULL, &pointer));
    require(!pointer, "no window has a pointer");
    require_ok(ncclCommWindowDeregister(rank->comm, NULL));
}

static void offer_good_memory(struct rank *rank)
{
    struct pane pane = pane_allocate(GRANULE);
    go_without(rank, pane);
    require_ok(ncclMemFree(pane.base));
}

/* Each of these on rank 1 alone. None spoils a later window. */
static void offer_odd_memory(struct rank *rank)
{
    struct pane good = pane_allocate(GRANULE);
    char *plain = gpu_memory.allocate(GRANULE), *private = map_segments(rank, NULL, 1, 0);
    const struct pane odd[] = {
        {plain, .bytes = GRANULE},        {private, .bytes = GRANULE},
        {good.base + 256, .bytes = PAGE}, {good.base + PAGE, .bytes = PAGE},
        {good.base, .bytes = 0},          {good.base, .bytes = SIZE_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(odd); i++)
        go_without(rank, rank->rank == 1 ? odd[i] : good);

    pane_register(rank, &good, rank->rank == 1 ? NCCL_WIN_DEFAULT : NCCL_WIN_COLL_SYMMETRIC);
    require(good.window, "the flags cost the window");
    reduce_in(rank, &good, ARENA);
    pane_register(rank, &good, NCCL_WIN_COLL_SYMMETRIC);
    reduce_in(rank, &good, UNICAST);
    pane_close(rank, &good);
    unmap_segments(private, 1);
    gpu_memory.release(plain);
}

Test(fallback, one_ranks_memory_does_not_suit, .init = want_unicast)
{
    run_ranks(RANKS, offer_odd_memory, NULL);
}

static void disable_on_one_rank(struct rank *rank)
{
    if (rank->rank == 1)
        setenv("NCCL_WIN_ENABLE", "0", 1);
    require_ok(rank_join(rank, NULL));
    offer_good_memory(rank);
}

Test(fallback, one_rank_disables_windows, .init = want_unicast)
{
    run_job((struct job){&gpu_memory, 2, .processes = true, .joins_itself = true,
                         .body = disable_on_one_rank});
}

Test(fallback, there_are_several_domains, .init = want_unicast)
{
    run_job((struct job){&gpu_memory, RANKS, .body = offer_good_memory, .hosts = "001"});
}

Test(fallback, peer_access_is_forbidden, .init = want_unicast)
{
    setenv("NCCL_P2P_DISABLE", "1", 1);
    run_ranks(2, offer_good_memory, NULL);
}

Test(lower_rung, there_are_no_windows, .init = want_unicast)
{
    run_ranks(2, offer_good_memory, NULL);
}

static const struct fault {
    const char *function;
    int gpu,
        call; /* counted from the start of the process, where init and ncclMemAlloc come first */
    enum path path;
} faults[] = {
    {"cuMemRetainAllocationHandle", 1, 1, ARENA},
    {"cuMemGetAddressRange", 1, 1, ARENA},
    {"cuMemGetAllocationPropertiesFromHandle", 1, 1, ARENA},
    {"cuDeviceTotalMem", 1, 1, ARENA},
    {"cuMemAddressReserve", 1, 5, ARENA},
    {"cuMemCreate", 1, 3, ARENA},
    {"cuMulticastCreate", 0, 2, UNICAST},
    {"cuMemExportToShareableHandle", 1, 3, ARENA},
    {"cuMemImportFromShareableHandle", 1, 5, ARENA},
    {"cuMemMap", 1, 8, ARENA},
    {"cuMemMap", 1, 9, ARENA},
    {"cuMulticastBindAddr", 1, 3, UNICAST},
};

/* A space that began with no multicast stays so. */
static void survive_fault(struct rank *rank)
{
    const struct fault *fault = rank->job->argument;
    struct pane pane = pane_allocate(GRANULE);
    pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
    require(!pane.window == (fault->path == ARENA), "%s, call %d, gave the window %p",
            fault->function, fault->call, (void *)pane.window);
    reduce_in(rank, &pane, fault->path);
    pane_register(rank, &pane, NCCL_WIN_COLL_SYMMETRIC);
    reduce_in(rank, &pane, fault->gpu == 0 ? UNICAST : MULTICAST);
    pane_close(rank, &pane);
}

Test(fallback, a_driver_call_fails_on_one_rank, .init = want_multicast)
{
    for (const struct fault *fault = faults; fault < faults + COUNT_OF(faults); fault++) {
        char rule[128];
        snprintf(rule, sizeof rule, "%s:call=%d:gpu=%d", fault->function, fault->call, fault->gpu);
        setenv("GPUSIM_FAIL", rule, 1);
        run_ranks(2, survive_fault, fault);
    }
}
