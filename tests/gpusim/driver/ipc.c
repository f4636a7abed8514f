/* Legacy IPC: sharing what cuMemAlloc made with other processes. */
#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

#include <string.h>
#include <unistd.h>

struct token {
    uint64_t serial;
    int slot;
    pid_t exporter;
    int host;
};

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER();
    REQUIRE(handle);
    TRY(context_require());
    if (world()->model.no_legacy_ipc)
        return CUDA_ERROR_NOT_SUPPORTED;
    const struct mapping *mapping = mapping_at(address);
    /* A library cannot know how its caller's memory was made, except by trying. */
    if (!mapping || mapping->kind != MAPPING_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    struct token token = {physical(mapping->slot)->serial, mapping->slot, getpid(), process_host()};
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &token, sizeof token);
    return CUDA_SUCCESS;
}

static struct mapping *find_open(const struct context *context, int slot)
{
    for (struct object *object = context->newest; object; object = object->next) {
        struct mapping *mapping = (struct mapping *)object;
        if (object->type == &mapping_type && mapping->kind == MAPPING_IPC && mapping->slot == slot)
            return mapping;
    }
    return NULL;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER();
    REQUIRE(address && (flags & ~CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) == 0);
    struct context *context;
    TRY(context_current(&context));
    TRY(capture_check_thread());
    if (world()->model.no_legacy_ipc)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct token token;
    memcpy(&token, &handle, sizeof token);
    if (token.exporter == getpid())
        return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own handle");
    /* The exporter may have died, which is not the importer's fault. */
    if (token.host != process_host() || !physical_hold_if_alive(token.slot, token.serial))
        return CUDA_ERROR_INVALID_HANDLE;

    const struct allocation *memory = physical(token.slot);
    if (!model_reaches(&world()->model, context->gpu, memory->gpu)) {
        physical_release(token.slot);
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    bool reachable =
        flags || memory->gpu == context->gpu || address_has_peer(context->gpu, memory->gpu);
    struct mapping *mapping = find_open(context, token.slot);
    if (mapping || !reachable)
        physical_release(token.slot);
    if (!reachable)
        return REFUSE(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "the memory is on another GPU");
    if (!mapping)
        mapping = mapping_create(MAPPING_IPC, context, token.slot, 0, memory->size);
    mapping->opens++;
    *address = mapping->base;
    return CUDA_SUCCESS;
}
ALIAS(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2);

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER();
    struct mapping *mapping;
    TRY(context_require());
    TRY(capture_check_thread());
    may_wait_for_gpu(context_current_gpu());
    TRY(mapping_find(address, MAPPING_IPC, &mapping));
    if (--mapping->opens == 0)
        object_destroy(mapping);
    return CUDA_SUCCESS;
}
