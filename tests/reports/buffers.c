/* GPU memory: the program's, which may change under a graph, and what a communicator takes. */
#include "tests/reports/support.h"

enum { PAGE_BYTES = 2 << 20, PAGES = 2 };

static void back_with_new_pages(const struct rank *rank, CUdeviceptr range)
{
    CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, .id = rank->device};
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = gpu};
    for (size_t page = 0; page < PAGES; page++) {
        CUmemGenericAllocationHandle memory;
        DRIVER(cuMemCreate, &memory, PAGE_BYTES, &properties, 0);
        DRIVER(cuMemMap, range + page * PAGE_BYTES, PAGE_BYTES, 0, memory, 0);
        DRIVER(cuMemRelease, memory);
    }
    DRIVER(cuMemSetAccess, range, (size_t)PAGES * PAGE_BYTES,
           &(CUmemAccessDesc){gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
}

/* The buffer is registered and straddles two mappings, which are replaced after each round. */
static void remap_under_a_graph(struct rank *rank)
{
    CUdeviceptr range;
    CUgraphExec replay = NULL;
    void *registration;
    DRIVER(cuMemAddressReserve, &range, (size_t)PAGES * PAGE_BYTES, 0, 0, 0);
    char *block = (char *)range + PAGE_BYTES - 1024;
    for (uint64_t round = 0; round < 3; round++) {
        struct trial trial = {ncclInt32,          ncclSum,          700,
                              .seed = round,      .in_place = true, .send_block = block,
                              .recv_block = block};
        back_with_new_pages(rank, range);
        if (!replay) {
            require_ok(ncclCommRegister(rank->comm, block, 4096, &registration));
            DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
            trial_issue(rank, &trial);
            replay = end_capture(rank->stream, &(size_t){0});
        }
        trial_fill(rank, &trial);
        DRIVER(cuGraphLaunch, replay, rank->stream);
        trial_check(rank, &trial);
        trial_fill(rank, &trial);
        trial_issue(rank, &trial);
        trial_check(rank, &trial);
        for (size_t page = 0; page < PAGES; page++)
            DRIVER(cuMemUnmap, range + page * PAGE_BYTES, PAGE_BYTES);
    }
    DRIVER(cuGraphExecDestroy, replay);
    require_ok(ncclCommDeregister(rank->comm, registration));
    DRIVER(cuMemAddressFree, range, (size_t)PAGES * PAGE_BYTES);
}

Test(gpu, a_graph_follows_new_memory_behind_an_address)
{
    use_small_arena("1", "2K");
    run_job((struct job){&gpu_memory, .ranks = 2, .body = remap_under_a_graph});
    run_job((struct job){&gpu_memory, .ranks = 2, .hosts = "01", .body = remap_under_a_graph});
}

static void weigh_a_communicator(struct rank *rank)
{
    uint64_t stated;
    size_t before = gpu_free_bytes();
    rank_meet(rank);
    require_ok(rank_join(rank, NULL));
    add_up(rank);
    require_ok(ncclCommMemStats(rank->comm, ncclStatGpuMemTotal, &stated));
    size_t taken = before - gpu_free_bytes();
    require(taken == stated && taken <= (rank->ranks > 1 ? 64 << 20 : 0),
            "with %d ranks it takes %zu bytes and states %zu", rank->ranks, taken, (size_t)stated);
}

Test(gpu, a_communicator_takes_what_it_states_and_one_rank_nothing)
{
    for (int ranks = 1; ranks <= 2; ranks++)
        run_job(
            (struct job){&gpu_memory, ranks, .joins_itself = true, .body = weigh_a_communicator});
}

/* Rank 1 has room for two arenas of a page each. */
static void exceed_the_limit(struct rank *rank)
{
    ncclComm_t refused;
    if (rank->rank == 1)
        setenv("NCCL_TUTTI_GPU_MEMORY_LIMIT", "4M", 1);
    struct rank second = twin_of(rank);
    require_result(ncclCommSplit(rank->comm, 0, 0, &refused, NULL),
                   rank->rank == 1 ? ncclInvalidUsage : ncclRemoteError,
                   "needs 2097152 bytes on GPU 1, where others hold 4194304");
    require_ok(ncclCommDestroy(second.comm));
    second = twin_of(rank);
    add_up(&second);
    require_ok(ncclCommDestroy(second.comm));
}

Test(gpu, communicators_keep_to_a_gpus_limit)
{
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .processes = true, .body = exceed_the_limit});
}

/* Rank 1 has room for an arena and a router of a page each. */
static void exceed_the_total_limit(struct rank *rank)
{
    const tuttiRouterConfig_t config = {sizeof config, .experts = 4,   .topk = 2,
                                        .hidden = 128, .maxTokens = 4, .maxBlocks = 1};
    ncclResult_t refusal = rank->rank == 1 ? ncclInvalidUsage : ncclRemoteError;
    tuttiRouter_t router, refused;
    if (rank->rank == 1)
        setenv("NCCL_TUTTI_GPU_TOTAL_LIMIT", "4M", 1);
    require_ok(rank_join(rank, NULL));
    require_ok(tuttiRouterCreate(rank->comm, &config, &router));
    require_result(tuttiRouterCreate(rank->comm, &config, &refused), refusal,
                   "router needs 2097152 bytes on GPU 1, where others hold 4194304");
    require_result(ncclCommSplit(rank->comm, 0, 0, &(ncclComm_t){0}, NULL), refusal,
                   "communicator needs 2097152 bytes on GPU 1, where others hold 4194304");
    require_ok(tuttiRouterDestroy(router));
    struct rank second = twin_of(rank);
    add_up(&second);
    require_ok(ncclCommDestroy(second.comm));
}

Test(gpu, routers_count_towards_a_gpus_total_limit)
{
    use_small_arena("1", "1K");
    run_job((struct job){&gpu_memory, .ranks = 2, .processes = true, .joins_itself = true,
                         .body = exceed_the_total_limit});
}
