/* Entry points that move data. */
#include "src/api/config.h"
#include "src/api/group.h"
#include "src/api/ops.h"
#include "src/comm/run.h"

struct request {
    enum collective collective;
    const void *send;
    void *recv;
    size_t count;
    ncclDataType_t type;
    ncclComm_t handle;
    cudaStream_t stream;
    ncclRedOp_t op; /* a call that only copies counts as a sum */
    int root;       /* or the peer */
};

/* How many blocks of `count` elements a buffer has. */
enum extent { NONE, ONE, ONE_AT_ROOT, EACH, EACH_AT_ROOT };

static const struct form {
    enum extent send, recv;
    const char *root; /* the name of that argument, if there is one */
} forms[] = {
    [COLLECTIVE_ALLREDUCE] = {ONE, ONE, NULL},
    [COLLECTIVE_REDUCESCATTER] = {EACH, ONE, NULL},
    [COLLECTIVE_REDUCE] = {ONE, ONE_AT_ROOT, "root"},
    [COLLECTIVE_ALLTOALL] = {EACH, EACH, NULL},
    [COLLECTIVE_ALLGATHER] = {ONE, EACH, NULL},
    [COLLECTIVE_GATHER] = {ONE, EACH_AT_ROOT, "root"},
    [COLLECTIVE_SCATTER] = {EACH_AT_ROOT, ONE, "root"},
    [COLLECTIVE_BROADCAST] = {ONE_AT_ROOT, ONE, "root"},
    [MESSAGE_SEND] = {ONE, NONE, "peer"},
    [MESSAGE_RECEIVE] = {NONE, ONE, "peer"},
};

static size_t blocks_in(enum extent extent, const struct comm_options *options, uint32_t root)
{
    if (extent == NONE ||
        ((extent == ONE_AT_ROOT || extent == EACH_AT_ROOT) && root != options->rank))
        return 0;
    return extent >= EACH ? options->ranks : 1;
}

/* In place, the shorter buffer is this rank's block of the longer one. */
static enum status check_overlap(const char *function, const struct call *call, size_t send_blocks,
                                 size_t recv_blocks, uint32_t rank)
{
    uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;
    uint64_t own = rank * call->bytes;
    if (send + send_blocks * call->bytes <= recv || recv + recv_blocks * call->bytes <= send ||
        send + (send_blocks > recv_blocks ? own : 0) ==
            recv + (recv_blocks > send_blocks ? own : 0))
        return STATUS_OK;
    return fail(STATUS_ARGUMENT,
                "%s: sendbuff and recvbuff overlap. They must be apart, or else %s.", function,
                send_blocks == recv_blocks ? "equal"
                                           : "the shorter must be this rank's block of the longer");
}

/* A buffer that this rank has no use for may be anything, so it is dropped unseen. */
static enum status take_buffers(const char *function, const struct request *request,
                                const struct comm_options *options, struct call *call)
{
    const struct form *form = &forms[request->collective];
    size_t send_blocks = blocks_in(form->send, options, call->root);
    size_t recv_blocks = blocks_in(form->recv, options, call->root);
    size_t element_bytes = type_bytes((enum type)request->type);
    ptrdiff_t longest;
    if (__builtin_mul_overflow(request->count, larger(send_blocks, recv_blocks) * element_bytes,
                               &longest))
        return fail(STATUS_ARGUMENT, "%s: count is %zu, which is more than memory can hold.",
                    function, request->count);
    call->bytes = request->count * element_bytes;
    call->send = send_blocks ? request->send : NULL;
    call->recv = recv_blocks ? request->recv : NULL;
    if (call->bytes && send_blocks)
        TRY(check_not_null(function, call->send, "sendbuff"));
    if (call->bytes && recv_blocks)
        TRY(check_not_null(function, call->recv, "recvbuff"));
    return check_overlap(function, call, send_blocks, recv_blocks, options->rank);
}

static enum status submit(const char *function, const struct request *request,
                          const ncclCollConfig_t *config)
{
    TRY(check_ready(function, request->handle));
    TRY(check_type(function, request->type));
    SIZED_RANGE(function, request->count * type_bytes((enum type)request->type));
    const struct comm *comm = request->handle->comm;
    const char *root = forms[request->collective].root;
    if (root && (unsigned)request->root >= comm->options.ranks)
        return fail(STATUS_ARGUMENT, "%s: %s is %d, but with %u ranks it must be 0 to %u.",
                    function, root, request->root, comm->options.ranks, comm->options.ranks - 1);

    struct call call = {request->collective, .root = root ? (uint32_t)request->root : NO_ROOT,
                        .type = (enum type)request->type,
                        .op = (enum op)smaller(request->op, OP_COUNT), .stream = request->stream};
    TRY(op_resolve(function, request->handle, request->op, (enum type)request->type,
                   &call.reduction));
    TRY(take_buffers(function, request, &comm->options, &call));
    TRY(config_read_call(function, config, &comm->model, &call));
    /* An empty message is still matched with its other end. */
    if (call.bytes == 0 && call.collective < COLLECTIVE_COUNT) {
        comm_skip(request->handle->comm, &call);
        return STATUS_OK;
    }
    windows_place(comm, &call);
    return group_add_call(request->handle, &call);
}

#define SUBMIT(config, ...) group_result(submit(__func__, &(struct request){__VA_ARGS__}, config))

/* Defines a collective and its form with a config, given the arguments that only some have. */
#define COLLECTIVE(name, collective, reduction, rooted, ...)                                   \
    ENTRY(ncclResult_t, name, const void *sendbuff, void *recvbuff, size_t count, __VA_ARGS__, \
          ncclComm_t comm, cudaStream_t stream)                                                \
    {                                                                                          \
        return SUBMIT(NULL, collective, sendbuff, recvbuff, count, datatype, comm, stream,     \
                      reduction, rooted);                                                      \
    }                                                                                          \
    ENTRY(ncclResult_t, name##Config, const void *sendbuff, void *recvbuff, size_t count,      \
          __VA_ARGS__, ncclComm_t comm, cudaStream_t stream, const ncclCollConfig_t *config)   \
    {                                                                                          \
        return SUBMIT(config, collective, sendbuff, recvbuff, count, datatype, comm, stream,   \
                      reduction, rooted);                                                      \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): `count` has other names too */
COLLECTIVE(ncclAllReduce, COLLECTIVE_ALLREDUCE, op, 0, ncclDataType_t datatype, ncclRedOp_t op)
COLLECTIVE(ncclReduce, COLLECTIVE_REDUCE, op, root, ncclDataType_t datatype, ncclRedOp_t op,
           int root)
COLLECTIVE(ncclReduceScatter, COLLECTIVE_REDUCESCATTER, op, 0, ncclDataType_t datatype,
           ncclRedOp_t op)
COLLECTIVE(ncclAllGather, COLLECTIVE_ALLGATHER, ncclSum, 0, ncclDataType_t datatype)
COLLECTIVE(ncclAlltoAll, COLLECTIVE_ALLTOALL, ncclSum, 0, ncclDataType_t datatype)
COLLECTIVE(ncclBroadcast, COLLECTIVE_BROADCAST, ncclSum, root, ncclDataType_t datatype, int root)
COLLECTIVE(ncclGather, COLLECTIVE_GATHER, ncclSum, root, ncclDataType_t datatype, int root)
COLLECTIVE(ncclScatter, COLLECTIVE_SCATTER, ncclSum, root, ncclDataType_t datatype, int root)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

ENTRY(ncclResult_t, ncclBcast, void *buff, size_t count, ncclDataType_t datatype, int root,
      ncclComm_t comm, cudaStream_t stream)
{
    return SUBMIT(NULL, COLLECTIVE_BROADCAST, buff, buff, count, datatype, comm, stream, ncclSum,
                  root);
}

ENTRY(ncclResult_t, ncclSend, const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
      ncclComm_t comm, cudaStream_t stream)
{
    return SUBMIT(NULL, MESSAGE_SEND, sendbuff, NULL, count, datatype, comm, stream, ncclSum, peer);
}

ENTRY(ncclResult_t, ncclRecv, void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
      ncclComm_t comm, cudaStream_t stream)
{
    return SUBMIT(NULL, MESSAGE_RECEIVE, NULL, recvbuff, count, datatype, comm, stream, ncclSum,
                  peer);
}
