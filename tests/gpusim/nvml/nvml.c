/* libnvidia-ml.so.1. Like the real one, it shows every GPU of the host, whatever
 * CUDA_VISIBLE_DEVICES says. */
#include "tests/gpusim/nvml/nvml.h"

#include "tests/gpusim/machine/host.h"
#include "tests/gpusim/machine/world.h"

#include <stdio.h>
#include <string.h>

enum {
    FIELD_LINK_COUNT = 91,
    FIELD_SWITCH_LINK_COUNT = 147,
    FIELD_LINK_STATE = 165,
    VALUE_UNSIGNED = 1,
    CAPABILITY_SLI_BRIDGE = 4,
    REMOTE_SWITCH = 2,
    FABRIC_IN_PROGRESS = 2,
    FABRIC_COMPLETED = 3,
    ENVIRONMENT_PRODUCTION = 2,
    P2P_NVLINK = 2,
    P2P_ATOMICS = 3,
    P2P_CHIPSET_NOT_SUPPORTED = 1,
    P2P_NOT_SUPPORTED = 5,
};

static const struct nvml_device {
    char unused;
} devices[GPUSIM_MAX_GPUS];
static atomic_int users;

#define CHECK(valid)                      \
    do {                                  \
        if (users == 0)                   \
            return NVML_UNINITIALIZED;    \
        if (!(valid))                     \
            return NVML_INVALID_ARGUMENT; \
    } while (0)
#define CHECK_LINK(device, link, valid)      \
    do {                                     \
        CHECK(is_device(device) && (valid)); \
        if (world()->model.nvlinks == 0)     \
            return NVML_NOT_SUPPORTED;       \
        CHECK(is_link(device, link));        \
    } while (0)
#define ALIAS(name, target) __typeof__(target)(name) __attribute__((alias(#target)))

static int first_gpu(void)
{
    return host_checked() * world()->model.gpus;
}

static bool is_device(nvml_device device)
{
    return (uintptr_t)device - (uintptr_t)&devices[first_gpu()] <
           world()->model.gpus * sizeof *devices;
}

static bool is_link(nvml_device device, unsigned link)
{
    return is_device(device) && link < (unsigned)world()->model.nvlinks;
}

static int gpu_of(nvml_device device)
{
    return (int)(device - devices);
}

static enum nvml_status give_text(const char *text, char *buffer, unsigned size)
{
    if (strlen(text) >= size)
        return NVML_INSUFFICIENT_SIZE;
    snprintf(buffer, size, "%s", text);
    return NVML_SUCCESS;
}

enum nvml_status nvmlInit_v2(void)
{
    host_checked();
    users++;
    return NVML_SUCCESS;
}
ALIAS(nvmlInit, nvmlInit_v2);

enum nvml_status nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

enum nvml_status nvmlShutdown(void)
{
    CHECK(true);
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(enum nvml_status status)
{
    switch (status) {
    case NVML_SUCCESS: return "Success";
    case NVML_UNINITIALIZED: return "Uninitialized";
    case NVML_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_NOT_SUPPORTED: return "Not Supported";
    case NVML_NOT_FOUND: return "Not Found";
    case NVML_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_VERSION_MISMATCH: return "Argument Version Mismatch";
    }
    return "Unknown Error";
}

/* Protected PCIe reports the feature as off, so this older question cannot reveal it. */
enum nvml_status nvmlSystemGetConfComputeState(struct nvml_confidential_state *state)
{
    CHECK(state);
    enum confidential mode = world()->model.confidential;
    *state = (struct nvml_confidential_state){.environment = mode ? ENVIRONMENT_PRODUCTION : 0,
                                              .feature = mode == CC_ENCRYPTED_NVLINK};
    return NVML_SUCCESS;
}

enum nvml_status nvmlSystemGetConfComputeGpusReadyState(unsigned *ready)
{
    CHECK(ready);
    *ready = world()->model.confidential != CC_OFF;
    return NVML_SUCCESS;
}

enum nvml_status nvmlSystemGetConfComputeSettings(struct nvml_confidential *settings)
{
    CHECK(settings);
    if (settings->version != NVML_VERSION(*settings, 1))
        return NVML_VERSION_MISMATCH;
    const struct model *model = &world()->model;
    struct nvml_confidential_state state = {0};
    nvmlSystemGetConfComputeState(&state);
    bool alone = model->confidential == CC_ENCRYPTED_NVLINK && model->gpus == 1;
    *settings = (struct nvml_confidential){settings->version, state.environment, state.feature,
                                           state.devtools, alone ? 0 : model->confidential};
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetCount_v2(unsigned *count)
{
    CHECK(count);
    *count = world()->model.gpus;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    CHECK(device && index < (unsigned)world()->model.gpus);
    *device = &devices[first_gpu() + index];
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvml_device *device)
{
    CHECK(bus_id && device);
    int gpu = model_gpu_at(&world()->model, host_checked(), bus_id);
    return gpu < 0 ? NVML_NOT_FOUND : nvmlDeviceGetHandleByIndex_v2(gpu - first_gpu(), device);
}
ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);

enum nvml_status nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device)
{
    CHECK(uuid && device);
    for (int index = 0; index < world()->model.gpus; index++) {
        char text[MODEL_UUID_TEXT];
        model_uuid_text(first_gpu() + index, text);
        if (strcmp(text, uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    }
    return NVML_NOT_FOUND;
}

enum nvml_status nvmlDeviceGetIndex(nvml_device device, unsigned *index)
{
    CHECK(is_device(device) && index);
    *index = gpu_of(device) - first_gpu();
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetName(nvml_device device, char *name, unsigned size)
{
    CHECK(is_device(device) && name);
    return give_text(world()->model.gpu_name, name, size);
}

enum nvml_status nvmlDeviceGetUUID(nvml_device device, char *uuid, unsigned size)
{
    CHECK(is_device(device) && uuid);
    char text[MODEL_UUID_TEXT];
    model_uuid_text(gpu_of(device), text);
    return give_text(text, uuid, size);
}

enum nvml_status nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci *pci)
{
    CHECK(is_device(device) && pci);
    const struct model *model = &world()->model;
    *pci =
        (struct nvml_pci){.bus = model_pci_bus(model, gpu_of(device)), .device_id = model->pci_id};
    model_bus_id(model, gpu_of(device), pci->short_bus_id);
    snprintf(pci->bus_id, sizeof pci->bus_id, "0000%s", pci->short_bus_id);
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetCurrPcieLinkGeneration(nvml_device device, unsigned *generation)
{
    CHECK(is_device(device) && generation);
    *generation = world()->model.capability >= 90 ? 5 : 4;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetCurrPcieLinkWidth(nvml_device device, unsigned *lanes)
{
    CHECK(is_device(device) && lanes);
    *lanes = 16;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor)
{
    CHECK(is_device(device) && major && minor);
    *major = world()->model.capability / 10;
    *minor = world()->model.capability % 10;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetP2PStatus(nvml_device a, nvml_device b, int capability, int *status)
{
    CHECK(is_device(a) && is_device(b) && capability >= 0 && status);
    const struct model *model = &world()->model;
    if ((capability == P2P_NVLINK || capability == P2P_ATOMICS) && model->nvlinks == 0)
        *status = P2P_NOT_SUPPORTED;
    else
        *status = model_reaches(model, gpu_of(a), gpu_of(b)) ? 0 : P2P_CHIPSET_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, int *active)
{
    CHECK_LINK(device, link, active);
    *active = 1;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetNvLinkCapability(nvml_device device, unsigned link, int capability,
                                               unsigned *present)
{
    CHECK_LINK(device, link, present);
    *present = capability != CAPABILITY_SLI_BRIDGE;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetNvLinkRemoteDeviceType(nvml_device device, unsigned link, int *type)
{
    CHECK_LINK(device, link, type);
    *type = REMOTE_SWITCH;
    return NVML_SUCCESS;
}

/* The switches are not on this host's PCI bus, which NVML shows as an id of all ones. */
enum nvml_status nvmlDeviceGetNvLinkRemotePciInfo(nvml_device device, unsigned link,
                                                  struct nvml_pci *pci)
{
    CHECK_LINK(device, link, pci);
    static const struct nvml_pci hidden = {"FFFFFFF:FFFF:FF", ~0U, ~0U, ~0U, 0, 0, ""};
    memcpy(pci, &hidden, offsetof(struct nvml_pci, bus_id));
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_device device, unsigned link,
                                                     struct nvml_pci *pci)
{
    enum nvml_status status = nvmlDeviceGetNvLinkRemotePciInfo(device, link, pci);
    return status ? status : give_text(pci->short_bus_id, pci->bus_id, sizeof pci->bus_id);
}

enum nvml_status nvmlDeviceGetFieldValues(nvml_device device, int count, struct nvml_field *fields)
{
    CHECK(is_device(device) && fields);
    for (struct nvml_field *field = fields; field < fields + count; field++) {
        field->type = VALUE_UNSIGNED;
        field->status = NVML_SUCCESS;
        if (field->id == FIELD_LINK_COUNT || field->id == FIELD_SWITCH_LINK_COUNT)
            field->value = world()->model.nvlinks;
        else if (field->id == FIELD_LINK_STATE && is_link(device, field->scope))
            field->value = 1;
        else
            field->status = NVML_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
}

/* A single box has finished joining its fabric, and belongs to no cluster. */
enum nvml_status nvmlDeviceGetGpuFabricInfoV(nvml_device device, struct nvml_fabric *fabric)
{
    CHECK(is_device(device) && fabric);
    if (fabric->version != NVML_VERSION(*fabric, 2))
        return NVML_VERSION_MISMATCH;
    const struct model *model = &world()->model;
    *fabric = (struct nvml_fabric){.version = fabric->version,
                                   .state = model->nvlinks ? FABRIC_COMPLETED : 0};
    if (model->nvlinks && model->joining[gpu_of(device)]) {
        fabric->state = FABRIC_IN_PROGRESS;
    } else if (model->cliques) {
        memcpy(fabric->cluster_uuid, "simulated fabric", sizeof fabric->cluster_uuid);
        fabric->clique = 1 + model_domain_of(model, model_host_of(model, gpu_of(device)));
    }
    return NVML_SUCCESS;
}
