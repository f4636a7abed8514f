/* Runs a grid. A block starts only when those before it have ended or are waiting, so a kernel
 * that never waits reuses one block's memory throughout. */
#include <stdlib.h>
#include <time.h>

#include "tests/gpusim/engine/access.h"
#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/order.h"
#include "tests/gpusim/gpusim.h"

struct grid {
    struct launch launch;
    struct block *resident;
    struct block *spare;
    uint64_t started;
    size_t shared_bytes; /* as the GPU counts them */
    double idle_since;
    double insisting; /* the seconds since then that went into turns which no block wanted */
    uint64_t idle_rounds;
    const struct instr *stalled_at;
    char *stalled_place;
};

static struct block *new_block(struct launch *launch)
{
    struct block *block = arena_zeroed(&launch->arena, sizeof *block);
    block->launch = launch;
    block->shared = arena_take(&launch->arena, launch->shared_size);
    block->warps = arena_zeroed(&launch->arena, launch->warp_count * sizeof *block->warps);
    for (uint32_t i = 0; i < launch->warp_count; i++) {
        block->warps[i].index = i;
        block->warps[i].block = block;
        block->warps[i].launch = launch;
    }
    return block;
}

static struct block *admit_block(struct grid *grid)
{
    struct launch *launch = &grid->launch;
    if (grid->started == launch->block_count ||
        !gpusim_take_place(launch->request.gpu, launch->threads, grid->shared_bytes))
        return NULL;
    struct block *block = grid->spare ? grid->spare : new_block(launch);
    grid->spare = block->next;
    block->next = NULL;
    block_start(block, grid->started++);
    if (launch->order)
        order_block_starts(block);
    if (launch->hostile)
        hostile_block_starts(block);
    return block;
}

static void retire_block(struct grid *grid, struct block *block)
{
    struct launch *launch = &grid->launch;
    if (block->delayed)
        hostile_flush(block);
    if (launch->order)
        order_block_ends(block);
    gpusim_give_place(launch->request.gpu, launch->threads, grid->shared_bytes);
    block->next = grid->spare;
    grid->spare = block;
}

/* Returns whether any block did more than poll in vain. */
static bool run_round(struct grid *grid, bool insists)
{
    struct launch *launch = &grid->launch;
    bool progressed = false;
    for (struct block **link = &grid->resident; *link || (*link = admit_block(grid));) {
        struct block *block = *link;
        regions_refresh(launch);
        if ((!launch->hostile || hostile_grants_turn(block)) &&
            (block_wants_turn(block) || insists)) {
            block_take_turn(block);
            progressed |= block->progressed;
        }
        if (block->live_warps) {
            link = &block->next;
        } else {
            *link = block->next;
            retire_block(grid, block);
        }
    }
    return progressed;
}

/* Describes one of the loops that the kernel spins in. */
static const char *stalled_place(struct grid *grid)
{
    if (!grid->resident)
        return "a kernel waits for room on its GPU";
    FOR_LANES (i, grid->resident->live_warps) {
        const struct warp *warp = &grid->resident->warps[i];
        for (const struct group *g = warp->groups; g < warp->groups + warp->group_count; g++) {
            if (g->state != GROUP_ASLEEP)
                continue;
            if (g->pc != grid->stalled_at) {
                free(grid->stalled_place);
                grid->stalled_place = warp_describe(warp, g->frame->code, g->pc, g->lanes);
                grid->stalled_at = g->pc;
            }
            return grid->stalled_place;
        }
    }
    return grid->stalled_place;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Idle blocks must still run now and then, to count towards a time-out or to see what their watches
 * miss. They get a small share of the time, and a larger one once the wait has been long. */
static bool run_idle_round(struct grid *grid)
{
    double start = seconds_now(), waited = start - grid->idle_since;
    double allowed = waited / 64 + (waited < 0.5 ? 0 : (waited - 0.5) / 4);
    bool progressed = grid->insisting >= allowed && run_round(grid, false);
    while (!progressed && grid->insisting < allowed) {
        progressed = run_round(grid, true);
        double end = seconds_now();
        grid->insisting += end - start;
        start = end;
    }
    return progressed;
}

static void run_grid(struct grid *grid)
{
    enum { ROUNDS_BEFORE_DESCRIBING = 16, INSIST_EVERY = 64 };
    for (uint64_t round = 1; grid->resident || grid->started < grid->launch.block_count; round++) {
        if (grid->idle_rounds ? run_idle_round(grid) : run_round(grid, round % INSIST_EVERY == 0)) {
            grid->idle_rounds = 0;
            gpusim_progressed();
            continue;
        }
        if (grid->idle_rounds++ == 0) {
            grid->idle_since = seconds_now();
            grid->insisting = 10e-6; /* a short wait needs none */
        }
        gpusim_stalled(grid->idle_rounds > ROUNDS_BEFORE_DESCRIBING ? stalled_place(grid) : NULL);
    }
}

static void check_shape(const struct engine_launch *request, uint64_t threads)
{
    const struct engine_kernel *kernel = request->kernel;
    if (threads == 0 || threads > smaller(kernel->info.max_threads, MAX_WARPS * LANES) ||
        (kernel->required_block[0] &&
         memcmp(kernel->required_block, request->block, sizeof request->block) != 0))
        gpusim_fatal("kernel %s does not allow blocks of %u x %u x %u threads", kernel->info.name,
                     request->block[0], request->block[1], request->block[2]);
}

void engine_run(const struct engine_launch *request, struct engine_clock *clock)
{
    struct function *function = request->kernel->function;
    uint64_t threads = (uint64_t)request->block[0] * request->block[1] * request->block[2];
    check_shape(request, threads);
    struct grid grid = {
        .launch = {.request = *request,
                   .code = function_code(function),
                   .threads = threads,
                   .warp_count = round_up(threads, LANES) / LANES,
                   .shared_size = function->shared_end + request->dynamic_shared_bytes,
                   .block_count = (uint64_t)request->grid[0] * request->grid[1] * request->grid[2]},
        .shared_bytes = request->kernel->info.shared_bytes + request->dynamic_shared_bytes,
    };
    struct launch *launch = &grid.launch;
    if (gpusim_options()->hostile)
        hostile_launch_starts(launch);
    if (clock)
        order_launch_starts(launch, clock);
    run_grid(&grid);
    if (clock)
        order_launch_ends(launch, clock);
    free(grid.stalled_place);
    arena_release(&launch->arena);
}
