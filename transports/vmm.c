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

static enum status create(struct mapping *mapping, size_t zeroed, char **address, int *descriptor)
{
    if (!vmm_is_supported(mapping->device))
        return fail(STATUS_USAGE,
                    "GPU %d cannot share memory through CUDA's virtual memory API, and Tutti has "
                    "no other way yet.",
                    mapping->device);
    vmm_handle handle;
    TRY(vmm_create(mapping->device, &mapping->bytes, &handle));
    enum status status = vmm_map(handle, mapping->bytes, mapping->device, address);
    if (status == STATUS_OK)
        status = zero(*address, zeroed);
    if (status == STATUS_OK)
        status = vmm_export(handle, descriptor);
    driver.cuMemRelease(handle);
    return status;
}

static enum status attach(const struct mapping *mapping, int descriptor, char **address)
{
    vmm_handle handle;
    TRY(vmm_import(descriptor, &handle));
    enum status status = vmm_map(handle, mapping->bytes, mapping->device, address);
    driver.cuMemRelease(handle);
    return status;
}

static void detach(const struct mapping *mapping, char *address)
{
    vmm_unmap(address, mapping->bytes);
}

const struct mapping_ops mapping_vmm = {"GPU peer memory", create, attach, detach};
