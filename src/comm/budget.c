#include "src/comm/budget.h"

enum { MOST_DEVICES = 256 };

static atomic_size_t charged[MOST_DEVICES];

size_t budget_bytes(const struct comm *comm)
{
    const struct mapping *mapping = &comm->mapping;
    return (mapping->ops && mapping->ops->on_gpu ? mapping->bytes : 0) + comm->pool_on_gpu_bytes;
}

static atomic_size_t *account_of(const struct comm *comm)
{
    return &charged[(unsigned)comm->options.device % MOST_DEVICES];
}

enum status budget_charge(struct comm *comm)
{
    size_t limit = comm->profile.settings.values[SETTING_GPU_MEMORY_LIMIT];
    size_t bytes = comm->charged_bytes = budget_bytes(comm);
    size_t held = atomic_fetch_add(account_of(comm), bytes);
    if (limit == 0 || bytes == 0 || held + bytes <= limit)
        return STATUS_OK;
    return fail(STATUS_USAGE,
                "This communicator needs %zu bytes on GPU %d, where others hold %zu and %s is %zu. "
                "Raise that, destroy a communicator, or lower maxCTAs.",
                bytes, comm->options.device, held, setting_name(SETTING_GPU_MEMORY_LIMIT), limit);
}

void budget_refund(struct comm *comm)
{
    *account_of(comm) -= comm->charged_bytes;
}
