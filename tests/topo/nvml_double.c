#include "tests/topo/nvml_double.h"

#include <stdio.h>
#include <string.h>

static const struct nvml_device *devices;
static unsigned device_count, confidential;

void nvml_double_list(const struct nvml_device *gpus, unsigned count)
{
    devices = gpus;
    device_count = count;
}

void nvml_double_set_confidential(unsigned feature)
{
    confidential = feature;
}

enum nvml_status nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

enum nvml_status nvmlSystemGetConfComputeState(struct nvml_confidential_state *state)
{
    *state = (struct nvml_confidential_state){.environment = 2, .feature = confidential};
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = device_count;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    if (index >= device_count || !devices[index].bus_id)
        return NVML_INVALID_ARGUMENT;
    *device = &devices[index];
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device)
{
    for (*device = devices; *device < devices + device_count; ++*device)
        if (strcmp((*device)->uuid, uuid) == 0)
            return NVML_SUCCESS;
    return NVML_NOT_FOUND;
}

enum nvml_status nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci *pci)
{
    snprintf(pci->bus_id, sizeof pci->bus_id, "%s", device->bus_id);
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, int *active)
{
    *active = (int)(device->active_links >> link & 1);
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetGpuFabricInfoV(nvml_device device, struct nvml_fabric *fabric)
{
    if (fabric->version != NVML_VERSION(*fabric, 2))
        return NVML_VERSION_MISMATCH;
    *fabric = device->fabric;
    return NVML_SUCCESS;
}
