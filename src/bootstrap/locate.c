/* Each rank sends the token to the nearest lower rank that a parcel can reach. That chains up the
 * ranks of each machine, with one parcel to each, and only parcels that arrive count. */
#include "src/bootstrap/bootstrap.h"
#include "src/bootstrap/parcel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct whereabouts {
    uint64_t socket_name;
    uint64_t host_id;
    union address detour;
};

static enum status hail_predecessor(const struct bootstrap *bootstrap, int socket,
                                    const struct whereabouts *all)
{
    struct parcel parcel = {bootstrap->rank, -1};
    for (uint32_t rank = bootstrap->rank; rank-- > 0;) {
        if (all[rank].host_id != all[bootstrap->rank].host_id)
            continue;
        if (parcel_send(socket, all[rank].socket_name, bootstrap->token, parcel))
            break;
        if (errno != ECONNREFUSED)
            return fail(STATUS_SYSTEM, "Cannot send to rank %u through a local socket: %m. %s",
                        bootstrap_rank_name(bootstrap, rank), errno_remedy());
    }
    return STATUS_OK;
}

/* The ranks on the root's host learn only from the others which of its addresses can be reached. */
static void follow_detour(struct bootstrap *bootstrap, const struct whereabouts *all)
{
    const union address *offered = bootstrap->offered.all;
    for (uint32_t i = 0; i < MAX_DETOURS && offered[i].any.sa_family; i++)
        for (uint32_t rank = 0; rank < bootstrap->ranks; rank++)
            if (address_same_host(&offered[i], &all[rank].detour))
                bootstrap->address = offered[i];
    address_set_port(&bootstrap->address, 0);
}

/* Gives each rank's successor on its machine, or the rank itself for the last. */
static enum status find_successors(struct bootstrap *bootstrap, int socket, struct whereabouts own,
                                   struct whereabouts *all, uint32_t *successors)
{
    TRY(bootstrap_allgather(bootstrap, &own, all, sizeof own));
    follow_detour(bootstrap, all);
    TRY(hail_predecessor(bootstrap, socket, all));
    TRY(bootstrap_barrier(bootstrap));
    struct parcel parcel;
    bool hailed = parcel_receive(socket, bootstrap->token, &parcel);
    uint32_t successor = hailed && parcel.label < bootstrap->ranks ? parcel.label : bootstrap->rank;
    TRY(bootstrap_allgather(bootstrap, &successor, successors, sizeof successor));
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++)
        if (successors[rank] < rank || successors[rank] >= bootstrap->ranks)
            return fail(STATUS_INTERNAL, "Rank %u named a neighbour that cannot be one.",
                        bootstrap_rank_name(bootstrap, rank));
    return STATUS_OK;
}

/* Machines can share loopback, as containers on their host's network do. */
static enum status check_guard(const struct bootstrap *bootstrap, const uint32_t *machines)
{
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++)
        if (bootstrap->tree.guard.kind == GUARD_LOOPBACK && machines[rank] != 0)
            return fail(STATUS_USAGE, "Ranks %u and %u are on different hosts. " GUARD_NEEDS_KEY,
                        bootstrap_rank_name(bootstrap, 0), bootstrap_rank_name(bootstrap, rank));
    return STATUS_OK;
}

enum status bootstrap_locate(struct bootstrap *bootstrap, uint32_t *machines)
{
    char host_id[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_HOSTID, host_id));
    struct whereabouts own;
    memset(&own, 0, sizeof own);
    own.host_id = digest_of(host_id, strlen(host_id));
    own.detour = bootstrap->detour;
    int socket;
    TRY(parcel_socket_open(bootstrap->token, &socket, &own.socket_name));

    struct whereabouts *all = calloc(bootstrap->ranks, sizeof *all);
    uint32_t *successors = calloc(bootstrap->ranks, sizeof *successors);
    enum status status = all && successors
                             ? find_successors(bootstrap, socket, own, all, successors)
                             : fail_out_of_memory();
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++)
        machines[rank] = rank;
    for (uint32_t rank = 0; status == STATUS_OK && rank < bootstrap->ranks; rank++)
        machines[successors[rank]] = machines[rank];
    free(successors);
    free(all);
    wire_hang_up(&socket);
    return status == STATUS_OK ? check_guard(bootstrap, machines) : status;
}
