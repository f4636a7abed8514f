/* Questions about addresses. Programs ask them of any pointer, so a stranger is no offence. */
#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/machine/physical.h"

#include <string.h>

struct answer {
    uint64_t value;
    size_t size;
};

static struct answer narrow(int value)
{
    return (struct answer){(unsigned)value, sizeof(int)};
}

static struct answer wide(uint64_t value)
{
    return (struct answer){value, sizeof value};
}

static struct answer answer(const struct mapping *mapping, const struct allocation *memory,
                            CUpointer_attribute attribute, uint64_t address)
{
    const struct context *context = mapping->object.context;
    const struct reservation *reservation = reservation_at(address);
    bool on_host = memory->gpu == GPUSIM_HOST && !memory->multicast;
    int owner = memory->gpu == GPUSIM_HOST ? (context ? context->gpu : 0) : memory->gpu;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return wide(context ? (uint64_t)context->object.handle : 0);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return narrow(on_host && !mapping_is_managed(mapping) ? CU_MEMORYTYPE_HOST
                                                              : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return wide(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return wide(on_host ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return wide((uint64_t)mapping->object.handle);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return narrow(device_of(owner));
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return narrow(mapping->kind == MAPPING_DEVICE && !world()->model.no_legacy_ipc);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return wide(reservation ? reservation->base : mapping->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return wide(reservation ? reservation->size : mapping->size);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return wide(mapping->base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return wide(mapping->size);
    case CU_POINTER_ATTRIBUTE_MAPPED: return narrow(1);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return narrow((int)memory->handle_types);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return narrow(0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return narrow(mapping_is_managed(mapping));
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return narrow(mapping_allows_rdma(mapping));
    default: call_stop("pointer attribute %d is not simulated", attribute);
    }
}

/* An unknown address gets zeros, and no device. */
static void give_answer(void *data, CUpointer_attribute attribute, uint64_t address)
{
    const struct mapping *mapping = mapping_at(address);
    struct answer found = mapping
                              ? answer(mapping, physical(mapping->slot), attribute, address)
                              : answer(&(struct mapping){0}, &(struct allocation){0}, attribute, 0);
    if (!mapping)
        found.value = attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? CU_DEVICE_INVALID : 0;
    memcpy(data, &found.value, found.size);
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    REQUIRE(data);
    if (!mapping_at(address))
        return CUDA_ERROR_INVALID_VALUE;
    give_answer(data, attribute, address);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    ENTER();
    REQUIRE(attributes && data);
    for (unsigned i = 0; i < count; i++)
        give_answer(data[i], attributes[i], address);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    ENTER();
    TRY(context_require());
    const struct mapping *mapping = mapping_at(address);
    if (!mapping)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = mapping->base;
    if (size)
        *size = mapping->size;
    return CUDA_SUCCESS;
}
