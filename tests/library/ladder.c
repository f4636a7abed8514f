/* The rung on which a communicator ends, and what it says on the way. ladder.test runs each suite
 * on machines of which its name is true, with races and leaks checked. */
#include "tests/support/captured_log.h"
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { RANKS = 3, MULTICAST_GROUPS = 128 };

struct scene {
    enum rung rung;
    bool multicast;
    int warnings;
    const char *says;   /* somewhere in them */
    const char *faults; /* the simulator's rules */
    const char *hosts;
    bool threads;
    void (*body)(struct rank *rank);
};

static void run_a_few(const struct rank *rank)
{
    struct trial trials[] = {{ncclFloat32, ncclSum, .count = 999},
                             {ncclInt32, ncclMax, 20, .misaligned = true},
                             {ncclUint8, .count = 700, .kind = ALLTOALL},
                             {ncclInt32, .count = 500, .kind = MESSAGE, .peer = 1}};
    run_trials(rank, trials, COUNT_OF(trials));
}

static void stand(struct rank *rank)
{
    const struct scene *scene = rank->job->argument;
    const struct comm *comm = rank->comm->comm;
    require(comm->rung == scene->rung && comm->model.multicast == scene->multicast,
            "rank %d is on rung %d, with multicast %d", rank->rank, comm->rung,
            comm->model.multicast);
    run_a_few(rank);
    rank_meet(rank);
}

static void play(struct scene scene)
{
    char name[256];
    snprintf(name, sizeof name, "With faults '%s': ", scene.faults ? scene.faults : "");
    capture_log("INFO");
    setenv("GPUSIM_FAIL", scene.faults ? scene.faults : "", 1);
    use_small_arena("1", "2K");
    run_job((struct job){&gpu_memory, scene.hosts ? (int)strlen(scene.hosts) : RANKS,
                         .processes = !scene.threads, .body = scene.body ? scene.body : stand,
                         .argument = &scene, name, scene.hosts});

    const char *said = log_so_far();
    cr_assert_str_not_empty(said);
    int warnings = times_logged("fall back to") + times_logged("Multicast is off");
    cr_assert_eq(warnings, scene.warnings, "%s%d warnings in\n%s", name, warnings, said);
    cr_assert(!scene.says || strstr(said, scene.says), "%sno '%s' in\n%s", name, scene.says, said);
}

/* Three ranks are otherwise too few to ask for it. */
static void want_multicast(void)
{
    force_algorithm(ALLREDUCE, "multicast");
}

/* ---- Failing calls ---- */

/* Calls are counted from 1 on each GPU. */
struct step {
    const char *function;
    int first, last;
    int gpu; /* one that makes them */
};

static void fail_call(struct scene scene, const struct step *step, int call, bool on_all)
{
    char faults[200];
    int used = snprintf(faults, sizeof faults, "%s %s:call=%d", scene.faults ? scene.faults : "",
                        step->function, call);
    if (!on_all)
        snprintf(faults + used, sizeof faults - used, ":gpu=%d", step->gpu);
    scene.faults = faults;
    scene.says = step->function;
    play(scene);
}

/* With WHOLE_MATRIX set, every call fails on one GPU and then on all. Else each step's last does,
 * in one of those ways. */
static void fail_each(struct scene scene, const struct step *steps, size_t count)
{
    bool whole = getenv("WHOLE_MATRIX");
    for (size_t i = 0; i < count; i++)
        for (int call = whole ? steps[i].first : steps[i].last; call <= steps[i].last; call++)
            for (int on_all = 0; on_all < 2; on_all++)
                if (whole || on_all == (i % 3 == 2))
                    fail_call(scene, &steps[i], call, on_all);
}

Test(switched, multicast_falls_to_unicast, .init = want_multicast)
{
    static const struct step steps[] = {
        {"cuMulticastGetGranularity", 1, 1, 0},
        {"cuMulticastCreate", 1, 1, 0},
        {"cuMemExportToShareableHandle", 2, 2, 0},
        {"cuMemImportFromShareableHandle", RANKS, RANKS, 2},
        {"cuMulticastAddDevice", 1, 1, 1},
        {"cuMulticastBindAddr", 1, 1, 2},
        {"cuMemAddressReserve", RANKS + 1, RANKS + 1, 1},
        {"cuMemMap", RANKS + 1, RANKS + 1, 0},
        {"cuMemSetAccess", RANKS + 1, RANKS + 1, 1},
        {"cuLaunchKernelEx", 3, 4, 2},
    };
    play((struct scene){RUNG_VMM, .multicast = true});
    fail_each((struct scene){RUNG_VMM, .warnings = 1}, steps, COUNT_OF(steps));
}

Test(switched, vmm_falls_to_ipc, .init = want_multicast)
{
    static const struct step steps[] = {
        {"cuMemGetAllocationGranularity", 1, 1, 0},
        {"cuMemCreate", 1, 1, 1},
        {"cuMemAddressReserve", 1, RANKS, 2},
        {"cuMemMap", 1, RANKS, 0},
        {"cuMemSetAccess", 1, RANKS, 1},
        {"cuMemsetD8Async", 1, 1, 2},
        {"cuMemExportToShareableHandle", 1, 1, 0},
        {"cuMemImportFromShareableHandle", 1, RANKS - 1, 1},
        {"cuLaunchKernelEx", 1, 2, 2},
    };
    fail_each((struct scene){RUNG_IPC, .warnings = 1}, steps, COUNT_OF(steps));
    play((struct scene){RUNG_IPC, .warnings = 1, .faults = "cuMemMap:gpu=1", .threads = true});
}

Test(switched, a_fall_may_reach_the_bottom)
{
    play((struct scene){RUNG_NETWORK, .warnings = 3,
                        .faults = "cuMemCreate:gpu=0 cuIpcOpenMemHandle:gpu=1 "
                                  "cuMemHostRegister:gpu=2"});
}

Test(no_vmm, ipc_falls_to_host_memory)
{
    static const struct step steps[] = {
        {"cuMemAlloc", 1, 1, 0},        {"cuMemsetD8Async", 1, 1, 1},
        {"cuIpcGetMemHandle", 1, 1, 2}, {"cuIpcOpenMemHandle", 1, RANKS - 1, 1},
        {"cuLaunchKernelEx", 1, 2, 0},
    };
    play((struct scene){.rung = RUNG_IPC});
    fail_each((struct scene){RUNG_HOST, .warnings = 1}, steps, COUNT_OF(steps));
    fail_each((struct scene){RUNG_HOST, .warnings = 1, .threads = true},
              &(struct step){"cuCtxEnablePeerAccess", 1, RANKS - 1, 1}, 1);
}

Test(switched, host_memory_falls_to_the_network)
{
    static const struct step steps[] = {
        {"cuMemHostRegister", 1, RANKS, 1},
        {"cuMemHostGetDevicePointer", 2, RANKS + 1, 2},
        {"cuLaunchKernelEx", 1, 2, 0},
    };
    setenv("NCCL_P2P_DISABLE", "1", 1);
    fail_each((struct scene){RUNG_NETWORK, .warnings = 1}, steps, COUNT_OF(steps));
}

/* The first call of each kind only asks whether there is a fabric. */
Test(fabric, falls_to_a_domain_for_each_host)
{
    static const struct step steps[] = {
        {"cuMemCreate", 2, 2, 1},
        {"cuMemExportToShareableHandle", 2, 2, 4},
        {"cuMemImportFromShareableHandle", 2, 4, 5},
    };
    play((struct scene){RUNG_FABRIC, .hosts = "011"});
    fail_each((struct scene){RUNG_VMM, .warnings = 1, .hosts = "0011"}, steps, COUNT_OF(steps));
}

static void stand_apart(struct rank *rank)
{
    require(rank->comm->comm->rung == (rank->rank < 2 ? RUNG_VMM : RUNG_HOST), "wrong rung");
    run_a_few(rank);
}

/* GPU 5 is the second of the second host. */
Test(deaf_gpu_in_fabric, only_its_host_falls_further)
{
    play((struct scene){
        .warnings = 2, .says = "Check the NVLink fabric", .hosts = "0011", .body = stand_apart});
}

/* ---- Machines and settings ---- */

Test(broken_peers, lost_writes_are_found)
{
    play((struct scene){RUNG_HOST, .warnings = 1, .says = "ACS and the IOMMU"});
    setenv("NCCL_SHM_DISABLE", "1", 1);
    play((struct scene){RUNG_NETWORK, .warnings = 1,
                        .says = "(rank 0) never reached GPU 0000:", .threads = true});
}

Test(no_peers, host_memory_earns_a_warning)
{
    play((struct scene){RUNG_HOST, .warnings = 1, .says = "has no peer access to GPU"});
}

/* With this arena's one lane, NVLink would take 1.3 ms. */
static void stand_slowly(struct rank *rank)
{
    enum { BYTES = 16 << 20 };
    ncclSimInfo_t estimate = NCCL_SIM_INFO_INITIALIZER;
    void *data = gpu_memory.allocate(BYTES);
    require_ok(ncclGroupStart());
    require_ok(ncclAllReduce(data, data, BYTES, ncclInt8, ncclSum, rank->comm, rank->stream));
    require_ok(ncclGroupSimulateEnd(&estimate));
    gpu_memory.release(data);
    require(estimate.estimatedTime > (rank->comm->comm->rung == RUNG_HOST ? 7000 : 2500),
            "the model expects %g microseconds", estimate.estimatedTime);
    stand(rank);
}

Test(pcie, a_level_of_nvl_is_enforced)
{
    play((struct scene){RUNG_VMM, .body = stand_slowly});
    setenv("NCCL_P2P_LEVEL", "NVL", 1);
    play((struct scene){RUNG_HOST, .body = stand_slowly});
}

Test(switched, settings_skip_rungs)
{
    setenv("NCCL_P2P_LEVEL", "NVL", 1);
    setenv("NCCL_CUMEM_ENABLE", "0", 1);
    play((struct scene){.rung = RUNG_VMM});
    setenv("NCCL_P2P_LEVEL", "LOC", 1);
    play((struct scene){RUNG_HOST, .threads = true});
}

/* An attempt at multicast or at host memory would fail, and warn. */
Test(confidential, tries_nothing_that_is_refused, .init = want_multicast)
{
    play((struct scene){RUNG_VMM, .says = "Confidential Computing is on, "});
    play((struct scene){RUNG_NETWORK, .warnings = 2, .faults = "cuMemCreate cuIpcGetMemHandle"});
}

Test(confidential, the_setting_overrides_detection)
{
    setenv("NCCL_P2P_DISABLE", "1", 1);
    setenv("NCCL_TUTTI_CC", "off", 1);
    play((struct scene){RUNG_NETWORK, .warnings = 1, .says = "cuMemHostRegister"});
}

Test(switched, the_setting_makes_it_confidential, .init = want_multicast)
{
    setenv("NCCL_TUTTI_CC", "on", 1);
    play((struct scene){RUNG_VMM, .says = "Confidential Computing is on."});
}

static void abort_a_wait(struct rank *rank)
{
    if (rank->rank == 0) {
        float *data = gpu_memory.allocate(sizeof *data);
        require_ok(ncclAllReduce(data, data, 1, ncclFloat, ncclSum, rank->comm, rank->stream));
        __typeof__(cuStreamQuery) *query = driver_symbol("cuStreamQuery");
        usleep(100 * 1000);
        require(query(rank->stream) == CUDA_ERROR_NOT_READY, "the kernel did not wait");
        require_ok(ncclCommAbort(rank->comm));
        rank->comm = NULL;
        DRIVER(cuStreamSynchronize, rank->stream);
        gpu_memory.release(data);
    }
    rank_meet(rank);
}

Test(confidential, abort_reaches_a_spinning_kernel)
{
    play((struct scene){.body = abort_a_wait});
}

/* ---- What is scarce, or lent ---- */

static bool child_has_multicast(const struct rank *parent, struct rank *child)
{
    *child = *parent;
    rank_meet(parent);
    require_ok(ncclCommSplit(parent->comm, 0, 0, &child->comm, NULL));
    run_trials(child, &(struct trial){ncclFloat32, ncclSum, .count = 999}, 1);
    return child->comm->comm->model.multicast;
}

/* Rank 0 takes all groups but one, which the parent is too small to want. */
static void run_out_of_groups(struct rank *rank)
{
    CUmemGenericAllocationHandle groups[MULTICAST_GROUPS - 1];
    CUmulticastObjectProp properties = {.numDevices = RANKS, .size = 2 << 20};
    for (size_t i = 0; rank->rank == 0 && i < COUNT_OF(groups); i++)
        DRIVER(cuMulticastCreate, &groups[i], &properties);

    struct rank first, second, third;
    want_multicast();
    require(child_has_multicast(rank, &first), "the last group was not to be had");
    require(!child_has_multicast(rank, &second), "there was one group too many");
    require_ok(ncclCommDestroy(first.comm));
    require(child_has_multicast(rank, &third), "the group was not given back");
    require_ok(ncclCommDestroy(second.comm));
    require_ok(ncclCommDestroy(third.comm));
    for (size_t i = 0; rank->rank == 0 && i < COUNT_OF(groups); i++)
        DRIVER(cuMemRelease, groups[i]);
}

Test(switched, multicast_groups_run_out)
{
    play((struct scene){.warnings = 1, .says = "cuMulticastCreate", .body = run_out_of_groups});
}

/* A bind is reported to ruin the context there, so the warning must not be that of a failed one. */
Test(unready_fabric, multicast_is_not_tried, .init = want_multicast)
{
    play((struct scene){RUNG_VMM, .warnings = 1, .says = "has not joined its NVLink fabric",
                        .faults = "cuMulticastCreate"});
}

static void split_after_a_passing_fault(struct rank *rank)
{
    struct rank child;
    stand(rank);
    require(child_has_multicast(rank, &child), "multicast has stayed off");
    require_ok(ncclCommDestroy(child.comm));
}

Test(switched, multicast_returns_after_a_passing_fault, .init = want_multicast)
{
    play((struct scene){RUNG_VMM, .warnings = 1, .faults = "cuMulticastBindAddr:call=1:gpu=2",
                        .body = split_after_a_passing_fault});
}

static void leave_early(struct rank *rank)
{
    struct rank child = *rank;
    require_ok(ncclCommSplit(rank->comm, 0, 0, &child.comm, NULL));
    const char *arena = child.comm->comm->mapping.arenas[rank->rank];
    if (rank->rank == 0) {
        require_ok(ncclCommAbort(child.comm));
        require(is_allocated(arena), "the arena was freed while peers had it open");
    }
    rank_meet(rank);
    if (rank->rank > 0)
        require_ok(ncclCommDestroy(child.comm));
    rank_meet(rank);
    require_ok(ncclCommDestroy(rank->comm));
    rank->comm = NULL;
    require(!is_allocated(arena), "the arena was never freed");
}

Test(no_vmm, an_arena_outlasts_its_borrowers)
{
    play((struct scene){.body = leave_early});
    play((struct scene){.body = leave_early, .threads = true});
}
