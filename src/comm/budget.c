#include "src/comm/budget.h"

enum { MOST_DEVICES = 256 };

static struct account {
    atomic_size_t communicators, total;
} accounts[MOST_DEVICES];

size_t budget_bytes(const struct comm *comm)
{
    const struct mapping *mapping = &comm->mapping;
    return (mapping->ops && mapping->ops->on_gpu ? mapping->bytes : 0) + comm->pool_on_gpu_bytes;
}

static struct account *account_of(const struct comm *comm)
{
    return &accounts[(unsigned)comm->options.device % MOST_DEVICES];
}

static enum status check_fits(const struct comm *comm, enum setting setting, size_t held,
                              size_t bytes, const char *what, const char *remedy)
{
    size_t limit = comm->profile.settings.values[setting];
    if (limit == 0 || bytes == 0 || held + bytes <= limit)
        return STATUS_OK;
    return fail(STATUS_USAGE,
                "This %s needs %zu bytes on GPU %d, where others hold %zu and %s is %zu. Raise "
                "that, destroy a %s, or lower %s.",
                what, bytes, comm->options.device, held, setting_name(setting), limit, what,
                remedy);
}

enum status budget_charge(struct comm *comm)
{
    size_t bytes = comm->charged_bytes = budget_bytes(comm);
    size_t held = atomic_fetch_add(&account_of(comm)->communicators, bytes);
    size_t total = atomic_fetch_add(&account_of(comm)->total, bytes);
    TRY(check_fits(comm, SETTING_GPU_MEMORY_LIMIT, held, bytes, "communicator", "maxCTAs"));
    return check_fits(comm, SETTING_GPU_TOTAL_LIMIT, total, bytes, "communicator", "maxCTAs");
}

void budget_refund(struct comm *comm)
{
    account_of(comm)->communicators -= comm->charged_bytes;
    account_of(comm)->total -= comm->charged_bytes;
}

enum status budget_charge_router(const struct comm *comm, size_t bytes)
{
    size_t total = atomic_fetch_add(&account_of(comm)->total, bytes);
    return check_fits(comm, SETTING_GPU_TOTAL_LIMIT, total, bytes, "router", "maxTokens");
}

void budget_refund_router(const struct comm *comm, size_t bytes)
{
    account_of(comm)->total -= bytes;
}
