/* Exporting and importing handles: descriptors within a host, fabric handles within a clique. */
#include "tests/gpusim/driver/vmm.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

#include <string.h>

#define FABRIC_NAME "gpusim fabric"

/* Unlike a descriptor, it does not keep the memory alive. */
struct fabric_handle {
    char name[sizeof FABRIC_NAME];
    int host;
    int slot;
    uint64_t serial;
};
_Static_assert(sizeof(struct fabric_handle) <= sizeof(CUmemFabricHandle), "it must fit");

static CUresult export_descriptor(int slot, int *descriptor)
{
    if (physical(slot)->host != process_host())
        call_stop("a descriptor for the memory of another host is not simulated");
    int fd = physical_export(slot);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    *descriptor = fd;
    return CUDA_SUCCESS;
}

static CUresult export_fabric(int slot, void *shareable)
{
    struct fabric_handle handle = {FABRIC_NAME, physical(slot)->host, slot, physical(slot)->serial};
    memset(shareable, 0, sizeof(CUmemFabricHandle));
    memcpy(shareable, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

static bool is_simulated(CUmemAllocationHandleType type)
{
    return type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
           (type == CU_MEM_HANDLE_TYPE_FABRIC && world()->model.cliques);
}

CUresult cuMemExportToShareableHandle(void *shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER();
    REQUIRE(shareable && flags == 0);
    int slot;
    TRY(vmm_find(handle, &slot));
    if (world()->model.no_vmm_export)
        return CUDA_ERROR_NOT_SUPPORTED;
    /* A library cannot know how its caller's memory was made, except by trying. */
    if (!is_simulated(type) || !(physical(slot)->handle_types & type))
        return CUDA_ERROR_INVALID_VALUE;
    return type == CU_MEM_HANDLE_TYPE_FABRIC ? export_fabric(slot, shareable)
                                             : export_descriptor(slot, shareable);
}

static CUresult import_descriptor(int fd, int *slot)
{
    *slot = physical_import(fd);
    if (*slot < 0)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "descriptor %d is no exported memory handle", fd);
    int host = physical(*slot)->host;
    if (host == process_host())
        return CUDA_SUCCESS;
    physical_release(*slot);
    return REFUSE(CUDA_ERROR_INVALID_VALUE, "descriptor %d cannot have come from host %d", fd,
                  host);
}

static CUresult import_fabric(const void *shareable, int *slot)
{
    const struct model *model = &world()->model;
    struct fabric_handle handle;
    REQUIRE(shareable);
    memcpy(&handle, shareable, sizeof handle);
    if (memcmp(handle.name, FABRIC_NAME, sizeof handle.name) != 0)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "the bytes are no exported fabric handle");
    if (!model->imex)
        return CUDA_ERROR_NOT_PERMITTED;
    if (model_domain_of(model, handle.host) != model_domain_of(model, process_host()))
        return CUDA_ERROR_NOT_SUPPORTED;
    *slot = handle.slot;
    /* The exporter may have died, which is not the importer's fault. */
    return physical_hold_if_alive(*slot, handle.serial) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shareable,
                                        CUmemAllocationHandleType type)
{
    ENTER();
    REQUIRE(handle);
    if (!is_simulated(type) || world()->model.no_vmm_export)
        return CUDA_ERROR_NOT_SUPPORTED;
    int slot;
    TRY(type == CU_MEM_HANDLE_TYPE_FABRIC ? import_fabric(shareable, &slot)
                                          : import_descriptor((int)(intptr_t)shareable, &slot));
    *handle = vmm_adopt(slot);
    return CUDA_SUCCESS;
}
