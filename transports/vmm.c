/* Arenas in GPU memory, shared through the driver's virtual memory API. Ranks of one process go the
 * same way as any others. */
#include "transports/mapping.h"

#include "src/cuda/context.h"
#include "src/cuda/vmm.h"

#include <string.h>

/* The handle is held as long as the arena, since an exported fabric handle keeps nothing alive. */
static enum status create(struct mapping *mapping, CUmemAllocationHandleType type, size_t zeroed)
{
    CUdevice device = mapping->context->device;
    char **arena = &mapping->arenas[mapping->rank];
    vmm_handle handle;
    TRY(vmm_create(device, type, &mapping->bytes, &handle));
    enum status status = vmm_map(handle, mapping->bytes, device, arena);
    if (status != STATUS_OK) {
        driver.cuMemRelease(handle);
        return status;
    }
    mapping->held[mapping->rank] = handle;
    return driver_zero(*arena, zeroed);
}

static enum status map_and_release(struct mapping *mapping, uint32_t owner, vmm_handle handle)
{
    enum status status =
        vmm_map(handle, mapping->bytes, mapping->context->device, &mapping->arenas[owner]);
    driver.cuMemRelease(handle);
    return status;
}

static enum status create_with_descriptor(struct mapping *mapping, size_t zeroed,
                                          struct share *share)
{
    TRY(create(mapping, VMM_BY_DESCRIPTOR, zeroed));
    return vmm_export(mapping->held[mapping->rank], &share->descriptor);
}

static enum status attach_by_descriptor(struct mapping *mapping, uint32_t owner,
                                        struct share *share)
{
    vmm_handle handle;
    TRY(vmm_import(share->descriptor, &handle));
    return map_and_release(mapping, owner, handle);
}

static enum status create_in_fabric(struct mapping *mapping, size_t zeroed, struct share *share)
{
    CUmemFabricHandle exported;
    _Static_assert(sizeof exported <= sizeof share->bytes, "a fabric handle fits a share");
    TRY(create(mapping, VMM_BY_FABRIC, zeroed));
    TRY(vmm_export_fabric(mapping->held[mapping->rank], &exported));
    memcpy(share->bytes, &exported, sizeof exported);
    return STATUS_OK;
}

static enum status attach_in_fabric(struct mapping *mapping, uint32_t owner, struct share *share)
{
    CUmemFabricHandle exported;
    vmm_handle handle;
    memcpy(&exported, share->bytes, sizeof exported);
    if (vmm_import_fabric(&exported, &handle) != STATUS_OK)
        return fail(STATUS_CUDA, "%s Both hosts must be in one IMEX domain, with the same channel.",
                    failure_text());
    return map_and_release(mapping, owner, handle);
}

static void detach(struct mapping *mapping, uint32_t owner)
{
    vmm_unmap(mapping->arenas[owner], mapping->bytes);
    if (owner == mapping->rank)
        driver.cuMemRelease(mapping->held[owner]);
}

const struct mapping_ops mapping_vmm = {"GPU peer memory", .on_gpu = true, create_with_descriptor,
                                        attach_by_descriptor, detach};
const struct mapping_ops mapping_fabric = {"GPU fabric memory", .on_gpu = true, create_in_fabric,
                                           attach_in_fabric, detach};
