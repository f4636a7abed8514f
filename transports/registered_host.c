/* Arenas in shared host memory, for GPUs that cannot reach each other. Kernels need only loads,
 * stores and fences of an arena, and no atomics, so their protocols hold there too. */
#include "transports/mapping.h"

#include "src/cuda/driver.h"

static enum status register_pages(char *address, size_t bytes)
{
    CUdeviceptr for_kernels;
    TRY(CUDA(cuMemHostRegister, address, bytes, CU_MEMHOSTREGISTER_DEVICEMAP));
    enum status status = CUDA(cuMemHostGetDevicePointer, &for_kernels, address, 0);
    if (status == STATUS_OK && for_kernels != (CUdeviceptr)address)
        status = fail(STATUS_CUDA, "The GPU cannot use the host's addresses for host memory.");
    if (status != STATUS_OK)
        driver.cuMemHostUnregister(address);
    return status;
}

/* `mapped` is the outcome of mapping the arena for the host. */
static enum status show_to_gpu(struct mapping *mapping, uint32_t owner, enum status mapped)
{
    TRY(mapped);
    enum status status = register_pages(mapping->arenas[owner], mapping->bytes);
    if (status != STATUS_OK) {
        mapping_shared_host.detach(mapping, owner);
        mapping->arenas[owner] = NULL;
    }
    return status;
}

static enum status create(struct mapping *mapping, size_t zeroed, struct share *share)
{
    return show_to_gpu(mapping, mapping->rank, mapping_shared_host.create(mapping, zeroed, share));
}

static enum status attach(struct mapping *mapping, uint32_t owner, struct share *share)
{
    return show_to_gpu(mapping, owner, mapping_shared_host.attach(mapping, owner, share));
}

static void detach(struct mapping *mapping, uint32_t owner)
{
    driver.cuMemHostUnregister(mapping->arenas[owner]);
    mapping_shared_host.detach(mapping, owner);
}

const struct mapping_ops mapping_registered_host = {"shared host memory", .create = create, attach,
                                                    detach};
