#include "src/cuda/allocator.h"

#include "src/base/settings.h"
#include "src/cuda/context.h"
#include "src/cuda/vmm.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

struct allocation {
    LIST_ENTRY(allocation) link;
    struct context context;
    char *address;
    size_t bytes;
    bool is_vmm;
    vmm_handle handle; /* kept, for a window to share */
};

static LIST_HEAD(, allocation) allocations;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

static enum status grant_to_peers(const struct allocation *allocation)
{
    int count;
    TRY(CUDA(cuDeviceGetCount, &count));
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUdevice peer;
        int reaches = 0;
        TRY(CUDA(cuDeviceGet, &peer, ordinal));
        if (peer != allocation->context.device)
            TRY(CUDA(cuDeviceCanAccessPeer, &reaches, peer, allocation->context.device));
        if (reaches)
            TRY(vmm_grant(allocation->address, allocation->bytes, peer));
    }
    return STATUS_OK;
}

/* A window across hosts needs a fabric handle, which the driver refuses where IMEX is missing. */
static enum status create(struct allocation *allocation)
{
    CUdevice device = allocation->context.device;
    if (driver_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED)) {
        bool was_hushed = failure_hush(true);
        enum status status = vmm_create(device, VMM_BY_DESCRIPTOR | VMM_BY_FABRIC,
                                        &allocation->bytes, &allocation->handle);
        failure_hush(was_hushed);
        if (status == STATUS_OK)
            return STATUS_OK;
    }
    return vmm_create(device, VMM_BY_DESCRIPTOR, &allocation->bytes, &allocation->handle);
}

static void free_vmm(const struct allocation *allocation)
{
    if (allocation->address)
        vmm_unmap(allocation->address, allocation->bytes);
    driver.cuMemRelease(allocation->handle);
}

static enum status allocate_vmm(struct allocation *allocation)
{
    TRY(create(allocation));
    enum status status = vmm_map(allocation->handle, allocation->bytes, allocation->context.device,
                                 &allocation->address);
    if (status == STATUS_OK)
        status = grant_to_peers(allocation);
    if (status != STATUS_OK)
        free_vmm(allocation);
    return status;
}

static enum status allocate(struct allocation *allocation)
{
    int64_t wants_vmm;
    TRY(setting_read(SETTING_CUMEM_ENABLE, &wants_vmm));
    allocation->is_vmm = wants_vmm && vmm_is_supported(allocation->context.device);

    struct visit visit;
    TRY(context_enter_relaxed(&allocation->context, &visit));
    enum status status = allocation->is_vmm ? allocate_vmm(allocation)
                                            : CUDA(cuMemAlloc, (CUdeviceptr *)&allocation->address,
                                                   allocation->bytes);
    context_leave(&visit);
    return status;
}

enum status device_allocate(size_t bytes, void **address)
{
    struct allocation *allocation = calloc(1, sizeof *allocation);
    if (!allocation)
        return fail_out_of_memory();
    allocation->bytes = bytes;
    enum status status = context_open(CURRENT_DEVICE, &allocation->context);
    if (status == STATUS_OK)
        status = allocate(allocation);
    if (status != STATUS_OK) {
        context_close(&allocation->context);
        free(allocation);
        return status;
    }

    *address = allocation->address;
    pthread_mutex_lock(&allocations_lock);
    LIST_INSERT_HEAD(&allocations, allocation, link);
    pthread_mutex_unlock(&allocations_lock);
    return STATUS_OK;
}

static struct allocation *take_allocation(const void *address)
{
    struct allocation *allocation;
    pthread_mutex_lock(&allocations_lock);
    LIST_FOREACH (allocation, &allocations, link)
        if (allocation->address == address)
            break;
    if (allocation)
        LIST_REMOVE(allocation, link);
    pthread_mutex_unlock(&allocations_lock);
    return allocation;
}

enum status device_free(void *address)
{
    struct allocation *allocation = take_allocation(address);
    if (!allocation)
        return fail(STATUS_ARGUMENT,
                    "ncclMemFree: %p did not come from ncclMemAlloc, or was freed already.",
                    address);

    struct visit visit;
    enum status status = context_enter_relaxed(&allocation->context, &visit);
    if (status == STATUS_OK) {
        if (allocation->is_vmm)
            free_vmm(allocation);
        else
            status = CUDA(cuMemFree, (CUdeviceptr)address);
        context_leave(&visit);
    }
    context_close(&allocation->context);
    free(allocation);
    return status;
}
