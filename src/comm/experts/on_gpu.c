/* A router on a GPU. */
#include "kernels/cuda/experts/module.h"
#include "src/comm/experts/wharf.h"
#include "src/comm/gpu_launch.h"
#include "src/comm/health/watch.h"
#include "src/cuda/context.h"

static const struct context *context_of(const struct router *router)
{
    return router->comm->mapping.context;
}

static enum status connect_in_context(struct router *router, struct courier *courier)
{
    const struct routing *routing = &router->routing;
    TRY(experts_module_load());
    TRY(router_map(router, courier));
    struct setup_copy copy = {
        router->pinned.for_kernels + CONTACTS_OFFSET, router_contacts_bytes(routing->layout.ranks),
        .targets = 1,
        .to = {routing->domain.arenas[routing->domain.rank] + routing->layout.contacts}};
    return module_copy(&copy);
}

static enum status connect_on_gpu(struct router *router, struct courier *courier)
{
    struct visit visit;
    TRY(context_enter_relaxed(context_of(router), &visit));
    enum status status = connect_in_context(router, courier);
    context_leave(&visit);
    return status;
}

static enum status run_on_gpu(struct router *router, struct routed_call *call, void *stream)
{
    struct launcher *launcher = launcher_of(router->comm);
    struct turn turn;
    TRY(launcher_begin_turn(launcher, stream, &turn));
    router->captured |= turn.captured;
    if (turn.captured && watch_journal(router->comm))
        journal_keep(watch_journal(router->comm), call->routing.domain.entry);
    wharf_expect(router->wharf, call, turn.captured);
    enum status status = experts_module_launch(call, turn.venue);
    if (status != STATUS_OK)
        wharf_cancel_expected(router->wharf);
    TRY(launcher_end_turn(launcher, &turn));
    return status;
}

static void close_on_gpu(struct router *router)
{
    struct visit visit;
    if (context_enter_relaxed(context_of(router), &visit) == STATUS_OK) {
        mapping_disconnect(&router->mapping);
        context_leave(&visit);
    }
}

const struct router_executor router_on_gpu = {&mapping_private, connect_on_gpu, run_on_gpu,
                                              close_on_gpu};
