#include "src/cuda/vmm.h"

#include "src/base/log.h"
#include "src/base/portable.h"

#include <fcntl.h>
#include <unistd.h>

bool vmm_is_supported(CUdevice device)
{
    return driver_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
           driver_attribute(device,
                            CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
}

static CUmemAllocationProp properties_of(CUdevice device, CUmemAllocationHandleType type)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = type,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
        .allocFlags.gpuDirectRDMACapable =
            driver_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED),
    };
}

/* Unlike the functions below, it records no failure. */
static CUresult try_fabric(CUdevice device)
{
    CUmemAllocationProp properties = properties_of(device, VMM_BY_FABRIC);
    CUmemFabricHandle exported;
    vmm_handle handle, imported;
    size_t bytes;
    CUresult result =
        driver.cuMemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemCreate(&handle, bytes, &properties, 0);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver.cuMemExportToShareableHandle(&exported, handle, VMM_BY_FABRIC, 0);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemImportFromShareableHandle(&imported, &exported, VMM_BY_FABRIC);
    if (result == CUDA_SUCCESS)
        driver.cuMemRelease(imported);
    driver.cuMemRelease(handle);
    return result;
}

bool fabric_is_usable(CUdevice device)
{
    if (!driver_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED))
        return false;
    CUresult result = try_fabric(device);
    if (result != CUDA_SUCCESS)
        log_line(LOG_INFO,
                 "GPU %d cannot share memory with other hosts over NVLink (CUDA error %d). That "
                 "needs nvidia-imex, and a channel in /dev/nvidia-caps-imex-channels.",
                 device, result);
    return result == CUDA_SUCCESS;
}

enum status vmm_granule(CUdevice device, size_t *bytes)
{
    CUmemAllocationProp properties = properties_of(device, VMM_BY_DESCRIPTOR);
    return CUDA(cuMemGetAllocationGranularity, bytes, &properties,
                CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

enum status vmm_create(CUdevice device, CUmemAllocationHandleType type, size_t *bytes,
                       vmm_handle *handle)
{
    CUmemAllocationProp properties = properties_of(device, type);
    size_t granularity;
    TRY(CUDA(cuMemGetAllocationGranularity, &granularity, &properties,
             CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    size_t rounded = round_up(*bytes, granularity);
    CUresult result = rounded < *bytes ? CUDA_ERROR_OUT_OF_MEMORY
                                       : driver.cuMemCreate(handle, rounded, &properties, 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return driver_fail_out_of_memory(device, *bytes);
    *bytes = rounded;
    return driver_check(result, "cuMemCreate");
}

enum status vmm_export(vmm_handle handle, int *descriptor)
{
    TRY(CUDA(cuMemExportToShareableHandle, descriptor, handle, VMM_BY_DESCRIPTOR, 0));
    fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
    return STATUS_OK;
}

enum status vmm_import(int descriptor, vmm_handle *handle)
{
    return CUDA(cuMemImportFromShareableHandle, handle, (void *)(intptr_t)descriptor,
                VMM_BY_DESCRIPTOR);
}

enum status vmm_export_fabric(vmm_handle handle, CUmemFabricHandle *exported)
{
    return CUDA(cuMemExportToShareableHandle, exported, handle, VMM_BY_FABRIC, 0);
}

enum status vmm_import_fabric(CUmemFabricHandle *exported, vmm_handle *handle)
{
    return CUDA(cuMemImportFromShareableHandle, handle, exported, VMM_BY_FABRIC);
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

int vmm_dmabuf(char *address, size_t bytes, CUdevice device)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int descriptor;
    if (!driver_attribute(device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) ||
        (uintptr_t)address % page != 0 ||
        driver.cuMemGetHandleForAddressRange(
            &descriptor, (CUdeviceptr)address, round_up(bytes, page),
            CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0) != CUDA_SUCCESS)
        return -1;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return descriptor;
}
