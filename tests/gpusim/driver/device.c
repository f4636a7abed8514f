#include "tests/gpusim/driver/device.h"

#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/process.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int visible[GPUSIM_MAX_GPUS];
static int visible_count = -1;

CUdevice device_of(int gpu)
{
    for (int device = 0; device < visible_count; device++)
        if (visible[device] == gpu)
            return device;
    return CU_DEVICE_INVALID;
}

CUresult device_find(CUdevice device, int *gpu)
{
    if (device < 0 || device >= visible_count)
        return CUDA_ERROR_INVALID_DEVICE;
    *gpu = visible[device];
    return CUDA_SUCCESS;
}

/* Takes an index, or enough of a UUID to name one GPU. Returns -1 otherwise. */
static int named_gpu(const char *word, size_t length)
{
    int count = world()->model.gpus, first = process_host() * count;
    if (isdigit((unsigned char)*word)) {
        char *end;
        long index = strtol(word, &end, 10);
        return end == word + length && index < count ? first + (int)index : -1;
    }
    int match = -1, matches = 0;
    for (int gpu = first; gpu < first + count; gpu++) {
        char uuid[MODEL_UUID_TEXT];
        model_uuid_text(gpu, uuid);
        if (strncmp(uuid, word, length) == 0) {
            match = gpu;
            matches++;
        }
    }
    return matches == 1 ? match : -1;
}

/* The list ends at the first entry that names no GPU. */
static CUresult choose_visible(const char *list)
{
    visible_count = 0;
    for (int i = 0; !list && i < world()->model.gpus; i++)
        visible[visible_count++] = process_host() * world()->model.gpus + i;
    for (const char *word = list; word && *word; word += *word == ',') {
        size_t length = strcspn(word, ",");
        int gpu = named_gpu(word, length);
        if (gpu < 0)
            break;
        if (device_of(gpu) != CU_DEVICE_INVALID)
            return CUDA_ERROR_INVALID_DEVICE;
        visible[visible_count++] = gpu;
        word += length;
    }
    return visible_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuInit(unsigned flags)
{
    ENTER_BEFORE_INIT();
    REQUIRE(flags == 0);
    static CUresult outcome;
    if (visible_count >= 0)
        return outcome;
    outcome = choose_visible(getenv("CUDA_VISIBLE_DEVICES"));
    if (outcome == CUDA_SUCCESS) {
        call_mark_initialised();
        wait_init();
    }
    return outcome;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER_BEFORE_INIT();
    REQUIRE(version);
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    REQUIRE(count);
    *count = visible_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    REQUIRE(device);
    int gpu;
    TRY(device_find(ordinal, &gpu));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER();
    REQUIRE(name && size > 0);
    int gpu;
    TRY(device_find(device, &gpu));
    snprintf(name, size, "%s", world()->model.gpu_name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER();
    REQUIRE(uuid);
    int gpu;
    TRY(device_find(device, &gpu));
    model_uuid(gpu, (uint8_t *)uuid->bytes);
    return CUDA_SUCCESS;
}
ALIAS(cuDeviceGetUuid, cuDeviceGetUuid_v2);

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER();
    REQUIRE(bytes);
    int gpu;
    TRY(device_find(device, &gpu));
    *bytes = world()->model.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *bus_id, int size, CUdevice device)
{
    ENTER();
    REQUIRE(bus_id && size > 0);
    int gpu;
    TRY(device_find(device, &gpu));
    char text[MODEL_BUS_ID_TEXT];
    model_bus_id(&world()->model, gpu, text);
    snprintf(bus_id, size, "%s", text);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *bus_id)
{
    ENTER();
    REQUIRE(device && bus_id);
    CUdevice found = device_of(model_gpu_at(&world()->model, process_host(), bus_id));
    if (found == CU_DEVICE_INVALID)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = found;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER();
    REQUIRE(can);
    int gpu, peer_gpu;
    TRY(device_find(device, &gpu));
    TRY(device_find(peer, &peer_gpu));
    *can = gpu != peer_gpu && model_reaches(&world()->model, gpu, peer_gpu);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice source,
                                 CUdevice destination)
{
    ENTER();
    REQUIRE(value);
    int from, to;
    TRY(device_find(source, &from));
    TRY(device_find(destination, &to));
    if (from == to)
        return CUDA_ERROR_INVALID_DEVICE;
    REQUIRE(attribute >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK);
    if (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)
        *value = model_has_atomics(&world()->model, from, to);
    else
        *value = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED &&
                 model_reaches(&world()->model, from, to);
    return CUDA_SUCCESS;
}

int device_max_shared_bytes(void)
{
    return world()->model.shared_bytes_per_multiprocessor - RESERVED_SHARED_BYTES;
}

/* Returns -1 for an attribute that is not modelled. */
static int attribute_value(CUdevice_attribute attribute, int gpu)
{
    const struct model *model = &world()->model;
#define IS(name) case CU_DEVICE_ATTRIBUTE_##name
    /* clang-format off */
    switch (attribute) {
    IS(MAX_THREADS_PER_BLOCK): IS(MAX_BLOCK_DIM_X): IS(MAX_BLOCK_DIM_Y): return MAX_BLOCK_THREADS;
    IS(MAX_BLOCK_DIM_Z): return MAX_BLOCK_DEPTH;
    IS(MAX_GRID_DIM_X): IS(MAX_PITCH): return INT_MAX;
    IS(MAX_GRID_DIM_Y): IS(MAX_GRID_DIM_Z): return MAX_GRID_HEIGHT;
    IS(WARP_SIZE): return WARP_THREADS;
    IS(MAX_SHARED_MEMORY_PER_BLOCK): return DEFAULT_SHARED_BYTES;
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN): return device_max_shared_bytes();
    IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR): return model->shared_bytes_per_multiprocessor;
    IS(RESERVED_SHARED_MEMORY_PER_BLOCK): return RESERVED_SHARED_BYTES;
    IS(MAX_REGISTERS_PER_BLOCK): IS(MAX_REGISTERS_PER_MULTIPROCESSOR):
        return MULTIPROCESSOR_REGISTERS;
    IS(MAX_THREADS_PER_MULTIPROCESSOR): return MULTIPROCESSOR_THREADS;
    IS(MAX_BLOCKS_PER_MULTIPROCESSOR): return MULTIPROCESSOR_BLOCKS;
    IS(MULTIPROCESSOR_COUNT): return model->multiprocessors;
    IS(COMPUTE_CAPABILITY_MAJOR): return model->capability / 10;
    IS(COMPUTE_CAPABILITY_MINOR): return model->capability % 10;
    IS(TOTAL_CONSTANT_MEMORY): return 64 << 10;
    IS(L2_CACHE_SIZE): return 50 << 20;
    IS(CLOCK_RATE): return 1980000;
    IS(MEMORY_CLOCK_RATE): return 2619000;
    IS(GLOBAL_MEMORY_BUS_WIDTH): return 5120;
    IS(ASYNC_ENGINE_COUNT): return 3;
    IS(PCI_BUS_ID): return model_pci_bus(model, gpu);
    IS(MULTICAST_SUPPORTED): return model->multicast_groups > 0;
    IS(HANDLE_TYPE_FABRIC_SUPPORTED): return model->cliques > 0 && !model->no_vmm_export;
    IS(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED): return !model->no_vmm_export;
    IS(GPU_DIRECT_RDMA_SUPPORTED): IS(GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED):
        return model->gpudirect;
    IS(GPU_DIRECT_RDMA_WRITES_ORDERING): return model->write_ordering;
    IS(DMA_BUF_SUPPORTED): return model->dmabuf;
    IS(HOST_NATIVE_ATOMIC_SUPPORTED): return model->c2c;
    IS(CLUSTER_LAUNCH): return model->capability >= 90;
    IS(MEM_SYNC_DOMAIN_COUNT): return model->capability >= 90 ? 4 : 1;

    IS(UNIFIED_ADDRESSING): IS(CAN_MAP_HOST_MEMORY): IS(HOST_REGISTER_SUPPORTED):
    IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM): IS(CONCURRENT_KERNELS): IS(GPU_OVERLAP):
    IS(COOPERATIVE_LAUNCH): IS(STREAM_PRIORITIES_SUPPORTED): IS(MEMORY_POOLS_SUPPORTED):
    IS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED):
    IS(CAN_USE_64_BIT_STREAM_MEM_OPS): IS(CAN_USE_STREAM_WAIT_VALUE_NOR): IS(ECC_ENABLED):
    IS(COMPUTE_PREEMPTION_SUPPORTED): IS(GLOBAL_L1_CACHE_SUPPORTED): IS(LOCAL_L1_CACHE_SUPPORTED):
        return 1;

    IS(PCI_DOMAIN_ID): IS(PCI_DEVICE_ID): IS(HOST_NUMA_ID): IS(COMPUTE_MODE): IS(INTEGRATED):
    IS(KERNEL_EXEC_TIMEOUT): IS(TCC_DRIVER): IS(MULTI_GPU_BOARD): IS(MPS_ENABLED):
    IS(MANAGED_MEMORY): IS(CONCURRENT_MANAGED_ACCESS): IS(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST):
    IS(PAGEABLE_MEMORY_ACCESS): IS(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES):
    IS(CAN_FLUSH_REMOTE_WRITES): IS(IPC_EVENT_SUPPORTED): IS(GENERIC_COMPRESSION_SUPPORTED):
    IS(MEMPOOL_SUPPORTED_HANDLE_TYPES): IS(READ_ONLY_HOST_REGISTER_SUPPORTED):
    IS(HOST_NUMA_MULTINODE_IPC_SUPPORTED): IS(GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS):
        return 0;
    default: return -1;
    }
    /* clang-format on */
#undef IS
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    REQUIRE(value);
    int gpu;
    TRY(device_find(device, &gpu));
    int found = attribute_value(attribute, gpu);
    if (found < 0)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "attribute %d is not simulated", attribute);
    *value = found;
    return CUDA_SUCCESS;
}
