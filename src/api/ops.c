#include "src/api/ops.h"

#include <stdlib.h>
#include <string.h>

static enum status find(const char *function, ncclComm_t comm, ncclRedOp_t op,
                        struct made_op **found)
{
    LIST_FOREACH (*found, &comm->made_ops, link)
        if ((*found)->id == op)
            return STATUS_OK;
    return fail(STATUS_ARGUMENT,
                "%s: op %d is not one that ncclRedOpCreatePreMulSum made for this communicator, "
                "or it has been destroyed.",
                function, (int)op);
}

enum status op_resolve(const char *function, ncclComm_t comm, ncclRedOp_t op, enum type type,
                       struct reduction *reduction)
{
    uint32_t ranks = comm->comm->options.ranks;
    if ((unsigned)op < ncclNumOps) {
        *reduction = reduction_make(type, (enum op)op, ranks);
        return STATUS_OK;
    }
    struct made_op *made;
    TRY(find(function, comm, op, &made));
    if (made->type != type)
        return fail(STATUS_ARGUMENT, "%s: op was made for %s, but datatype is %s.", function,
                    type_name(made->type), type_name(type));
    *reduction = reduction_make(type, OP_SUM, ranks);
    reduction->scale = made->scale;
    return STATUS_OK;
}

/* Numbered across the process, so that one communicator's operation means nothing to another. */
static ncclRedOp_t next_id(void)
{
    static atomic_uint made;
    return (ncclRedOp_t)(ncclNumOps + made++ % (ncclMaxRedOp - ncclNumOps));
}

ENTRY(ncclResult_t, ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar,
      ncclDataType_t datatype, ncclScalarResidence_t residence, ncclComm_t comm)
{
    CHECK(not_null(op));
    *op = ncclMaxRedOp; /* never valid, for callers that ignore the result */
    CHECK(check_handle(__func__, comm));
    CHECK(not_null(scalar));
    CHECK(check_type(__func__, datatype));
    if (residence != ncclScalarDevice && residence != ncclScalarHostImmediate)
        return (ncclResult_t)fail(
            STATUS_ARGUMENT,
            "%s: residence is %d. Use ncclScalarDevice or ncclScalarHostImmediate.", __func__,
            (int)residence);

    struct made_op *made = calloc(1, sizeof *made);
    if (!made)
        return (ncclResult_t)fail_out_of_memory();
    made->id = next_id();
    made->type = (enum type)datatype;
    if (residence == ncclScalarDevice) {
        made->scale = (struct scale){SCALING_BY_POINTER, (uintptr_t)scalar};
    } else {
        made->scale.scaling = SCALING_BY_VALUE;
        memcpy(&made->scale.scalar, scalar, type_bytes(made->type));
    }
    LIST_INSERT_HEAD(&comm->made_ops, made, link);
    *op = made->id;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm)
{
    struct made_op *made;
    CHECK(check_handle(__func__, comm));
    CHECK(find(__func__, comm, op, &made));
    LIST_REMOVE(made, link);
    free(made);
    return ncclSuccess;
}
