/* A domain that cannot stand on its rung gives it up. That may change the domains, and with them
 * every rank's layout and costs, so all ranks of the communicator then agree and connect anew. Each
 * round takes a rung from some rank, and a failure on the last is an error. */
#include "src/comm/ladder.h"

#include "src/base/log.h"
#include "src/comm/executor.h"

static enum rung rung_of_domain(const struct profile *profiles, const uint32_t *leaders,
                                uint32_t ranks, uint32_t own)
{
    bool alone = true;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (rank == own || leaders[rank] != leaders[own])
            continue;
        if (profiles[rank].machine != profiles[own].machine)
            return RUNG_FABRIC;
        alone = false;
    }
    return alone ? RUNG_NETWORK : best_rung(profiles[own].rungs & rungs_from(RUNG_VMM));
}

static void warn_of_fall(const struct comm *comm, const struct fall *fall)
{
    static const char *const outcomes[] = {
        [RUNG_VMM] = "peer memory within each host and the slower network between hosts",
        [RUNG_IPC] = "legacy IPC, which has no multicast",
        [RUNG_HOST] = "shared host memory, which is far slower",
        [RUNG_NETWORK] = "the network, which is far slower",
    };
    log_once(LOG_WARNING, "Rank %u and its peers cannot use %s, and fall back to %s: %s",
             comm->options.rank, comm->mapping.ops->name, outcomes[best_rung(comm->profile.rungs)],
             fall->cause.text);
}

static enum status connect_executor(struct comm *comm, struct bootstrap *domain,
                                    const struct profile *profiles, struct fall *fall)
{
    struct courier courier = {.bootstrap = domain};
    if (comm->rung == RUNG_FABRIC) /* no descriptor can pass, and none need */
        return comm->executor->connect(comm, &courier, profiles, fall);
    TRY(courier_open(domain, &courier));
    enum status status = comm->executor->connect(comm, &courier, profiles, fall);
    courier_close(&courier);
    return status;
}

static enum status stand_or_fall(struct comm *comm, struct bootstrap *domain,
                                 const struct profile *profiles)
{
    struct fall fall = {.to = comm->rung + 1};
    TRY(connect_executor(comm, domain, profiles, &fall));
    if (fall.cause.status == STATUS_OK || comm->rung == RUNG_NETWORK)
        return failure_restore(&fall.cause);
    comm->failed_rungs |= comm->profile.rungs & ~rungs_from(fall.to);
    comm->profile.rungs &= rungs_from(fall.to);
    if (domain->rank == 0)
        warn_of_fall(comm, &fall);
    return STATUS_OK;
}

static enum status try_rung(struct comm *comm, struct bootstrap *bootstrap,
                            const struct profile *profiles, const uint32_t *leaders)
{
    comm->rung = rung_of_domain(profiles, leaders, bootstrap->ranks, bootstrap->rank);
    comm->profile.rungs = profiles[bootstrap->rank].rungs;
    if (comm->model.cluster.domains == 1)
        return stand_or_fall(comm, bootstrap, profiles);
    struct bootstrap domain;
    TRY(bootstrap_subgroup(bootstrap, leaders, &domain));
    enum status status = stand_or_fall(comm, &domain, profiles);
    bootstrap_leave(&domain, status);
    return status;
}

static enum status learn_of_falls(const struct comm *comm, struct bootstrap *bootstrap,
                                  struct profile *profiles, rungs *remaining, bool *any)
{
    TRY(bootstrap_allgather(bootstrap, &comm->profile.rungs, remaining, sizeof *remaining));
    *any = false;
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++) {
        *any |= remaining[rank] != profiles[rank].rungs;
        profiles[rank].rungs = remaining[rank];
    }
    return STATUS_OK;
}

enum status ladder_descend(struct comm *comm, struct bootstrap *bootstrap, struct profile *profiles,
                           uint32_t *scratch)
{
    for (;;) {
        bool fallen;
        TRY(agree(profiles, bootstrap->ranks, bootstrap->rank, scratch, &comm->model));
        if (bootstrap->ranks == 1)
            return STATUS_OK;
        TRY(try_rung(comm, bootstrap, profiles, scratch));
        TRY(learn_of_falls(comm, bootstrap, profiles, scratch, &fallen));
        if (!fallen)
            return STATUS_OK;
        TRY(comm->executor->disconnect(comm));
        cluster_free(&comm->model.cluster);
    }
}
