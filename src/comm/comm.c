#include "src/comm/comm.h"

#include "src/base/log.h"
#include "src/comm/executor.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct profile) <= WIRE_MAX_CONTRIBUTION, "a profile fits one frame");

static enum status read_settings(struct comm *comm)
{
    int64_t *values = comm->profile.settings.values;
    enum status status = settings_read(&comm->profile.settings);
    if (values[SETTING_COMM_BLOCKING] >= 0)
        comm->options.blocking = values[SETTING_COMM_BLOCKING];
    if (values[SETTING_GRAPH_MIXING_SUPPORT] >= 0)
        comm->options.mixes_graphs = values[SETTING_GRAPH_MIXING_SUPPORT];
    if (!values[SETTING_MIN_CTAS])
        values[SETTING_MIN_CTAS] = comm->options.min_lanes;
    if (!values[SETTING_MAX_CTAS])
        values[SETTING_MAX_CTAS] = comm->options.max_lanes;
    return status;
}

enum status comm_create(const struct comm_options *options, struct comm **created)
{
    struct comm *comm = calloc(1, sizeof *comm);
    if (!comm)
        return fail_out_of_memory();
    comm->options = *options;
    comm->executor = options->device == COMM_HOST ? &executor_host : &executor_gpu;
    comm->abort_word = &comm->host_abort_word;
    mailbox_init(&comm->mailbox);
    pthread_mutex_init(&comm->in_use, NULL);

    failure_keep_first(&comm->early_failure, read_settings(comm));
    if (comm->early_failure.status == STATUS_OK)
        failure_keep_first(&comm->early_failure, comm->executor->open(comm));
    *created = comm;
    return STATUS_OK;
}

static enum status connect_executor(struct comm *comm, struct bootstrap *bootstrap)
{
    if (bootstrap->ranks == 1)
        return comm->executor->connect(comm, NULL);
    struct courier courier;
    TRY(mailbox_open(&comm->mailbox, bootstrap));
    TRY(courier_open(bootstrap, &courier));
    enum status status = comm->executor->connect(comm, &courier);
    courier_close(&courier);
    return status;
}

static enum status agree_on_model(struct comm *comm, struct bootstrap *bootstrap)
{
    struct profile *profiles = calloc(bootstrap->ranks, sizeof *profiles);
    if (!profiles)
        return fail_out_of_memory();
    enum status status = bootstrap_allgather(bootstrap, &comm->profile, profiles, sizeof *profiles);
    if (status == STATUS_OK)
        status = agree(profiles, bootstrap->ranks, &comm->model);
    free(profiles);
    return status;
}

static enum status set_up(struct comm *comm, struct bootstrap *bootstrap)
{
    TRY(failure_restore(&comm->early_failure));
    TRY(comm_check_usable(comm));
    TRY(agree_on_model(comm, bootstrap));
    TRY(connect_executor(comm, bootstrap));

    comm_domain(comm)->layout = comm->model.layout;
    comm_domain(comm)->rank = bootstrap->rank;
    memcpy(comm_domain(comm)->arenas, comm->mapping.arenas, sizeof comm_domain(comm)->arenas);
    /* No rank may launch while another still allocates or loads: in one process, the driver could
     * make that rank wait for the kernel that waits for it. */
    return bootstrap_barrier(bootstrap);
}

static void announce(const struct comm *comm)
{
    const struct model *model = &comm->model;
    bool mapped = model->layout.ranks > 1;
    log_line(LOG_INFO, "Rank %u of %u is ready: %s, multicast %s, lanes %u, arena %zu bytes.",
             comm->options.rank, comm->options.ranks, mapped ? comm->mapping.ops->name : "no peers",
             model->multicast ? "on" : "off", model->layout.lanes, comm->mapping.bytes);
    if (mapped && comm->options.rank == 0 && !model->multicast &&
        model->allowed[COLLECTIVE_ALLREDUCE] == 1 << REDUCE_MULTICAST)
        log_line(LOG_WARNING, "%s asks for multicast, but this communicator has none. It uses %s.",
                 setting_name(SETTING_ALLREDUCE_ALGO), algorithm_name(REDUCE_TWOSHOT));
}

static enum status meet_and_set_up(struct comm *comm)
{
    const struct comm_options *options = &comm->options;
    const struct comm *parent = options->descent.parent;
    struct patience patience = {comm->profile.settings.values[SETTING_INIT_TIMEOUT], &comm->aborted,
                                .parent_aborted = parent ? &parent->aborted : NULL};
    if (parent)
        TRY(descent_resolve(comm, patience));
    if (options->ranks == 0)
        return STATUS_OK;

    struct bootstrap bootstrap;
    enum status status =
        bootstrap_join(&options->ticket, options->rank, options->ranks, patience, &bootstrap);
    if (status != STATUS_OK)
        return comm->early_failure.status ? failure_restore(&comm->early_failure) : status;
    status = set_up(comm, &bootstrap);
    bootstrap_leave(&bootstrap, status);
    if (status == STATUS_OK)
        announce(comm);
    return status;
}

/* Even if it has been aborted it goes to the rendezvous, where the others then learn of that. */
enum status comm_connect(struct comm *comm)
{
    pthread_mutex_lock(&comm->in_use);
    enum status status = meet_and_set_up(comm);
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

static enum status report_end(const struct comm *comm)
{
    return fail(STATUS_USAGE, "Rank %u's communicator was %s before this call could finish.",
                comm->options.rank,
                comm->aborted  ? "aborted"
                : comm->closed ? "destroyed"
                               : "revoked");
}

enum status comm_check_usable(const struct comm *comm)
{
    return comm->revoked || comm->closed ? report_end(comm) : STATUS_OK;
}

enum status comm_drain(struct comm *comm)
{
    pthread_mutex_lock(&comm->in_use);
    enum status status = comm->closed ? STATUS_OK : comm->executor->drain(comm);
    if (status == STATUS_OK && comm->aborted)
        status = report_end(comm);
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

void comm_revoke(struct comm *comm)
{
    comm->revoked = true;
    uint32_t *word = comm->abort_word;
    __atomic_store_n(word, 1, __ATOMIC_RELEASE);
}

void comm_abort(struct comm *comm)
{
    comm->aborted = true;
    comm_revoke(comm);
}

enum status comm_close(struct comm *comm)
{
    pthread_mutex_lock(&comm->in_use);
    enum status status = comm->executor->drain(comm);
    comm->executor->close(comm);
    comm->closed = true;
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

void comm_free(struct comm *comm)
{
    mailbox_destroy(&comm->mailbox);
    pthread_mutex_destroy(&comm->in_use);
    free(comm);
}
