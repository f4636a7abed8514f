/* The meeting at which all ranks register a window, or do without it together. A step that fails on
 * some rank becomes a `refusal` on all, and the later steps are left out. */
#include "src/base/log.h"
#include "src/comm/executor.h"
#include "src/comm/gpu_launch.h"
#include "src/comm/windows/registry.h"
#include "src/cuda/context.h"

#include <stdlib.h>

struct application {
    struct extent extent;
    uint64_t symmetric;
};

static enum status open_space(struct comm *comm, struct courier *courier, struct failure *refusal)
{
    struct space *space = calloc(1, sizeof *space);
    if (!space)
        return fail_out_of_memory();
    space->comm = comm;
    enum status status = space_open(space, courier, refusal);
    if (status == STATUS_OK && refusal->status == STATUS_OK) {
        registry_add_space(space);
        launcher_of(comm)->windows = space;
    } else {
        space_close(space);
        free(space);
    }
    return status;
}

/* A graph may hold calls on a window that has been deregistered since. */
static enum status tidy_space(struct comm *comm)
{
    if (!registry_has_deregistered(comm->windows) || comm->executor->has_graphs(comm))
        return STATUS_OK;
    TRY(comm->executor->drain(comm));
    registry_release_deregistered(comm->windows);
    return STATUS_OK;
}

/* Ranks deregister alone, so each may have other room. */
static enum status agree_on_room(struct window *window, uint64_t bytes, struct bootstrap *bootstrap)
{
    window->start = window->space->control.bytes; /* which multicast has bound first */
    for (bool agreed = false; !agreed;) {
        uint64_t own = registry_find_room(window->space, window->start, bytes);
        uint64_t all[MAX_DOMAIN_RANKS];
        TRY(bootstrap_allgather(bootstrap, &own, all, sizeof own));
        agreed = true;
        for (uint32_t rank = 0; rank < bootstrap->ranks; rank++) {
            agreed &= all[rank] == own;
            window->start = larger(window->start, all[rank]);
        }
    }
    window->end = window->start + bytes;
    return STATUS_OK;
}

static enum status check_fits(const struct window *window)
{
    const struct space *space = window->space;
    if ((window->offset - window->own.lead) % space->granule != 0)
        return fail(STATUS_USAGE, "the buffer begins at another offset in its allocation than on "
                                  "other ranks. Use the same on all.");
    if (window->end > space->stride || window->slot == MAX_WINDOWS)
        return fail(STATUS_SYSTEM,
                    "the communicator has room for %d windows of %zu GiB in all. Deregister some.",
                    MAX_WINDOWS, (size_t)(space->stride >> 30));
    return STATUS_OK;
}

/* All buffers get one offset, and their segments lie around it. */
static enum status lay_out(struct window *window, struct extent *extents,
                           struct bootstrap *bootstrap, struct failure *refusal)
{
    struct application own = {window->own, window->request.symmetric}, all[MAX_DOMAIN_RANKS];
    TRY(bootstrap_allgather(bootstrap, &own, all, sizeof own));
    uint64_t before = 0, after = 0;
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++) {
        extents[rank] = all[rank].extent;
        before = larger(before, extents[rank].lead);
        after = larger(after, extents[rank].bytes - extents[rank].lead);
        window->request.symmetric &= all[rank].symmetric != 0;
    }
    TRY(agree_on_room(window, before + after, bootstrap));
    window->offset = window->start + before;
    window->slot = registry_find_slot(window->space);
    return bootstrap_vote(bootstrap, check_fits(window), refusal);
}

static enum status describe(struct window *window)
{
    const struct space *space = window->space;
    int32_t rank = (int32_t)space->comm->options.rank;
    struct description description = {space_descriptors(space) + window->slot,
                                      {window, space->origin + window->offset, rank, rank,
                                       space->stride >> 32, .offset_4k = window->offset >> 12}};
    return windows_module_describe(&description);
}

/* Mapping may wait for this GPU's kernels, and those for their peers'. After the first vote, all
 * ranks have enqueued theirs. After the last, none is still mapping when another launches. */
static enum status take_steps(struct window *window, struct comm *comm, struct courier *courier,
                              struct failure *refusal)
{
    struct bootstrap *bootstrap = courier->bootstrap;
    struct extent extents[MAX_DOMAIN_RANKS];
    TRY(bootstrap_vote(bootstrap, window_survey(window, comm), refusal));
    if (refusal->status == STATUS_OK)
        TRY(comm->windows ? tidy_space(comm) : open_space(comm, courier, refusal));
    window->space = comm->windows;
    if (refusal->status == STATUS_OK)
        TRY(lay_out(window, extents, bootstrap, refusal));
    if (refusal->status == STATUS_OK)
        TRY(window_map(window, extents, courier, refusal));
    if (refusal->status == STATUS_OK)
        return bootstrap_vote(bootstrap, describe(window), refusal);
    return STATUS_OK;
}

static enum status take_steps_in_context(struct window *window, struct comm *comm,
                                         struct courier *courier, struct failure *refusal)
{
    struct visit visit;
    TRY(context_enter_relaxed(comm->mapping.context, &visit));
    enum status status = take_steps(window, comm, courier, refusal);
    if (status != STATUS_OK || refusal->status != STATUS_OK)
        window_unmap(window);
    context_leave(&visit);
    return status;
}

static enum status meet(struct window *window, struct comm *comm, struct failure *refusal)
{
    struct bootstrap bootstrap;
    struct courier courier = {.bootstrap = &bootstrap};
    bool passes_descriptors = comm->mapping.ops != &mapping_fabric;
    TRY(comm_check_usable(comm));
    TRY(descent_meet_again(comm, &bootstrap));
    enum status status = passes_descriptors ? courier_open(&bootstrap, &courier) : STATUS_OK;
    if (status == STATUS_OK) {
        status = take_steps_in_context(window, comm, &courier, refusal);
        if (passes_descriptors)
            courier_close(&courier);
    }
    bootstrap_leave(&bootstrap, status);
    return status;
}

enum status window_register(struct comm *comm, struct window_request request, void **handle)
{
    struct window *window = calloc(1, sizeof *window);
    if (!window)
        return fail_out_of_memory();
    window->request = request;
    struct failure refusal = {0};
    pthread_mutex_lock(&comm->in_use);
    enum status status = meet(window, comm, &refusal);
    if (status == STATUS_OK && refusal.status == STATUS_OK) {
        *handle = space_descriptors(window->space) + window->slot;
        registry_add_window(window);
    } else {
        window_free(window);
    }
    pthread_mutex_unlock(&comm->in_use);
    if (refusal.status != STATUS_OK && comm->options.rank == 0)
        log_once(refusal.status == STATUS_USAGE ? LOG_INFO : LOG_WARNING,
                 "A window is NULL, and collectives copy its buffer through the arena: %s",
                 refusal.text);
    return status;
}
