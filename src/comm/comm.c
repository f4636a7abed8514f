#include "src/comm/comm.h"

#include "src/base/log.h"
#include "src/comm/alarm.h"
#include "src/comm/budget.h"
#include "src/comm/choices.h"
#include "src/comm/executor.h"
#include "src/comm/experts/routers.h"
#include "src/comm/gateway.h"
#include "src/comm/health/watch.h"
#include "src/comm/ladder.h"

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
    comm->holders = 1;
    laps_start(&comm->laps);
    comm->executor = options->device == COMM_HOST ? &executor_host : &executor_gpu;
    comm->abort_word = &comm->host_alarm.abort;
    mailbox_init(&comm->mailbox);
    pthread_mutex_init(&comm->in_use, NULL);
    pthread_mutex_init(&comm->breaking, NULL);

    failure_keep_first(&comm->early_failure, read_settings(comm));
    if (comm->early_failure.status == STATUS_OK)
        failure_keep_first(&comm->early_failure, comm->executor->open(comm));
    laps_end_phase(&comm->laps, "device");
    *created = comm;
    return STATUS_OK;
}

/* `scratch` has room for a number per rank. */
static enum status compare_profiles(struct comm *comm, struct bootstrap *bootstrap,
                                    struct profile *profiles, uint32_t *scratch)
{
    settings_fit(&comm->profile.settings,
                 (struct audience){bootstrap->ranks, comm->profile.on_gpu});
    TRY(bootstrap_locate(bootstrap, scratch));
    comm->profile.machine = scratch[bootstrap->rank];
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++)
        comm->neighbours += scratch[rank] == comm->profile.machine;
    if (comm->neighbours < bootstrap->ranks)
        TRY(comm->executor->find_clique(comm));
    return bootstrap_allgather(bootstrap, &comm->profile, profiles, sizeof *profiles);
}

static enum status agree_and_connect(struct comm *comm, struct bootstrap *bootstrap,
                                     struct profile *profiles, uint32_t *scratch)
{
    TRY(compare_profiles(comm, bootstrap, profiles, scratch));
    comm->allows_windows = all_allow_windows(profiles, bootstrap->ranks);
    laps_end_phase(&comm->laps, "meeting");
    TRY(comm->executor->prepare(comm));
    laps_end_phase(&comm->laps, "kernels");
    TRY(ladder_descend(comm, bootstrap, profiles, scratch));
    laps_end_phase(&comm->laps, "mapping");
    if (bootstrap->ranks > 1) {
        TRY(mailbox_open(&comm->mailbox, bootstrap));
        TRY(watch_admit(comm, bootstrap));
    }
    if (comm->model.cluster.domains > 1)
        TRY(gateway_open(comm, bootstrap, profiles));
    choices_explain(comm, profiles);
    return STATUS_OK;
}

/* Ranks on other hosts cannot call, so those here would wait for them until the deadline. A
 * container may see only some of its VM's GPUs. */
static enum status check_fits_guard(const struct comm *comm, const struct bootstrap *bootstrap)
{
    enum { GPUS_OF_A_BOARD = 8 };
    if (bootstrap->tree.guard.kind != GUARD_LOOPBACK || !comm->profile.on_gpu ||
        comm->profile.settings.values[SETTING_MULTI_RANK_GPU_ENABLE] ||
        bootstrap->ranks <= larger(GPUS_OF_A_BOARD, nvml_gpu_count()))
        return STATUS_OK;
    return fail(STATUS_USAGE, "%u ranks need more GPUs than this host has. " GUARD_NEEDS_KEY,
                bootstrap->ranks);
}

static enum status set_up(struct comm *comm, struct bootstrap *bootstrap)
{
    TRY(failure_restore(&comm->early_failure));
    TRY(check_fits_guard(comm, bootstrap));
    TRY(comm_check_usable(comm));
    struct profile *profiles = calloc(bootstrap->ranks, sizeof *profiles);
    uint32_t *scratch = calloc(bootstrap->ranks, sizeof *scratch);
    enum status status = profiles && scratch ? agree_and_connect(comm, bootstrap, profiles, scratch)
                                             : fail_out_of_memory();
    free(scratch);
    free(profiles);
    TRY(status);
    TRY(budget_charge(comm));

    comm_domain(comm)->layout = comm->model.layout;
    comm_domain(comm)->rank = comm->model.cluster.seats[bootstrap->rank].place;
    memcpy(comm_domain(comm)->arenas, comm->mapping.arenas, sizeof comm_domain(comm)->arenas);
    /* No rank may launch while another still allocates or loads: in one process, the driver could
     * make that rank wait for the kernel that waits for it. */
    return bootstrap_barrier(bootstrap);
}

static void announce(const struct comm *comm)
{
    const struct model *model = &comm->model;
    bool mapped = model->cluster.ranks > 1;
    log_line(LOG_INFO, "Rank %u of %u is ready: %s, multicast %s, lanes %u, arena %zu bytes.",
             comm->options.rank, comm->options.ranks, mapped ? comm->mapping.ops->name : "no peers",
             model->multicast ? "on" : "off", model->layout.lanes, comm->mapping.bytes);
    log_line(LOG_INFO, "Rank %u's init took: %s.", comm->options.rank, comm->laps.text);
    if (comm->profile.confidential)
        log_line(LOG_INFO, "Confidential Computing is %s.",
                 confidential_name(comm->profile.confidential));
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
    laps_end_phase(&comm->laps, "network");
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

enum status comm_check_unbroken(const struct comm *comm)
{
    routers_check((struct comm *)comm); /* what a kernel has reported is news only to the host */
    return comm->broken && !comm->forgiven ? failure_restore(&comm->breakage) : STATUS_OK;
}

enum status comm_check_usable(const struct comm *comm)
{
    TRY(comm_check_unbroken(comm));
    return comm->revoked || comm->closed ? report_end(comm) : STATUS_OK;
}

enum status comm_drain(struct comm *comm)
{
    pthread_mutex_lock(&comm->in_use);
    enum status status = comm->closed ? STATUS_OK : comm->executor->drain(comm);
    alarm_heed(comm);
    comm->drained = true;
    if (status == STATUS_OK && comm->aborted)
        status = report_end(comm);
    pthread_mutex_unlock(&comm->in_use);
    return status == STATUS_OK ? comm_check_unbroken(comm) : status;
}

static void end_waits(struct comm *comm)
{
    comm->revoked = true;
    uint32_t *word = comm->abort_word;
    __atomic_store_n(word, 1, __ATOMIC_RELEASE);
}

void comm_revoke(struct comm *comm)
{
    comm->forgiven = true;
    end_waits(comm);
}

void comm_keep_cause(struct comm *comm, enum status status)
{
    pthread_mutex_lock(&comm->breaking);
    failure_keep_first(&comm->breakage, status);
    pthread_mutex_unlock(&comm->breaking);
}

void comm_break(struct comm *comm, enum status status)
{
    if (comm->revoked)
        return;
    comm_keep_cause(comm, status);
    if (!atomic_exchange(&comm->broken, true))
        log_line(LOG_WARNING, "%s", comm->breakage.text);
    end_waits(comm);
}

void comm_abort(struct comm *comm)
{
    comm->aborted_ms = now_ms();
    comm->aborted = true;
    end_waits(comm);
}

enum status comm_settle(struct comm *comm)
{
    pthread_mutex_lock(&comm->in_use);
    bool was_sound = !comm->revoked;
    enum status status = comm->executor->drain(comm);
    /* Nothing else could tell the program that the work it has waited for was cut short. */
    if (status == STATUS_OK && was_sound && comm->broken && comm->options.device != COMM_HOST)
        status = failure_restore(&comm->breakage);
    alarm_heed(comm);
    watch_retire(comm);
    routers_close(comm);
    gateway_leave(comm);
    /* For a graph that is launched from now on. */
    __atomic_store_n(atomic_exchange(&comm->abort_word, &comm->host_alarm.abort), 1,
                     __ATOMIC_RELEASE);
    comm->closed = true;
    pthread_mutex_unlock(&comm->in_use);
    return status;
}

enum status comm_close(struct comm *comm)
{
    return reaper_run(comm);
}

void comm_free(struct comm *comm)
{
    watch_discharge(comm);
    mailbox_destroy(&comm->mailbox);
    comm_let_go(comm);
}

void comm_let_go(struct comm *comm)
{
    if (--comm->holders > 0)
        return;
    cluster_free(&comm->model.cluster);
    pthread_mutex_destroy(&comm->breaking);
    pthread_mutex_destroy(&comm->in_use);
    free(comm);
}
