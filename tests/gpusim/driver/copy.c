/* Copies and memsets, which block the host exactly as "API synchronization behavior" says. Under
 * Confidential Computing every copy to or from the host blocks. */
#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/engine/engine.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PAGEABLE = -2 };

enum place { ANYWHERE, ON_HOST, ON_DEVICE };

/* One end of a copy. */
struct end {
    uint64_t address;
    int gpu; /* whose view of the address counts, or PAGEABLE */
    bool on_host;
    bool hidden; /* on a GPU that this process does not see */
    bool lost;   /* behind a path that drops writes */
};

struct transfer {
    struct work work;
    struct end to, from;
    size_t size;
    void *staged;        /* a private copy of a pageable source */
    uint32_t pattern;    /* of a memset */
    size_t pattern_size; /* 0 for a copy */
};

/* Gives the host memory behind byte `offset`, and cuts `size` to what is contiguous there. */
static const char *locate(const struct end *end, uint64_t offset, bool writing, uint8_t **data,
                          size_t *size)
{
    uint64_t address = end->address + offset;
    *data = (uint8_t *)address;
    if (end->gpu == PAGEABLE)
        return NULL;
    struct gpusim_region region;
    const char *problem = gpusim_resolve(end->gpu, address, &region);
    if (problem)
        return problem;
    if (region.multicast)
        return "is a multicast address";
    if (writing && !region.writable)
        return "is read-only";
    *data = region.copies[0].data + (address - region.base);
    if (*size > region.base + region.size - address)
        *size = region.base + region.size - address;
    return NULL;
}

static CUresult find_end(uint64_t address, size_t size, enum place place, bool writing, int gpu,
                         struct end *end)
{
    const char *role = writing ? "destination" : "source";
    const struct mapping *mapping = mapping_at(address);
    int owner = mapping ? physical(mapping->slot)->gpu : GPUSIM_HOST;
    *end = (struct end){address, gpu, .on_host = owner == GPUSIM_HOST};
    if (!address)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the %s is NULL", role);
    if (place != ON_DEVICE && !address_is_known(address))
        end->gpu = PAGEABLE;
    /* Copies between devices need no peer access, but cuMemMap's rights always apply. */
    if (mapping && mapping->object.context && !end->on_host)
        end->gpu = mapping->object.context->gpu;
    if (!end->on_host) {
        bool direct = end->gpu != owner || address_has_peer(gpu, owner);
        end->lost = writing && direct && world()->model.deaf[owner];
        end->hidden = device_of(owner) == CU_DEVICE_INVALID;
    }

    for (size_t done = 0, piece; done < size; done += piece) {
        uint8_t *data;
        piece = size - done;
        const char *problem = locate(end, done, writing, &data, &piece);
        if (!problem && place == ON_HOST && !end->on_host)
            problem = "is device memory, where host memory is expected";
        if (problem)
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "byte %zu of the %s, %#" PRIx64 ", %s", done,
                          role, address + done, problem);
    }
    return CUDA_SUCCESS;
}

static uint8_t *locate_or_stop(const struct transfer *transfer, const struct end *end,
                               uint64_t offset, size_t *size)
{
    uint8_t *data;
    const char *problem = locate(end, offset, end == &transfer->to, &data, size);
    if (problem)
        gpusim_fatal("%s: by the time it ran, %#" PRIx64 " %s", transfer->work.name,
                     end->address + offset, problem);
    return data;
}

static void fill(uint8_t *data, size_t size, uint32_t pattern, size_t pattern_size)
{
    if (pattern_size == 1 || pattern == 0)
        memset(data, (int)pattern, size);
    else
        for (size_t i = 0; i < size; i += pattern_size)
            memcpy(data + i, &pattern, pattern_size);
}

static void note_access(const struct transfer *transfer, const struct end *end,
                        struct engine_clock *clock)
{
    if (end->gpu == PAGEABLE)
        return;
    struct engine_task *task = engine_task_begin(transfer->work.name, end->gpu, clock);
    (end == &transfer->to ? engine_task_writes : engine_task_reads)(task, end->address,
                                                                    transfer->size);
    engine_task_end(task, clock);
}

static void run_transfer(const struct work *work, struct operation *operation)
{
    const struct transfer *transfer = (const struct transfer *)work;
    note_access(transfer, &transfer->from, operation->clock);
    if (!transfer->pattern_size && (transfer->to.on_host || transfer->from.on_host))
        process_record()->host_copies++;
    if (transfer->to.lost)
        return;
    note_access(transfer, &transfer->to, operation->clock);
    for (size_t done = 0, piece; done < transfer->size; done += piece) {
        piece = transfer->size - done;
        uint8_t *to = locate_or_stop(transfer, &transfer->to, done, &piece);
        if (transfer->pattern_size) {
            fill(to, piece, transfer->pattern, transfer->pattern_size);
        } else {
            const uint8_t *from = locate_or_stop(transfer, &transfer->from, done, &piece);
            memmove(to, from, piece);
        }
    }
}

static void dispose_transfer(struct work *work)
{
    free(((struct transfer *)work)->staged);
}

static struct transfer *make_transfer(CUgraphNodeType type, struct end to, struct end from,
                                      size_t size)
{
    struct transfer *transfer = work_create(sizeof *transfer, call_name(), type, run_transfer);
    transfer->work.dispose = dispose_transfer;
    transfer->to = to;
    transfer->from = from;
    transfer->size = size;
    return transfer;
}

struct copy {
    uint64_t to, from;
    size_t size;
    enum place to_place, from_place;
};

static void enqueue_copy(struct stream *stream, struct transfer *transfer, bool synchronous)
{
    struct end to = transfer->to, from = transfer->from;
    bool confidential = world()->model.confidential;
    /* An upload of pageable memory returns once it is staged, which is before it has arrived. */
    bool staged = from.gpu == PAGEABLE && !to.on_host && !confidential;
    struct operation *awaited = NULL;
    if (staged) {
        transfer->staged = memcpy(allocate(transfer->size), (void *)from.address, transfer->size);
        transfer->from.address = (uint64_t)transfer->staged;
        if (synchronous)
            operation_assign(&awaited, stream_enqueue(stream, NULL, NULL));
    }
    struct operation *operation = stream_enqueue(stream, &transfer->work, NULL);
    if (!staged && (to.gpu == PAGEABLE || (to.on_host && from.on_host) ||
                    ((synchronous || confidential) && (to.on_host || from.on_host))))
        operation_assign(&awaited, operation);
    if (awaited)
        wait_for_operation(awaited);
    operation_release(awaited);
}

static CUresult copy(struct copy request, CUstream handle, bool synchronous)
{
    struct stream *stream;
    struct end to, from;
    TRY(context_require());
    TRY(stream_find_usable(handle, &stream));
    if (request.size == 0)
        return CUDA_SUCCESS;
    int gpu = stream->object.context->gpu;
    TRY(find_end(request.to, request.size, request.to_place, true, gpu, &to));
    TRY(find_end(request.from, request.size, request.from_place, false, gpu, &from));
    if (synchronous)
        TRY(capture_check_thread());
    if (to.address != from.address &&
        (to.address - from.address < request.size || from.address - to.address < request.size))
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the source and the destination overlap");
    if (world()->model.confidential == CC_PROTECTED_PCIE && (to.on_host || from.on_host) &&
        (to.hidden || from.hidden))
        return REFUSE(CUDA_ERROR_LAUNCH_FAILED,
                      "protected PCIe allows no host copy with a GPU that the process cannot see");

    struct transfer *transfer = make_transfer(CU_GRAPH_NODE_TYPE_MEMCPY, to, from, request.size);
    if (stream->capture)
        stream_add(stream, &transfer->work);
    else
        enqueue_copy(stream, transfer, synchronous);
    return CUDA_SUCCESS;
}

static CUresult set(uint64_t address, uint32_t pattern, size_t pattern_size, size_t count,
                    CUstream handle, bool synchronous)
{
    struct stream *stream;
    struct end to;
    TRY(context_require());
    TRY(stream_find_usable(handle, &stream));
    REQUIRE(address % pattern_size == 0 && count <= SIZE_MAX / pattern_size);
    if (count == 0)
        return CUDA_SUCCESS;
    size_t size = count * pattern_size;
    TRY(find_end(address, size, ON_DEVICE, true, stream->object.context->gpu, &to));
    struct transfer *transfer =
        make_transfer(CU_GRAPH_NODE_TYPE_MEMSET, to, (struct end){.gpu = PAGEABLE}, size);
    transfer->pattern = pattern;
    transfer->pattern_size = pattern_size;
    stream_add(stream, &transfer->work);
    if (synchronous && to.on_host)
        wait_for_operation(stream->last);
    return CUDA_SUCCESS;
}

#define COPIES(name, async_name, to_type, to_place, from_type, from_place)                         \
    CUresult name(to_type to, from_type from, size_t size)                                         \
    {                                                                                              \
        ENTER();                                                                                   \
        return copy((struct copy){(uint64_t)to, (uint64_t)from, size, to_place, from_place}, NULL, \
                    true);                                                                         \
    }                                                                                              \
    CUresult async_name(to_type to, from_type from, size_t size, CUstream stream)                  \
    {                                                                                              \
        ENTER();                                                                                   \
        return copy((struct copy){(uint64_t)to, (uint64_t)from, size, to_place, from_place},       \
                    stream, false);                                                                \
    }

#define MEMSETS(name, async_name, type)                                                 \
    CUresult name(CUdeviceptr address, type value, size_t count)                        \
    {                                                                                   \
        ENTER();                                                                        \
        return set(address, value, sizeof value, count, NULL, true);                    \
    }                                                                                   \
    CUresult async_name(CUdeviceptr address, type value, size_t count, CUstream stream) \
    {                                                                                   \
        ENTER();                                                                        \
        return set(address, value, sizeof value, count, stream, false);                 \
    }

COPIES(cuMemcpy, cuMemcpyAsync, CUdeviceptr, ANYWHERE, CUdeviceptr, ANYWHERE)
COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, ON_DEVICE, const void *, ON_HOST)
COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, ON_HOST, CUdeviceptr, ON_DEVICE)
COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, ON_DEVICE, CUdeviceptr, ON_DEVICE)
MEMSETS(cuMemsetD8_v2, cuMemsetD8Async, unsigned char)
MEMSETS(cuMemsetD16_v2, cuMemsetD16Async, unsigned short)
MEMSETS(cuMemsetD32_v2, cuMemsetD32Async, unsigned)
