#include "src/comm/windows/window.h"

#include "src/base/log.h"
#include "src/cuda/context.h"

#include <stdlib.h>
#include <unistd.h>

enum { WINDOW_ALIGNMENT = 4096 };

#define USE_MEM_ALLOC "Take it from ncclMemAlloc."

static bool goes_by_fabric(const struct comm *comm)
{
    return comm->mapping.ops == &mapping_fabric;
}

/* ---- This rank's memory ---- */

static enum status check_shareable(const struct comm *comm, const struct segment *segment)
{
    CUmemAllocationProp properties;
    TRY(CUDA(cuMemGetAllocationPropertiesFromHandle, &properties, segment->handle));
    if (properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        properties.location.id != comm->options.device)
        return fail(STATUS_USAGE, "the buffer is not on the communicator's GPU.");
    if (!(properties.requestedHandleTypes &
          (goes_by_fabric(comm) ? VMM_BY_FABRIC : VMM_BY_DESCRIPTOR)))
        return fail(STATUS_USAGE, "the buffer was not made for sharing by %s. " USE_MEM_ALLOC,
                    goes_by_fabric(comm) ? "fabric handle" : "descriptor");
    return STATUS_OK;
}

static enum status add_segment(struct window *window, const struct comm *comm, char *address)
{
    struct segment *segments =
        reallocarray(window->segments, window->own.segments + 1, sizeof *segments);
    if (!segments)
        return fail_out_of_memory();
    window->segments = segments;
    struct segment *segment = &segments[window->own.segments];
    if (driver.cuMemRetainAllocationHandle(&segment->handle, address) != CUDA_SUCCESS)
        return fail(STATUS_USAGE,
                    "the buffer is not all from the driver's virtual memory API. " USE_MEM_ALLOC);
    window->own.segments++;
    TRY(CUDA(cuMemGetAddressRange, (CUdeviceptr *)&segment->address, &segment->bytes,
             (CUdeviceptr)address));
    segment->buffer_id = driver_buffer_id(segment->address);
    if (!segment->buffer_id)
        return fail(STATUS_CUDA, "the driver gives the buffer no id to know it by.");
    window->own.bytes += segment->bytes;
    return check_shareable(comm, segment);
}

enum status window_survey(struct window *window, const struct comm *comm)
{
    char *buffer = window->request.buffer;
    struct extent *own = &window->own;
    if (window->request.bytes == 0 || (uintptr_t)buffer % WINDOW_ALIGNMENT != 0)
        return fail(STATUS_USAGE, "the buffer is empty, or not aligned to %d bytes.",
                    WINDOW_ALIGNMENT);
    TRY(add_segment(window, comm, buffer));
    own->lead = buffer - window->segments[0].address;
    while (own->bytes - own->lead < window->request.bytes)
        TRY(add_segment(window, comm, buffer + (own->bytes - own->lead)));
    return STATUS_OK;
}

bool segment_is_current(const struct segment *segment)
{
    return driver_buffer_id(segment->address) == segment->buffer_id;
}

bool window_is_current(const struct window *window, const char *address, size_t bytes)
{
    for (uint32_t i = 0; i < window->own.segments; i++) {
        const struct segment *segment = &window->segments[i];
        if (segment->address < address + bytes && address < segment->address + segment->bytes &&
            !segment_is_current(segment))
            return false;
    }
    return true;
}

/* ---- All ranks' memory ---- */

/* One segment, on its way to the peers. */
struct offer {
    uint64_t bytes; /* 0 for none */
    CUmemFabricHandle exported;
};

static enum status make_offer(const struct window *window, uint32_t index, struct offer *offer,
                              int *descriptor)
{
    if (index >= window->own.segments)
        return STATUS_OK;
    const struct segment *segment = &window->segments[index];
    TRY(goes_by_fabric(window->space->comm) ? vmm_export_fabric(segment->handle, &offer->exported)
                                            : vmm_export(segment->handle, descriptor));
    offer->bytes = segment->bytes;
    return STATUS_OK;
}

static enum status extend_copy(struct window *window, uint32_t owner, vmm_handle handle,
                               size_t bytes)
{
    char *address = window->copies[owner].address + window->copies[owner].bytes;
    TRY(CUDA(cuMemMap, (CUdeviceptr)address, bytes, 0, handle, 0));
    window->copies[owner].bytes += bytes;
    return vmm_grant(address, bytes, window->space->control.context->device);
}

static enum status take_offer(struct window *window, uint32_t owner, struct offer *offer,
                              int descriptor)
{
    vmm_handle handle;
    TRY(goes_by_fabric(window->space->comm) ? vmm_import_fabric(&offer->exported, &handle)
                                            : vmm_import(descriptor, &handle));
    enum status status = extend_copy(window, owner, handle, offer->bytes);
    driver.cuMemRelease(handle);
    return status;
}

/* A rank that has failed goes on passing descriptors, so that all stay in step for the vote. */
static enum status trade_offers(struct window *window, const struct offer *own, int descriptor,
                                struct courier *courier, struct failure *first)
{
    uint32_t rank = courier->bootstrap->rank, ranks = courier->bootstrap->ranks;
    struct offer offers[MAX_DOMAIN_RANKS];
    TRY(bootstrap_allgather(courier->bootstrap, own, offers, sizeof *own));
    for (uint32_t distance = 1; distance < ranks; distance++) {
        uint32_t owner = (rank + ranks - distance) % ranks;
        int received = -1;
        if (!goes_by_fabric(window->space->comm))
            TRY(courier_pass(courier, descriptor, (rank + distance) % ranks,
                             offers[owner].bytes ? &received : NULL));
        if (offers[owner].bytes && first->status == STATUS_OK)
            failure_keep_first(first, take_offer(window, owner, &offers[owner], received));
        if (received >= 0)
            close(received);
    }
    return STATUS_OK;
}

/* Each rank's segment number `index`, if it has so many. */
static enum status map_segments(struct window *window, uint32_t index, struct courier *courier,
                                struct failure *refusal)
{
    struct offer own = {0};
    struct failure first = {0};
    int descriptor = -1;
    failure_keep_first(&first, make_offer(window, index, &own, &descriptor));
    if (own.bytes)
        failure_keep_first(&first, extend_copy(window, courier->bootstrap->rank,
                                               window->segments[index].handle, own.bytes));
    enum status status = trade_offers(window, &own, descriptor, courier, &first);
    if (descriptor >= 0)
        close(descriptor);
    TRY(status);
    return bootstrap_vote(courier->bootstrap, failure_restore(&first), refusal);
}

static uint64_t offset_of(const struct window *window, const struct segment *segment)
{
    return window->offset + (segment->address - window->request.buffer);
}

static enum status bind_segments(struct window *window)
{
    for (; window->bound_segments < window->own.segments; window->bound_segments++) {
        const struct segment *segment = &window->segments[window->bound_segments];
        TRY(CUDA(cuMulticastBindAddr, window->space->multicast.handle, offset_of(window, segment),
                 (CUdeviceptr)segment->address, segment->bytes, 0));
    }
    return STATUS_OK;
}

static void unbind_segments(struct window *window)
{
    for (; window->bound_segments > 0; window->bound_segments--) {
        const struct segment *segment = &window->segments[window->bound_segments - 1];
        driver.cuMulticastUnbind(window->space->multicast.handle,
                                 window->space->control.context->device, offset_of(window, segment),
                                 segment->bytes);
    }
}

static enum status try_multicast(struct window *window, struct bootstrap *bootstrap)
{
    struct failure refusal;
    TRY(bootstrap_vote(bootstrap, bind_segments(window), &refusal));
    window->multicast = refusal.status == STATUS_OK;
    if (!window->multicast)
        unbind_segments(window);
    if (!window->multicast && bootstrap->rank == 0)
        log_once(LOG_WARNING, "A window has no multicast, which slows large all-reduces: %s",
                 refusal.text);
    return STATUS_OK;
}

enum status window_map(struct window *window, const struct extent *extents, struct courier *courier,
                       struct failure *refusal)
{
    const struct space *space = window->space;
    uint64_t segments = 0;
    for (uint32_t rank = 0; rank < courier->bootstrap->ranks; rank++) {
        window->copies[rank].address =
            space->origin + rank * space->stride + window->offset - extents[rank].lead;
        segments = larger(segments, extents[rank].segments);
    }
    for (uint32_t index = 0; index < segments && refusal->status == STATUS_OK; index++)
        TRY(map_segments(window, index, courier, refusal));
    bool may_bind = refusal->status == STATUS_OK && space->multicast.address;
    return may_bind ? try_multicast(window, courier->bootstrap) : STATUS_OK;
}

void window_unmap(struct window *window)
{
    unbind_segments(window);
    for (uint32_t rank = 0; rank < MAX_DOMAIN_RANKS; rank++)
        if (window->copies[rank].bytes)
            driver.cuMemUnmap((CUdeviceptr)window->copies[rank].address,
                              window->copies[rank].bytes);
    for (uint32_t i = 0; i < window->own.segments; i++)
        driver.cuMemRelease(window->segments[i].handle);
}
