/* Entry points for all-to-alls whose blocks differ in length. */
#include "src/api/group.h"

/* A stretch of a buffer. An empty one has no address. */
struct stretch {
    char *start;
    size_t bytes;
};

static bool overlap(struct stretch a, struct stretch b)
{
    return a.bytes && b.bytes && (uintptr_t)a.start < (uintptr_t)b.start + b.bytes &&
           (uintptr_t)b.start < (uintptr_t)a.start + a.bytes;
}

/* `count` units, from unit `first` of the buffer that is called `name`. */
static enum status take_stretch(const char *function, const char *name, const void *buffer,
                                size_t first, size_t count, size_t unit, struct stretch *stretch)
{
    ptrdiff_t end;
    *stretch = (struct stretch){0};
    if (count == 0)
        return STATUS_OK;
    TRY(check_not_null(function, buffer, name));
    if (__builtin_add_overflow(first, count, &end) || __builtin_mul_overflow(end, unit, &end))
        return fail(STATUS_ARGUMENT, "%s: %s would be longer than memory can hold.", function,
                    name);
    *stretch = (struct stretch){(char *)buffer + first * unit, count * unit};
    return STATUS_OK;
}

/* ---- Counts on the host ---- */

struct side {
    const void *buffer;
    const size_t *counts, *displacements;
};

static enum status add_messages(const char *function, struct side send, struct side recv,
                                ncclDataType_t type, ncclComm_t handle, cudaStream_t stream)
{
    TRY(check_ready(function, handle));
    TRY(check_type(function, type));
    TRY(check_not_null(function, send.counts, "sendcounts"));
    TRY(check_not_null(function, send.displacements, "sdispls"));
    TRY(check_not_null(function, recv.counts, "recvcounts"));
    TRY(check_not_null(function, recv.displacements, "rdispls"));
    size_t unit = type_bytes((enum type)type);
    for (uint32_t peer = 0; peer < handle->comm->options.ranks; peer++) {
        struct stretch from, to;
        TRY(take_stretch(function, "sendbuff", send.buffer, send.displacements[peer],
                         send.counts[peer], unit, &from));
        TRY(take_stretch(function, "recvbuff", recv.buffer, recv.displacements[peer],
                         recv.counts[peer], unit, &to));
        if (overlap(from, to) && (from.start != to.start || peer != handle->comm->options.rank))
            return fail(STATUS_ARGUMENT,
                        "%s: the blocks for and from rank %u overlap. It does not work in place.",
                        function, peer);
        TRY(group_add_call(handle, &(struct call){MESSAGE_SEND, from.start, .bytes = from.bytes,
                                                  .root = peer, .type = (enum type)type,
                                                  .stream = stream}));
        TRY(group_add_call(handle, &(struct call){MESSAGE_RECEIVE, .recv = to.start,
                                                  .bytes = to.bytes, .root = peer,
                                                  .type = (enum type)type, .stream = stream}));
    }
    return STATUS_OK;
}

/* A failure fails the group, so none of the messages before it is sent. */
static ncclResult_t run_messages(const char *function, struct side send, struct side recv,
                                 ncclDataType_t type, ncclComm_t handle, cudaStream_t stream)
{
    SIZED_RANGE(function, 0);
    group_begin();
    ncclResult_t added = group_result(add_messages(function, send, recv, type, handle, stream));
    ncclResult_t ended = (ncclResult_t)group_end();
    return added == ncclSuccess ? ended : added;
}

#define PARAMETERS                                                                           \
    const void *sendbuff, const size_t sendcounts[], const size_t sdispls[], void *recvbuff, \
        const size_t recvcounts[], const size_t rdispls[], ncclDataType_t datatype,          \
        ncclComm_t comm, cudaStream_t stream
#define RUN_MESSAGES()                                                   \
    run_messages(__func__, (struct side){sendbuff, sendcounts, sdispls}, \
                 (struct side){recvbuff, recvcounts, rdispls}, datatype, comm, stream)

ncclResult_t tuttiAlltoAllv(PARAMETERS)
{
    return RUN_MESSAGES();
}

ENTRY(ncclResult_t, ncclAlltoAllv, PARAMETERS)
{
    return RUN_MESSAGES();
}

ENTRY(ncclResult_t, ncclAllToAllv, PARAMETERS)
{
    return RUN_MESSAGES();
}

/* ---- Counts on the device ---- */

static enum status check_counted(const char *function, const struct counted *counted,
                                 uint32_t ranks)
{
    if (counted->row_bytes == 0)
        return fail(STATUS_ARGUMENT, "%s: rowBytes is 0.", function);
    if (((uintptr_t)counted->send_counts | (uintptr_t)counted->recv_counts) % sizeof(int64_t))
        return fail(STATUS_ARGUMENT, "%s: sendcounts and recvcounts must be aligned to 8 bytes.",
                    function);
    struct stretch rows_in, counts_in, rows_out, counts_out;
    TRY(take_stretch(function, "sendbuff", counted->send, 0, counted->send_rows, counted->row_bytes,
                     &rows_in));
    TRY(take_stretch(function, "recvbuff", counted->recv, 0, counted->recv_rows, counted->row_bytes,
                     &rows_out));
    TRY(take_stretch(function, "sendcounts", counted->send_counts, 0, ranks, sizeof(int64_t),
                     &counts_in));
    TRY(take_stretch(function, "recvcounts", counted->recv_counts, 0, ranks, sizeof(int64_t),
                     &counts_out));
    if (overlap(rows_out, rows_in) || overlap(rows_out, counts_in) ||
        overlap(rows_out, counts_out) || overlap(counts_out, rows_in) ||
        overlap(counts_out, counts_in))
        return fail(
            STATUS_ARGUMENT,
            "%s: recvbuff or recvcounts overlaps another buffer. It does not work in place.",
            function);
    return STATUS_OK;
}

/* The call is the all-to-all of the counts, into the ledger. A rank that is alone has none, and
 * needs none. */
static enum status add_counted(const char *function, const struct counted *counted,
                               ncclComm_t handle, cudaStream_t stream)
{
    TRY(check_ready(function, handle));
    struct comm *comm = handle->comm;
    TRY(check_counted(function, counted, comm->options.ranks));
    const struct domain *domain = comm_domain(comm);
    struct call call = {COLLECTIVE_ALLTOALL,
                        .send = (const char *)counted->send_counts,
                        .recv = comm->options.ranks == 1
                                    ? (char *)counted->send_counts
                                    : domain->arenas[domain->rank] + layout_ledger(&domain->layout),
                        .bytes = sizeof(int64_t),
                        .root = NO_ROOT,
                        .type = TYPE_I64,
                        .reduction = reduction_make(TYPE_I64, OP_SUM, comm->options.ranks),
                        .counted = *counted,
                        .stream = stream};
    return group_add_call(handle, &call);
}

/* NOLINTBEGIN(readability-non-const-parameter): the kernel writes `recvcounts` */
ncclResult_t tuttiAlltoAllvDevice(const void *sendbuff, const int64_t *sendcounts, size_t sendRows,
                                  void *recvbuff, int64_t *recvcounts, size_t recvRows,
                                  size_t rowBytes, ncclComm_t comm, cudaStream_t stream)
{
    RANGE();
    struct counted counted = {sendbuff, recvbuff, sendcounts, recvcounts,
                              sendRows, recvRows, rowBytes};
    return group_result(add_counted(__func__, &counted, comm, stream));
}
/* NOLINTEND(readability-non-const-parameter) */
