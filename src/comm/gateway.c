#include "src/comm/gateway.h"

#include "src/base/log.h"
#include "src/base/span.h"
#include "src/comm/carrier.h"
#include "src/comm/executor.h"
#include "src/comm/health/watch.h"
#include "transports/proxy/proxy.h"

#include <stdlib.h>
#include <unistd.h>

struct gateway {
    struct comm *comm;
    struct carrier carrier;
    struct reservation desks, pool;
    struct booking *booking;
    struct shift shifts[MAX_STRIPES];
    struct network_address addresses[MAX_STRIPES];

    uint64_t launches;
    _Atomic uint64_t expected[MAX_LANES]; /* each lane's latest launch, or 0 if seen to end */
    atomic_bool captured;
};

struct desk *gateway_desks(const struct gateway *gateway)
{
    return (struct desk *)gateway->desks.region.base;
}

static enum outlook look_out(void *owner)
{
    struct gateway *gateway = owner;
    struct comm *comm = gateway->comm;
    if (comm->revoked)
        return OUTLOOK_ENDED;
    for (uint32_t lane = 0; lane < comm->model.layout.lanes; lane++) {
        uint64_t launch = gateway->expected[lane];
        if (launch > 0 &&
            (__atomic_load_n(&gateway_desks(gateway)[lane].finished, __ATOMIC_RELAXED) < launch ||
             !atomic_compare_exchange_strong(&gateway->expected[lane], &launch, 0)))
            return OUTLOOK_WORK;
    }
    return gateway->captured && comm->executor->has_graphs(comm) ? OUTLOOK_GRAPHS : OUTLOOK_QUIET;
}

static void give_up(void *owner, uint32_t peer, enum status status)
{
    watch_lose_link(((struct gateway *)owner)->comm, peer, status);
}

void gateway_leave(struct comm *comm)
{
    struct gateway *gateway = comm->gateway;
    if (!gateway)
        return;
    for (struct shift *shift = gateway->shifts; shift < gateway->shifts + MAX_STRIPES; shift++) {
        if (shift->proxy)
            proxy_leave(shift, comm->revoked);
        if (shift->clerk)
            clerk_close(shift->clerk);
        shift->clerk = NULL;
    }
}

static void close_clerks(struct gateway *gateway)
{
    gateway_leave(gateway->comm);
    gateway->comm->executor->release(gateway->comm, &gateway->pool);
}

/* Host ranks do their own network's work, and would take turns on a connection that they shared. So
 * only those that one thread has made share. */
struct network_options gateway_network(const struct comm *comm, const struct carrier *carrier,
                                       uint32_t stripe, struct region region,
                                       const struct bootstrap *bootstrap)
{
    return (struct network_options){carrier->transport,
                                    carrier->nics[stripe],
                                    region,
                                    .token = bootstrap->token,
                                    bootstrap->rank,
                                    bootstrap->ranks,
                                    bootstrap->address,
                                    &bootstrap->tree.guard,
                                    .group =
                                        comm->profile.on_gpu ? UINT64_MAX : (uint64_t)gettid()};
}

static enum status open_clerks(struct gateway *gateway, const struct bootstrap *bootstrap,
                               const struct carrier *carrier, bool on_gpu)
{
    struct comm *comm = gateway->comm;
    struct pool pool = carrier_pool(carrier, &comm->model);
    TRY(comm->executor->reserve(comm, pool_bytes(&pool), on_gpu, &gateway->pool));
    for (uint32_t stripe = 0; stripe < carrier->stripes; stripe++) {
        struct clerk_options options = {
            gateway_network(comm, carrier, stripe, gateway->pool.region, bootstrap),
            pool,
            stripe,
            gateway_desks(gateway),
            give_up,
            gateway};
        TRY(clerk_open(&options, &gateway->shifts[stripe].clerk, &gateway->addresses[stripe]));
    }
    return STATUS_OK;
}

/* Peers see no difference between a pool on the GPU and one in host memory, so each rank decides.
 */
static enum status open_nearest_pool(struct gateway *gateway, const struct bootstrap *bootstrap,
                                     const struct carrier *carrier)
{
    if (carrier->tries_gpudirect) {
        if (open_clerks(gateway, bootstrap, carrier, true) == STATUS_OK)
            return STATUS_OK;
        log_once(LOG_WARNING, CARRIER_WITHOUT_GPUDIRECT, failure_text());
        close_clerks(gateway);
    }
    return open_clerks(gateway, bootstrap, carrier, false);
}

static enum status open_on_all(struct gateway *gateway, struct bootstrap *bootstrap,
                               struct carrier *carrier, struct failure *refusal)
{
    TRY(carrier_agree(carrier, gateway->comm, bootstrap, refusal));
    if (refusal->status != STATUS_OK)
        return STATUS_OK;
    return bootstrap_vote(bootstrap, open_nearest_pool(gateway, bootstrap, carrier), refusal);
}

/* What a user has asked for, or has set wrongly, is not worked around. */
static enum status open_or_fall_back(struct gateway *gateway, struct bootstrap *bootstrap,
                                     struct carrier *carrier)
{
    struct failure refusal;
    TRY(open_on_all(gateway, bootstrap, carrier, &refusal));
    if (refusal.status == STATUS_SYSTEM && carrier->may_fall_back) {
        if (bootstrap->rank == 0)
            log_once(LOG_WARNING,
                     "Falling back to TCP between domains, which is far slower than verbs: %s "
                     "NCCL_NET=Socket skips the attempt.",
                     refusal.text);
        close_clerks(gateway);
        carrier_use_tcp(carrier, "verbs failed, as a warning of rank 0 has said");
        TRY(open_on_all(gateway, bootstrap, carrier, &refusal));
    }
    if (refusal.status != STATUS_OK)
        return fail(refusal.status, "The %s transport cannot be used: %s", carrier->transport->name,
                    refusal.text);
    return STATUS_OK;
}

enum status gateway_introduce(const struct comm *comm, struct bootstrap *bootstrap,
                              struct network *network, const struct network_address *own,
                              struct booking **booking)
{
    struct network_address *all = calloc(bootstrap->ranks, sizeof *all);
    if (!all)
        return fail_out_of_memory();
    enum status status = bootstrap_allgather(bootstrap, own, all, sizeof *all);
    if (status == STATUS_OK)
        status = descriptors_book(booking, &comm->model.cluster, bootstrap->rank, all);
    if (status == STATUS_OK)
        status = network_introduce(network, all);
    free(all);
    return status;
}

static void announce(const struct gateway *gateway, const struct carrier *carrier)
{
    const struct comm *comm = gateway->comm;
    char nics[256] = "";
    for (uint32_t stripe = 0; stripe < carrier->stripes; stripe++)
        text_append(nics, sizeof nics, carrier->nics[stripe].port ? " %s:%u" : " %s",
                    carrier->nics[stripe].name, carrier->nics[stripe].port);
    log_line(
        LOG_INFO,
        "Rank %u is in domain %u of %u, and reaches the others by %s on%s: %s, pool %zu bytes.",
        comm->options.rank, comm->model.cluster.seats[comm->options.rank].domain,
        comm->model.cluster.domains, carrier->transport->name, nics,
        network_reach(clerk_network(gateway->shifts[0].clerk)), gateway->pool.region.bytes);
}

enum status gateway_open(struct comm *comm, struct bootstrap *bootstrap,
                         const struct profile *profiles)
{
    struct model *model = &comm->model;
    struct gateway *gateway = comm->gateway = calloc(1, sizeof *gateway);
    if (!gateway)
        return fail_out_of_memory();
    gateway->comm = comm;
    struct carrier carrier;
    TRY(carrier_prefer(&carrier, profiles, bootstrap));
    TRY(comm->executor->reserve(comm, model->layout.lanes * sizeof(struct desk), false,
                                &gateway->desks));
    TRY(open_or_fall_back(gateway, bootstrap, &carrier));
    announce(gateway, &carrier);

    gateway->carrier = carrier;
    model->nic_rate = carrier.rate;
    comm->pool_on_gpu_bytes = gateway->pool.region.on_gpu ? gateway->pool.region.bytes : 0;
    comm_domain(comm)->uplink = (struct uplink){(struct desk *)gateway->desks.for_kernels,
                                                gateway->pool.for_kernels,
                                                .rank = bootstrap->rank,
                                                bootstrap->ranks,
                                                model->cluster.seats[bootstrap->rank].domain,
                                                model->slot_bytes};
    for (uint32_t stripe = 0; stripe < carrier.stripes; stripe++) {
        struct shift *shift = &gateway->shifts[stripe];
        shift->spin_ms =
            comm->profile.on_gpu ? comm->profile.settings.values[SETTING_PROXY_SPIN] : 0;
        shift->outlook = look_out;
        shift->owner = gateway;
        TRY(gateway_introduce(comm, bootstrap, clerk_network(shift->clerk),
                              &gateway->addresses[stripe], &gateway->booking));
        TRY(proxy_join(shift, &carrier.nics[stripe]));
    }
    return STATUS_OK;
}

const struct carrier *gateway_carrier(const struct gateway *gateway)
{
    return &gateway->carrier;
}

bool gateway_may_send_unasked(const struct gateway *gateway, uint64_t bytes)
{
    const struct model *model = &gateway->comm->model;
    struct pool pool = carrier_pool(&gateway->carrier, model);
    uint64_t piece = smaller(bytes, smaller(plan_share(model, bytes), model->slot_bytes));
    return pool_cells_for(&pool, piece) > 0;
}

void gateway_close(struct comm *comm)
{
    if (!comm->gateway)
        return;
    close_clerks(comm->gateway);
    comm->executor->release(comm, &comm->gateway->desks);
    descriptors_unbook(comm->gateway->booking);
    free(comm->gateway);
    comm->gateway = NULL;
}

static bool uses_network(const struct batch_head *batch)
{
    const struct work *work = &batch->first;
    for (uint32_t left = batch->works; left > 0; left--, work = work_after(work))
        if (work->algorithm >= COLLECTIVE_ACROSS)
            return true;
    return false;
}

void gateway_expect(struct gateway *gateway, struct batch_head *batch, bool captured)
{
    batch->domain.uplink.launch = 0;
    if (!gateway || !uses_network(batch))
        return;
    if (captured) {
        gateway->captured = true;
    } else {
        batch->domain.uplink.launch = ++gateway->launches;
        for (uint32_t lane = 0, lanes = batch_lanes(batch); lane < lanes; lane++)
            gateway->expected[lane] = gateway->launches;
    }
    for (uint32_t stripe = 0; stripe < MAX_STRIPES && gateway->shifts[stripe].proxy; stripe++)
        proxy_wake(&gateway->shifts[stripe]);
}

struct shift *gateway_shift_for(struct gateway *gateway, const struct batch_head *batch)
{
    return gateway && uses_network(batch) ? &gateway->shifts[0] : NULL;
}

void gateway_cancel_expected(struct gateway *gateway)
{
    for (uint32_t lane = 0; gateway && lane < MAX_LANES; lane++)
        gateway->expected[lane] = 0;
}
