#include "src/comm/gpu_memory.h"

#include "src/cuda/vmm.h"

#include <string.h>
#include <unistd.h>

enum status gpu_reserve_pinned(size_t bytes, struct reservation *made)
{
    void *base;
    TRY(CUDA(cuMemHostAlloc, &base, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    *made = (struct reservation){.region = {memset(base, 0, bytes), bytes, .dmabuf = -1}};
    return CUDA(cuMemHostGetDevicePointer, (CUdeviceptr *)&made->for_kernels, base, 0);
}

enum status gpu_reserve_for_nic(CUdevice device, size_t bytes, bool with_dmabuf,
                                struct reservation *made)
{
    vmm_handle handle;
    char *base;
    TRY(vmm_create(device, VMM_BY_DESCRIPTOR, &bytes, &handle));
    enum status status = vmm_map(handle, bytes, device, &base);
    driver.cuMemRelease(handle);
    if (status == STATUS_OK)
        *made = (struct reservation){{base, bytes, true,
                                      with_dmabuf ? vmm_dmabuf(base, bytes, device) : -1,
                                      driver_needs_flush(device)},
                                     base};
    return status;
}

void gpu_release(const struct reservation *reservation)
{
    const struct region *region = &reservation->region;
    if (region->on_gpu && region->dmabuf >= 0)
        close(region->dmabuf);
    if (region->on_gpu)
        vmm_unmap(region->base, region->bytes);
    else if (region->base)
        driver.cuMemFreeHost(region->base);
}
