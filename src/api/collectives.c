/* Entry points for collectives. */
#include "src/api/group.h"
#include "src/api/ops.h"

struct request {
    const char *function;
    enum collective collective;
    const void *send;
    void *recv;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
};

static enum status check_buffers(const struct request *request, size_t blocks)
{
    const char *function = request->function;
    TRY(check_not_null(function, request->send, "sendbuff"));
    TRY(check_not_null(function, request->recv, "recvbuff"));

    ptrdiff_t bytes;
    if (__builtin_mul_overflow(request->count, blocks * type_bytes((enum type)request->type),
                               &bytes))
        return fail(STATUS_ARGUMENT, "%s: count is %zu, which is more than memory can hold.",
                    function, request->count);

    uintptr_t send = (uintptr_t)request->send, recv = (uintptr_t)request->recv;
    if (send != recv && larger(send, recv) - smaller(send, recv) < (size_t)bytes)
        return fail(STATUS_ARGUMENT,
                    "%s: sendbuff and recvbuff overlap in part. They must be equal or apart.",
                    function);
    return STATUS_OK;
}

static enum status submit(const struct request *request, ncclComm_t handle, cudaStream_t stream)
{
    TRY(check_ready(request->function, handle));
    TRY(check_type(request->function, request->type));
    enum type type = (enum type)request->type;
    struct task task = {
        .kind = TASK_RUN,
        .comm = handle->comm,
        .call = {request->collective, request->send, request->recv,
                 .bytes = request->count * type_bytes(type), .stream = stream},
    };
    TRY(op_resolve(request->function, handle, request->op, type, &task.call.reduction));
    if (request->count == 0)
        return STATUS_OK;
    TRY(check_buffers(request,
                      request->collective == COLLECTIVE_ALLTOALL ? task.comm->options.ranks : 1));
    return group_submit(&task);
}

ENTRY(ncclResult_t, ncclAllReduce, const void *sendbuff, void *recvbuff, size_t count,
      ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    struct request request = {__func__, COLLECTIVE_ALLREDUCE, sendbuff, recvbuff, count, datatype,
                              op};
    return group_result(submit(&request, comm, stream));
}

ENTRY(ncclResult_t, ncclAlltoAll, const void *sendbuff, void *recvbuff, size_t count,
      ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    struct request request = {__func__, COLLECTIVE_ALLTOALL, sendbuff, recvbuff, count, datatype,
                              ncclSum};
    return group_result(submit(&request, comm, stream));
}
