/* Collectives on windows, against the reference. */
#include "tests/windows/pane.h"

#include <stdlib.h>

enum { HALF = GRANULE / 2 };

static const enum kind kinds[] = {ALLREDUCE, REDUCESCATTER, ALLGATHER, ALLTOALL};

static enum path path_for(const struct rank *rank, const struct trial *trial)
{
    bool plain = !trial->in_place && trial->count * element_bytes(trial->type) % 16 == 0;
    bool switch_sums =
        trial->op == ncclSum &&
        (trial->type == ncclFloat16 || trial->type == ncclBfloat16 || trial->type == ncclFloat32);
    switch (trial->kind) {
    case ALLREDUCE: return switch_sums ? best_path(rank) : UNICAST;
    case REDUCESCATTER: return switch_sums && plain ? best_path(rank) : UNICAST;
    case ALLGATHER: return plain ? best_path(rank) : UNICAST;
    default: return trial->in_place ? ARENA : UNICAST;
    }
}

/* The buffer that no peer touches gets another alignment on each rank if it is `askew`. */
static void try_shape(const struct rank *rank, const struct pane *pane, struct trial trial,
                      size_t skew, bool askew)
{
    size_t own = askew ? skew + (rank->rank + 1) * element_bytes(trial.type) : skew;
    pane_place(rank, pane, &trial, kind_reduces(trial.kind) ? skew : own,
               HALF + (trial.kind == REDUCESCATTER && !trial.in_place ? own : skew));
    run_on_path(rank, &trial, path_for(rank, &trial));
}

/* Less than a vector, whole tiles for some crews, and tiles with vectors and edges left over. */
static void try_shapes(struct rank *rank)
{
    static const struct {
        size_t count, skew;
        bool in_place, askew;
    } shapes[] = {{1, 6, false, false},    {13, 14, true, false},   {6144, 0, true, false},
                  {6144, 0, false, true},  {6488, 10, true, false}, {6488, 10, false, false},
                  {6491, 2, false, false}, {6491, 0, true, false}};
    struct pane pane = pane_open(rank, GRANULE);
    for (size_t k = 0; k < COUNT_OF(kinds); k++)
        for (size_t i = 0; i < COUNT_OF(shapes); i++)
            try_shape(rank, &pane,
                      (struct trial){ncclBfloat16, ncclSum, shapes[i].count, .seed = i, kinds[k],
                                     .in_place = shapes[i].in_place},
                      shapes[i].skew, shapes[i].askew);
    pane_close(rank, &pane);
}

Test(gpu, every_shape_by_unicast, .init = want_unicast)
{
    run_ranks(RANKS, try_shapes, NULL);
}

Test(gpu, every_shape_by_multicast, .init = want_multicast)
{
    run_ranks(RANKS, try_shapes, NULL);
}

static void try_types(struct rank *rank)
{
    static const ncclDataType_t types[] = {ncclFloat16, ncclBfloat16, ncclFloat32, ncclFloat64};
    struct pane pane = pane_open(rank, GRANULE);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t size = element_bytes(types[i]), count = 4400 / size;
        try_shape(rank, &pane, (struct trial){types[i], ncclSum, RANKS * count + 1, .seed = i},
                  size, false);
        try_shape(rank, &pane, (struct trial){types[i], ncclSum, count, .kind = REDUCESCATTER},
                  size, false);
        try_shape(rank, &pane, (struct trial){types[i], ncclAvg, count + 1, .seed = i}, 0, false);
    }
    pane_close(rank, &pane);
}

/* With no multicast the inputs are any floats, so only sums in f32 and in rank order are right. */
Test(gpu, every_float_has_the_references_bits_in_reproducible_mode, .init = want_unicast)
{
    setenv("NCCL_TUTTI_REPRODUCIBLE", "1", 1);
    run_ranks(RANKS, try_types, NULL);
}

Test(gpu, every_float_where_there_is_multicast, .init = want_multicast)
{
    run_ranks(RANKS, try_types, NULL);
}

static void try_each_kind(struct rank *rank)
{
    size_t bytes = *(const size_t *)rank->job->argument;
    struct pane pane = pane_open(rank, GRANULE);
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        size_t count = bytes / sizeof(float) * (kinds[k] == ALLREDUCE ? rank->ranks : 1);
        try_shape(rank, &pane, (struct trial){ncclFloat32, ncclSum, count, .kind = kinds[k]}, 4,
                  false);
    }
    pane_close(rank, &pane);
}

Test(gpu, crews_of_two_lanes_take_several_tiles, .init = want_multicast)
{
    run_ranks(2, try_each_kind, &(size_t){150000});
}

Test(gpu, one_lane_serves_eight_ranks, .init = want_multicast)
{
    setenv("NCCL_MAX_CTAS", "1", 1);
    run_ranks(8, try_each_kind, &(size_t){4800});
}

static void run_on_three_hosts(void)
{
    run_job((struct job){&gpu_memory, 11, .body = try_each_kind, &(size_t){4800},
                         .hosts = "01201201201"});
}

Test(fabric, eleven_ranks_by_unicast, .init = want_unicast)
{
    run_on_three_hosts();
}

Test(fabric, eleven_ranks_by_multicast, .init = want_multicast)
{
    run_on_three_hosts();
}

static void take_the_arena(struct rank *rank)
{
    struct trial others[] = {
        {ncclInt32, ncclSum, .count = 500},
        {ncclFloat8e4m3, ncclSum, .count = 500},
        {ncclFloat32, ncclMax, .count = 500},
        {ncclFloat32, ncclProd, .count = 500, .kind = REDUCESCATTER},
        {ncclFloat32, .count = 500, .kind = BROADCAST, .in_place = true},
        {ncclFloat32, PREMUL_SUM, .count = 500},
    };
    struct pane pane = pane_open(rank, HALF);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        pane_place(rank, &pane, &others[i], 0, HALF / 2);
        run_on_path(rank, &others[i], ARENA);
    }

    /* Buffers that are aligned differently, and an output that ends 16 bytes past the window. */
    struct trial sum = {ncclFloat32, ncclSum, .count = 500};
    const size_t outputs[] = {HALF / 2 + 4, HALF - 2048};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        pane_place(rank, &pane, &sum, 0, outputs[i]);
        run_on_path(rank, &sum, ARENA);
    }
    pane_place(rank, &pane, &sum, 0, HALF - 2064);
    run_on_path(rank, &sum, UNICAST);
    pane_close(rank, &pane);
}

Test(gpu, other_calls_take_the_arena, .init = want_unicast)
{
    run_ranks(RANKS, take_the_arena, NULL);
}

/* More calls on windows than one launch holds, among others. */
static void mix_in_a_group(struct rank *rank)
{
    enum { CALLS = 24, ROOM = 16 << 10 };
    struct trial trials[CALLS];
    struct pane pane = pane_open(rank, GRANULE);
    for (size_t i = 0; i < CALLS; i++) {
        trials[i] = (struct trial){i % 6 == 5 ? ncclInt32 : ncclFloat32, ncclSum, 100 + 7 * i,
                                   .seed = i, i % 6 == 5 ? ALLREDUCE : kinds[i % 4]};
        pane_place(rank, &pane, &trials[i], i * ROOM, HALF + i * ROOM);
    }
    struct trial message = {ncclInt8, .count = 99, .kind = MESSAGE, .root = 0, .peer = 1};
    trial_prepare(rank, &message);
    require_ok(ncclGroupStart());
    trial_issue(rank, &message);
    for (size_t i = 0; i < CALLS; i++)
        trial_issue(rank, &trials[i]);
    require_ok(ncclGroupEnd());
    for (size_t i = 0; i < CALLS; i++)
        trial_check(rank, &trials[i]);
    trial_check(rank, &message);
    trial_release(rank, &message);
    require(window_launches(rank) == 2, "20 calls did not take two launches");

    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    require_ok(ncclGroupStart());
    trial_issue(rank, &trials[0]);
    require_ok(ncclGroupSimulateEnd(&info));
    require(info.estimatedTime > 0, "a call on windows takes no time");
    pane_close(rank, &pane);
}

Test(gpu, a_group_mixes_windows_and_the_arena, .init = want_multicast)
{
    run_ranks(RANKS, mix_in_a_group, NULL);
}

/* Each call takes the result of the one before, and a copy on the stream comes before and after.
 * The host waits for none of them, so only the gates keep the ranks from each other's buffers. */
static void follow_each_other(struct rank *rank)
{
    enum { BLOCK = 2052, COUNT = RANKS * BLOCK, BYTES = COUNT * sizeof(float), ROUNDS = 2 };
    struct pane pane = pane_open(rank, GRANULE);
    float *a = (float *)pane.base, *b = a + COUNT, *kept = b + COUNT, values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(i % 101 * (rank->rank + 1));
    gpu_memory.write(kept, values, BYTES, rank->stream);
    for (int round = 0; round < ROUNDS; round++) {
        DRIVER(cuMemcpyDtoDAsync, (CUdeviceptr)a, (CUdeviceptr)kept, BYTES, rank->stream);
        require_ok(ncclAllReduce(a, a, COUNT, ncclFloat32, ncclSum, rank->comm, rank->stream));
        require_ok(ncclAlltoAll(a, b, BLOCK, ncclFloat32, rank->comm, rank->stream));
        require_ok(ncclAlltoAll(b, a, BLOCK, ncclFloat32, rank->comm, rank->stream));
        float *own = round ? a + rank->rank * BLOCK : b;
        require_ok(
            ncclReduceScatter(a, own, BLOCK, ncclFloat32, ncclSum, rank->comm, rank->stream));
        require_ok(ncclAllGather(own, a, BLOCK, ncclFloat32, rank->comm, rank->stream));
        DRIVER(cuMemcpyDtoDAsync, (CUdeviceptr)kept, (CUdeviceptr)a, BYTES, rank->stream);
    }
    gpu_memory.read(values, kept, BYTES, rank->stream);
    for (int i = 0; i < COUNT; i++)
        require(values[i] == (float)(i % 101 * (1 + 2 + 3) * RANKS * RANKS * RANKS),
                "element %d is %g", i, values[i]);
    require(window_launches(rank) == 5 * ROUNDS, "a call took the arena");
    pane_close(rank, &pane);
}

Test(gpu, calls_follow_each_other_by_unicast, .init = want_unicast)
{
    run_ranks(RANKS, follow_each_other, NULL);
}

Test(gpu, calls_follow_each_other_by_multicast, .init = want_multicast)
{
    run_ranks(RANKS, follow_each_other, NULL);
}

/* As inference engines do, it allocates and registers during the capture. */
static void capture_and_replay(struct rank *rank)
{
    struct trial trial = {ncclFloat16, ncclSum, .count = 3001};
    DRIVER(cuStreamBeginCapture, rank->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    struct pane pane = pane_open(rank, GRANULE);
    trial.send_block = pane.base;
    trial.recv_block = pane.base + HALF;
    trial_issue(rank, &trial);
    CUgraphExec replay = end_capture(rank->stream, &(size_t){0});

    struct pane other = {0};
    for (trial.seed = 1; trial.seed <= 3; trial.seed++) {
        if (trial.seed == 2) {
            require_ok(ncclCommWindowDeregister(rank->comm, pane.window));
            other = pane_open(rank, GRANULE);
        }
        trial_fill(rank, &trial);
        DRIVER(cuGraphLaunch, replay, rank->stream);
        trial_check(rank, &trial);
        reduce_in(rank, other.window ? &other : &pane, best_path(rank));
    }
    require(window_launches(rank) == 6, "a replay took the arena");
    DRIVER(cuGraphExecDestroy, replay);
    require_ok(ncclMemFree(pane.base));
    pane_close(rank, &other);
}

Test(gpu, a_graph_replays_even_after_its_window_is_deregistered, .init = want_multicast)
{
    run_ranks(RANKS, capture_and_replay, NULL);
}
