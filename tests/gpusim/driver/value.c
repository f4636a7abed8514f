/* Stream memory operations: writing a word, and waiting for one. */
#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/stream.h"
#include "tests/gpusim/engine/engine.h"

#include <inttypes.h>

enum { CONDITION_BITS = 3 };

struct value_work {
    struct work work;
    uint64_t address;
    uint64_t value;
    size_t size;
    unsigned flags;
};

/* Returns NULL for a write that would be dropped. */
static void *locate(const struct value_work *work, int gpu, bool writing)
{
    struct gpusim_region region;
    const char *problem = gpusim_resolve(gpu, work->address, &region);
    if (!problem && region.multicast)
        problem = "is a multicast address";
    if (!problem && writing && !region.writable)
        problem = "is read-only";
    if (!problem && work->address + work->size > region.base + region.size)
        problem = "is partly out of bounds";
    if (problem)
        gpusim_fatal("%s: %#" PRIx64 " %s", work->work.name, work->address, problem);
    if (writing && region.copies[0].drops_writes)
        return NULL;
    return region.copies[0].data + (work->address - region.base);
}

static void run_write(const struct work *base, struct operation *operation)
{
    const struct value_work *work = (const struct value_work *)base;
    int gpu = operation->context->gpu;
    void *word = locate(work, gpu, true);
    if (!word)
        return;
    bool fenced = !(work->flags & CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    struct engine_clock *clock = fenced ? operation->clock : engine_clock_new();
    struct engine_task *task = engine_task_begin(base->name, gpu, clock);
    engine_task_releases(task, work->address, work->size, work->value);
    if (work->size == sizeof(uint32_t))
        atomic_store((_Atomic uint32_t *)word, (uint32_t)work->value);
    else
        atomic_store((_Atomic uint64_t *)word, work->value);
    engine_task_end(task, operation->clock);
    if (!fenced)
        engine_clock_free(clock);
}

static bool is_satisfied(const struct value_work *work, uint64_t seen)
{
    unsigned unused_bits = 64 - 8 * (unsigned)work->size;
    switch (work->flags & CONDITION_BITS) {
    case CU_STREAM_WAIT_VALUE_GEQ: return (int64_t)((seen - work->value) << unused_bits) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return seen == work->value;
    case CU_STREAM_WAIT_VALUE_AND: return (seen & work->value) != 0;
    default: return ~(seen | work->value) << unused_bits != 0;
    }
}

static void run_wait(const struct work *base, struct operation *operation)
{
    const struct value_work *work = (const struct value_work *)base;
    int gpu = operation->context->gpu;
    uint64_t seen;
    for (;; gpusim_stalled("the word does not have the awaited value")) {
        void *word = locate(work, gpu, false);
        seen = work->size == sizeof(uint32_t) ? atomic_load((_Atomic uint32_t *)word)
                                              : atomic_load((_Atomic uint64_t *)word);
        if (is_satisfied(work, seen))
            break;
    }
    gpusim_progressed();
    struct engine_task *task = engine_task_begin(base->name, gpu, operation->clock);
    engine_task_acquires(task, work->address, work->size, seen);
    engine_task_end(task, operation->clock);
}

static CUresult add(CUstream handle, bool writing, size_t size, uint64_t address, uint64_t value,
                    unsigned flags)
{
    struct stream *stream;
    TRY(stream_find_usable(handle, &stream));
    REQUIRE(address % size == 0);
    if (mapping_at(address) && mapping_is_managed(mapping_at(address)))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!writing && (flags & CU_STREAM_WAIT_VALUE_FLUSH))
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(flags <= (writing ? CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER : CONDITION_BITS));
    struct value_work *work = work_create(
        sizeof *work, call_name(), CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, writing ? run_write : run_wait);
    work->address = address;
    work->value = value;
    work->size = size;
    work->flags = flags;
    stream_add(stream, &work->work);
    return CUDA_SUCCESS;
}

#define VALUE_CALL(name, writing, type)                                             \
    CUresult name(CUstream stream, CUdeviceptr address, type value, unsigned flags) \
    {                                                                               \
        ENTER();                                                                    \
        return add(stream, writing, sizeof value, address, value, flags);           \
    }

VALUE_CALL(cuStreamWriteValue32_v2, true, cuuint32_t)
VALUE_CALL(cuStreamWriteValue64_v2, true, cuuint64_t)
VALUE_CALL(cuStreamWaitValue32_v2, false, cuuint32_t)
VALUE_CALL(cuStreamWaitValue64_v2, false, cuuint64_t)

static CUresult add_from_batch(CUstream stream, const CUstreamBatchMemOpParams *step)
{
    const struct CUstreamMemOpWaitValueParams_st *wait = &step->waitValue;
    const struct CUstreamMemOpWriteValueParams_st *write = &step->writeValue;
    switch (step->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        return add(stream, false, sizeof wait->value, wait->address, wait->value, wait->flags);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        return add(stream, false, sizeof wait->value64, wait->address, wait->value64, wait->flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return add(stream, true, sizeof write->value, write->address, write->value, write->flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return add(stream, true, sizeof write->value64, write->address, write->value64,
                   write->flags);
    default: call_stop("operation %d is not simulated", step->operation);
    }
}

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count, CUstreamBatchMemOpParams *steps,
                               unsigned flags)
{
    ENTER();
    REQUIRE(steps && count < 256 && flags == 0);
    for (unsigned i = 0; i < count; i++)
        TRY(add_from_batch(stream, &steps[i]));
    return CUDA_SUCCESS;
}
