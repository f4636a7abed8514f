/* The entry point of the all-reduce that ends in a residual add and an RMSNorm. */
#include "src/api/config.h"
#include "src/api/group.h"
#include "src/comm/run.h"

#include <math.h>

static enum status check_numbers(const char *function, const tuttiRmsNorm_t *args)
{
    if (args->datatype != ncclBfloat16 && args->datatype != ncclFloat16)
        return fail(STATUS_ARGUMENT, "%s: datatype is %d. Use ncclBfloat16 or ncclFloat16.",
                    function, (int)args->datatype);
    if (args->outputType != args->datatype && args->outputType != ncclFloat8e4m3)
        return fail(STATUS_ARGUMENT, "%s: outputType is %d. Use the datatype or ncclFloat8e4m3.",
                    function, (int)args->outputType);
    if (args->hidden < 1 || args->hidden > MAX_ROW_BYTES / NORM_ELEMENT_BYTES)
        return fail(STATUS_ARGUMENT, "%s: hidden is %zu. Use 1 to %d.", function, args->hidden,
                    MAX_ROW_BYTES / NORM_ELEMENT_BYTES);
    if (args->rows > PTRDIFF_MAX / NORM_ELEMENT_BYTES / args->hidden)
        return fail(STATUS_ARGUMENT, "%s: rows is %zu, which is more than memory can hold.",
                    function, args->rows);
    if (!isfinite(args->epsilon) || args->epsilon < 0)
        return fail(STATUS_ARGUMENT, "%s: epsilon is %g. Use a finite number, 0 or more.", function,
                    args->epsilon);
    if (!isfinite(args->weightOffset))
        return fail(STATUS_ARGUMENT, "%s: weightOffset is %g. Use a finite number.", function,
                    args->weightOffset);
    return STATUS_OK;
}

/* Those that are written come last. */
enum role { INPUT, RESIDUAL, WEIGHT, SCALE, RESIDUAL_OUT, OUTPUT, SCRATCH, ROLES };

struct buffer {
    const char *name;
    const void *address;
    size_t count, element_bytes;
    bool needed;
    unsigned may_be; /* earlier roles, with a bit for each */
};

static enum status check_buffer(const char *function, const struct buffer *buffer)
{
    if (buffer->needed)
        TRY(check_not_null(function, buffer->address, buffer->name));
    if ((uintptr_t)buffer->address % buffer->element_bytes)
        return fail(STATUS_ARGUMENT, "%s: %s is not aligned. Use a multiple of %zu bytes.",
                    function, buffer->name, buffer->element_bytes);
    return STATUS_OK;
}

static bool begins_in(const struct buffer *a, const struct buffer *b)
{
    return (uintptr_t)a->address - (uintptr_t)b->address < b->count * b->element_bytes;
}

static enum status check_apart(const char *function, const struct buffer *written,
                               const struct buffer *other, bool may_be_equal)
{
    if (!written->address || !other->address ||
        (may_be_equal && written->address == other->address) ||
        (!begins_in(written, other) && !begins_in(other, written)))
        return STATUS_OK;
    return fail(STATUS_ARGUMENT, "%s: %s and %s overlap. They must be apart%s.", function,
                other->name, written->name, may_be_equal ? ", or else equal" : "");
}

static enum status check_buffers(const char *function, const tuttiRmsNorm_t *args)
{
    bool fp8 = args->outputType == ncclFloat8e4m3;
    if (!fp8 && (args->scale || args->scratch))
        return fail(STATUS_ARGUMENT,
                    "%s: scale and scratch are for an outputType of ncclFloat8e4m3. Set that, or "
                    "leave them NULL.",
                    function);
    size_t count = args->rows * args->hidden, size = NORM_ELEMENT_BYTES;
    const struct buffer buffers[ROLES] = {
        [INPUT] = {"input", args->input, count, size, .needed = true},
        [RESIDUAL] = {"residual", args->residual, count, size, .needed = false},
        [WEIGHT] = {"weight", args->weight, args->hidden, size, .needed = true},
        [SCALE] = {"scale", args->scale, 1, sizeof(float), .needed = fp8},
        [RESIDUAL_OUT] = {"residualOut", args->residualOut, count, size, args->residual != NULL,
                          1 << INPUT | 1 << RESIDUAL},
        [OUTPUT] = {"output", args->output, count, fp8 ? 1 : size, true, fp8 ? 0 : 1 << INPUT},
        [SCRATCH] = {"scratch", args->scratch, count, size, fp8, 1 << INPUT | 1 << RESIDUAL_OUT},
    };
    for (enum role role = 0; role < ROLES; role++)
        TRY(check_buffer(function, &buffers[role]));
    for (enum role role = RESIDUAL_OUT; role < ROLES; role++)
        for (enum role other = 0; other < role; other++)
            TRY(check_apart(function, &buffers[role], &buffers[other],
                            buffers[role].may_be >> other & 1));
    return STATUS_OK;
}

static enum status submit(const char *function, const tuttiRmsNorm_t *args, ncclComm_t handle,
                          cudaStream_t stream)
{
    TRY(check_ready(function, handle));
    TRY(check_struct(function, "args", args, sizeof *args));
    TRY(check_numbers(function, args));
    if (args->rows > 0)
        TRY(check_buffers(function, args));

    uint32_t row_bytes = args->hidden * NORM_ELEMENT_BYTES;
    struct call call = {
        .collective = COLLECTIVE_ALLREDUCE,
        .send = args->input,
        .recv = args->scratch ? args->scratch : args->output,
        .bytes = args->rows * row_bytes,
        .root = NO_ROOT,
        .type = (enum type)args->datatype,
        .reduction = reduction_make((enum type)args->datatype, OP_SUM, handle->comm->options.ranks),
        .norm = {args->residual, args->residualOut, args->weight, args->output,
                 (const char *)args->scale, row_bytes, args->epsilon, args->weightOffset},
        .stream = stream,
    };
    if (args->rows == 0) {
        comm_skip(handle->comm, &call);
        return STATUS_OK;
    }
    return group_add_call(handle, &call);
}

ncclResult_t tuttiAllReduceRmsNorm(const tuttiRmsNorm_t *args, ncclComm_t comm, cudaStream_t stream)
{
    RANGE();
    return group_result(submit(__func__, args, comm, stream));
}
