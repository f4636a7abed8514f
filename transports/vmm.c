/* Arenas in GPU memory, shared through the driver's virtual memory API. Ranks of one process go the
 * same way as any others. */
#include "transports/mapping.h"

#include "src/cuda/vmm.h"

/* On a stream of its own, so as not to wait for the program's work. */
static enum status zero(char *address, size_t bytes)
{
    CUstream stream;
    TRY(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    enum status status = CUDA(cuMemsetD8Async, (CUdeviceptr)address, 0, bytes, stream);
    if (status == STATUS_OK)
        status = CUDA(cuStreamSynchronize, stream);
    driver.cuStreamDestroy(stream);
    return status;
}

/* On success the caller releases the handle. */
static enum status create(struct mapping *mapping, CUmemAllocationHandleType type, size_t zeroed,
                          char **address, vmm_handle *handle)
{
    TRY(vmm_create(mapping->device, type, &mapping->bytes, handle));
    enum status status = vmm_map(*handle, mapping->bytes, mapping->device, address);
    if (status == STATUS_OK)
        status = zero(*address, zeroed);
    if (status != STATUS_OK)
        driver.cuMemRelease(*handle);
    return status;
}

static enum status map_and_release(const struct mapping *mapping, vmm_handle handle, char **address)
{
    enum status status = vmm_map(handle, mapping->bytes, mapping->device, address);
    driver.cuMemRelease(handle);
    return status;
}

static enum status attach_descriptor(const struct mapping *mapping, int descriptor, char **address)
{
    vmm_handle handle;
    TRY(vmm_import(descriptor, &handle));
    return map_and_release(mapping, handle, address);
}

static enum status share_descriptors(struct mapping *mapping, size_t zeroed,
                                     struct courier *courier)
{
    if (!vmm_is_supported(mapping->device))
        return fail(STATUS_USAGE,
                    "GPU %d cannot share memory through CUDA's virtual memory API, and Tutti has "
                    "no other way yet.",
                    mapping->device);
    vmm_handle handle;
    int descriptor;
    TRY(create(mapping, VMM_BY_DESCRIPTOR, zeroed, &mapping->arenas[courier->bootstrap->rank],
               &handle));
    enum status status = vmm_export(handle, &descriptor);
    driver.cuMemRelease(handle);
    TRY(status);
    return mapping_trade(mapping, courier, descriptor, attach_descriptor);
}

static enum status attach_fabric(const struct mapping *mapping, CUmemFabricHandle *exported,
                                 char **address)
{
    vmm_handle handle;
    if (vmm_import_fabric(exported, &handle) != STATUS_OK)
        return fail(STATUS_CUDA, "%s Both hosts must be in one IMEX domain, with the same channel.",
                    failure_text());
    return map_and_release(mapping, handle, address);
}

static enum status trade_fabric(struct mapping *mapping, struct bootstrap *bootstrap,
                                vmm_handle own)
{
    CUmemFabricHandle mine, all[MAX_DOMAIN_RANKS];
    TRY(vmm_export_fabric(own, &mine));
    TRY(bootstrap_allgather(bootstrap, &mine, all, sizeof mine));
    for (uint32_t distance = 1; distance < bootstrap->ranks; distance++) {
        uint32_t owner = (bootstrap->rank + distance) % bootstrap->ranks;
        enum status status = attach_fabric(mapping, &all[owner], &mapping->arenas[owner]);
        if (status != STATUS_OK)
            return mapping_blame(mapping, status, bootstrap, owner);
    }
    /* No rank lets go of its arena before all have imported it. */
    return bootstrap_barrier(bootstrap);
}

static enum status share_fabric(struct mapping *mapping, size_t zeroed, struct courier *courier)
{
    vmm_handle handle;
    TRY(create(mapping, VMM_BY_FABRIC, zeroed, &mapping->arenas[courier->bootstrap->rank],
               &handle));
    enum status status = trade_fabric(mapping, courier->bootstrap, handle);
    driver.cuMemRelease(handle);
    return status;
}

static void detach(const struct mapping *mapping, char *address)
{
    vmm_unmap(address, mapping->bytes);
}

const struct mapping_ops mapping_vmm = {"GPU peer memory", share_descriptors, detach};
const struct mapping_ops mapping_fabric = {"GPU fabric memory", share_fabric, detach};
