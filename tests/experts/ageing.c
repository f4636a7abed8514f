#include "tests/experts/ageing.h"

#include "src/api/handle.h"
#include "src/comm/experts/router.h"

void set_batches_done(const struct rank *rank, uint64_t batches)
{
    const struct router *router = rank->comm->comm->routers;
    const struct routing *routing = &router->routing;
    struct docks docks = routing->docks;
    docks.base = router->pinned.region.base + (docks.base - router->pinned.for_kernels);
    rank->memory->write(routing->domain.arenas[routing->domain.rank] +
                            routing->layout.ledgers.offset,
                        &(uint64_t){batches * STAGES}, sizeof(uint64_t), rank->stream);
    for (enum trip trip = 0; trip < TRIPS; trip++)
        for (int peer = 0; peer < rank->ranks; peer++)
            __atomic_store_n(
                &dock_berth(dock_at(docks, dock_number(docks, 0, 0, trip)), peer)->arrived, batches,
                __ATOMIC_RELEASE);
}
