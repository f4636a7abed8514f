/* Entry points that make communicators. */
#include "src/api/config.h"
#include "src/api/ending.h"
#include "src/api/group.h"

#include <string.h>

_Static_assert(sizeof(struct ticket) <= sizeof(ncclUniqueId), "a ticket fits a unique id");

static enum status make_id(bool for_one_process, ncclUniqueId *id)
{
    struct ticket ticket;
    settings_apply_debug();
    TRY(for_one_process ? ticket_make(NULL, &ticket) : ticket_make_or_look_up(&ticket));
    *id = (ncclUniqueId){0};
    memcpy(id, &ticket, sizeof ticket);
    return STATUS_OK;
}

ENTRY(ncclResult_t, ncclGetUniqueId, ncclUniqueId *uniqueId)
{
    RANGE();
    CHECK(not_null(uniqueId));
    return (ncclResult_t)make_id(false, uniqueId);
}

static enum status check_rank_count(const char *function, int ranks)
{
    if (ranks < 1)
        return fail(STATUS_ARGUMENT, "%s: the number of ranks is %d, but must be at least 1.",
                    function, ranks);
    if (ranks > WIRE_MAX_RANKS)
        return fail(STATUS_USAGE, "%s: Tutti cannot run %d ranks. The limit is %d.", function,
                    ranks, WIRE_MAX_RANKS);
    return STATUS_OK;
}

static enum status init_rank(const char *function, ncclComm_t *comm, int ranks,
                             const ncclUniqueId *id, int rank, int device,
                             const ncclConfig_t *config)
{
    settings_apply_debug();
    TRY(check_not_null(function, comm, "comm"));
    *comm = NULL;
    TRY(check_rank_count(function, ranks));
    if (rank < 0 || rank >= ranks)
        return fail(STATUS_ARGUMENT, "%s: rank is %d, but with %d ranks it must be 0 to %d.",
                    function, rank, ranks, ranks - 1);

    struct comm_options options = {.rank = rank, .ranks = ranks, .device = device};
    memcpy(&options.ticket, id, sizeof options.ticket);
    TRY(ticket_check(&options.ticket));
    TRY(config_read(function, config, &options));
    TRY(name_rank(handle_create(&options, comm), rank));
    return group_add_chore(&(struct chore){CHORE_CONNECT, *comm, .holder = comm});
}

ENTRY(ncclResult_t, ncclCommInitRank, ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    RANGE();
    return group_result(
        init_rank(__func__, comm, nranks, &commId, rank, COMM_CURRENT_DEVICE, NULL));
}

ENTRY(ncclResult_t, ncclCommInitRankConfig, ncclComm_t *comm, int nranks, ncclUniqueId commId,
      int rank, ncclConfig_t *config)
{
    RANGE();
    return group_result(
        init_rank(__func__, comm, nranks, &commId, rank, COMM_CURRENT_DEVICE, config));
}

ncclResult_t tuttiCommInitHost(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
                               const ncclConfig_t *config)
{
    RANGE();
    return group_result(init_rank(__func__, comm, nranks, &id, rank, COMM_HOST, config));
}

/* One rendezvous serves as many ranks as Tutti runs, so the others are only ended. */
static enum status init_scalable(const char *function, ncclComm_t *comm, int ranks, int rank,
                                 int id_count, const ncclUniqueId *ids, const ncclConfig_t *config)
{
    TRY(check_not_null(function, comm, "newcomm"));
    *comm = NULL;
    TRY(check_not_null(function, ids, "commIds"));
    if (id_count < 1 || id_count > ranks)
        return fail(STATUS_ARGUMENT, "%s: nId is %d, but with %d ranks it must be 1 to %d.",
                    function, id_count, ranks, ranks);
    if (rank > 0 && rank < id_count && memcmp(&ids[rank], ids, sizeof *ids) != 0) {
        struct ticket spare;
        memcpy(&spare, &ids[rank], sizeof spare);
        TRY(ticket_check(&spare));
        if (!spare.fixed)
            ticket_dismiss(&spare);
    }
    return init_rank(function, comm, ranks, ids, rank, COMM_CURRENT_DEVICE, config);
}

ENTRY(ncclResult_t, ncclCommInitRankScalable, ncclComm_t *newcomm, int nranks, int myrank, int nId,
      ncclUniqueId *commIds, ncclConfig_t *config)
{
    RANGE();
    return group_result(init_scalable(__func__, newcomm, nranks, myrank, nId, commIds, config));
}

static enum status init_all(const char *function, ncclComm_t *comms, int count, const int *devices)
{
    TRY(check_not_null(function, comms, "comm"));
    TRY(check_rank_count(function, count));
    memset((void *)comms, 0, count * sizeof(ncclComm_t));
    for (int rank = 0; devices && rank < count; rank++)
        if (devices[rank] < 0)
            return fail(STATUS_ARGUMENT, "%s: devlist[%d] is %d, which is no GPU.", function, rank,
                        devices[rank]);

    ncclUniqueId id;
    TRY(make_id(true, &id));
    group_begin();
    for (int rank = 0; rank < count; rank++)
        group_result(init_rank(function, &comms[rank], count, &id, rank,
                               devices ? devices[rank] : rank, NULL));
    return group_end();
}

ENTRY(ncclResult_t, ncclCommInitAll, ncclComm_t *comm, int ndev, const int *devlist)
{
    RANGE();
    return group_result(init_all(__func__, comm, ndev, devlist));
}

/* Without a config, the child takes its parent's. */
static enum status prepare_child(const char *function, ncclComm_t parent, ncclComm_t *child,
                                 const ncclConfig_t *config, struct comm_options *options)
{
    TRY(check_not_null(function, child, "newcomm"));
    *child = NULL;
    TRY(check_joined(function, parent));
    if (parent->state != HANDLE_REVOKED)
        TRY(check_ready(function, parent));
    *options = parent->comm->options;
    options->descent = (struct descent){.parent = parent->comm};
    return config ? config_read(function, config, options) : STATUS_OK;
}

/* This takes a while, during which another thread may abort the parent. */
static enum status start_child(ncclComm_t parent, const int *left_out, int count,
                               struct comm_options *options, ncclComm_t *holder)
{
    ncclComm_t child;
    handle_retain(parent);
    settings_apply_debug();
    enum status status = mailbox_number(&parent->comm->mailbox, options->ranks, left_out, count,
                                        &options->descent.occasion);
    if (status == STATUS_OK)
        status = handle_create(options, &child);
    if (status == STATUS_OK && holder)
        *holder = child;
    if (status == STATUS_OK)
        status = group_add_chore(&(struct chore){CHORE_CONNECT, child, parent, .holder = holder});
    handle_release(parent);
    return status;
}

static enum status split(const char *function, ncclComm_t parent, struct choice choice,
                         ncclComm_t *child, const ncclConfig_t *config)
{
    struct comm_options options;
    TRY(prepare_child(function, parent, child, config, &options));
    options.descent.splits = true;
    options.descent.choice = choice;
    return start_child(parent, NULL, 0, &options, choice.color == NO_COLOR ? NULL : child);
}

ENTRY(ncclResult_t, ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
      ncclConfig_t *config)
{
    RANGE();
    return group_result(split(__func__, comm, (struct choice){color, key}, newcomm, config));
}

static enum status check_left_out(const char *function, const int *list, int count,
                                  const struct comm_options *options)
{
    TRY(check_not_null(function, list, "excludeRanksList"));
    if (count < 1)
        return fail(STATUS_ARGUMENT, "%s: excludeRanksCount is %d, but must be at least 1.",
                    function, count);
    for (int i = 0; i < count; i++)
        if ((unsigned)list[i] >= options->ranks || (unsigned)list[i] == options->rank)
            return fail(STATUS_ARGUMENT,
                        "%s: excludeRanksList[%d] is %d. List ranks from 0 to %u, and call this "
                        "only on those that stay.",
                        function, i, list[i], options->ranks - 1);
    return STATUS_OK;
}

static enum status shrink(const char *function, ncclComm_t parent, const int *list, int count,
                          ncclComm_t *child, const ncclConfig_t *config, int flags)
{
    struct comm_options options;
    TRY(prepare_child(function, parent, child, config, &options));
    TRY(check_left_out(function, list, count, &options));
    if (flags != NCCL_SHRINK_DEFAULT && flags != NCCL_SHRINK_ABORT)
        return fail(STATUS_ARGUMENT,
                    "%s: shrinkFlags is %d. Use NCCL_SHRINK_DEFAULT or NCCL_SHRINK_ABORT.",
                    function, flags);
    if (flags == NCCL_SHRINK_DEFAULT)
        return start_child(parent, list, count, &options, child);

    group_begin();
    group_result(handle_revoke(parent));
    group_result(start_child(parent, list, count, &options, child));
    return group_end();
}

ENTRY(ncclResult_t, ncclCommShrink, ncclComm_t comm, int *excludeRanksList, int excludeRanksCount,
      ncclComm_t *newcomm, ncclConfig_t *config, int shrinkFlags)
{
    RANGE();
    return group_result(
        shrink(__func__, comm, excludeRanksList, excludeRanksCount, newcomm, config, shrinkFlags));
}
