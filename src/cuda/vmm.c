#include "src/cuda/vmm.h"

#include "src/base/portable.h"

#include <fcntl.h>

bool vmm_is_supported(CUdevice device)
{
    return driver_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
           driver_attribute(device,
                            CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
}

enum status vmm_create(CUdevice device, size_t *bytes, vmm_handle *handle)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = VMM_HANDLE_TYPE,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
        .allocFlags.gpuDirectRDMACapable =
            driver_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED),
    };
    size_t granularity;
    TRY(CUDA(cuMemGetAllocationGranularity, &granularity, &properties,
             CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    size_t rounded = round_up(*bytes, granularity);
    CUresult result = rounded < *bytes ? CUDA_ERROR_OUT_OF_MEMORY
                                       : driver.cuMemCreate(handle, rounded, &properties, 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return fail(STATUS_CUDA, "GPU %d is out of memory: %zu more bytes were needed.", device,
                    *bytes);
    *bytes = rounded;
    return driver_check(result, "cuMemCreate");
}

enum status vmm_export(vmm_handle handle, int *descriptor)
{
    TRY(CUDA(cuMemExportToShareableHandle, descriptor, handle, VMM_HANDLE_TYPE, 0));
    fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
    return STATUS_OK;
}

enum status vmm_import(int descriptor, vmm_handle *handle)
{
    return CUDA(cuMemImportFromShareableHandle, handle, (void *)(intptr_t)descriptor,
                VMM_HANDLE_TYPE);
}

enum status vmm_grant(char *address, size_t bytes, CUdevice device)
{
    CUmemAccessDesc access = {
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
        .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    return CUDA(cuMemSetAccess, (CUdeviceptr)address, bytes, &access, 1);
}

enum status vmm_map(vmm_handle handle, size_t bytes, CUdevice device, char **address)
{
    CUdeviceptr range;
    TRY(CUDA(cuMemAddressReserve, &range, bytes, 0, 0, 0));
    enum status status = CUDA(cuMemMap, range, bytes, 0, handle, 0);
    if (status != STATUS_OK) {
        driver.cuMemAddressFree(range, bytes);
        return status;
    }
    status = vmm_grant((char *)range, bytes, device);
    if (status == STATUS_OK)
        *address = (char *)range;
    else
        vmm_unmap((char *)range, bytes);
    return status;
}

void vmm_unmap(char *address, size_t bytes)
{
    driver.cuMemUnmap((CUdeviceptr)address, bytes);
    driver.cuMemAddressFree((CUdeviceptr)address, bytes);
}
