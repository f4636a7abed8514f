#include "tests/gpusim/machine/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HGX_H100                                                                                  \
    .gpu_name = "NVIDIA H100 80GB HBM3 (simulated)", .pci_id = 0x233010de, .hosts = 1, .gpus = 8, \
    .capability = 90, .multiprocessors = 132, .shared_bytes_per_multiprocessor = 228 << 10,       \
    .memory_bytes = UINT64_C(80) << 30, .nvlinks = 18, .write_ordering = ORDERING_OWNER
#define HGX_B200                                                                             \
    .gpu_name = "NVIDIA B200 (simulated)", .pci_id = 0x290110de, .hosts = 1, .gpus = 8,      \
    .capability = 100, .multiprocessors = 148, .shared_bytes_per_multiprocessor = 228 << 10, \
    .memory_bytes = UINT64_C(180) << 30, .nvlinks = 18, .write_ordering = ORDERING_OWNER
#define PCIE_A100                                                                                 \
    .gpu_name = "NVIDIA A100 80GB PCIe (simulated)", .pci_id = 0x20b510de, .hosts = 1, .gpus = 8, \
    .capability = 80, .multiprocessors = 108, .shared_bytes_per_multiprocessor = 164 << 10,       \
    .memory_bytes = UINT64_C(80) << 30, .write_ordering = ORDERING_NONE

const struct model models[] = {
    {
        .name = "hgx-h100",
        .summary = "8 H100 GPUs on NVSwitches, with multicast",
        HGX_H100,
        .multicast_groups = 128,
        .gpudirect = true,
        .dmabuf = true,
    },
    {
        .name = "hgx-h100-ppcie",
        .summary = "hgx-h100 under Confidential Computing, with protected PCIe",
        HGX_H100,
        .confidential = CC_PROTECTED_PCIE,
        .no_legacy_ipc = true,
    },
    {
        .name = "hgx-b200",
        .summary = "8 B200 GPUs on NVSwitches, with multicast",
        HGX_B200,
        .multicast_groups = 128,
        .gpudirect = true,
        .dmabuf = true,
    },
    {
        .name = "hgx-b200-cc",
        .summary = "hgx-b200 under Confidential Computing, with encrypted NVLink",
        HGX_B200,
        .confidential = CC_ENCRYPTED_NVLINK,
    },
    {
        .name = "nvl72",
        .summary = "18 hosts of 4 Blackwell GPUs in one NVLink clique, with multicast",
        .gpu_name = "NVIDIA GB200 (simulated)",
        .pci_id = 0x294110de,
        .hosts = 18,
        .gpus = 4,
        .capability = 100,
        .multiprocessors = 152,
        .shared_bytes_per_multiprocessor = 228 << 10,
        .memory_bytes = UINT64_C(184) << 30,
        .nvlinks = 18,
        .multicast_groups = 128,
        .cliques = 1,
        .imex = true,
        .gpudirect = true,
        .dmabuf = true,
        .c2c = true,
        /* What cuda.h promises where there are two paths, although they are not ordered. */
        .write_ordering = ORDERING_ALL,
    },
    {
        .name = "pcie",
        .summary = "8 A100 GPUs that reach each other over PCIe",
        PCIE_A100,
        .gpudirect = true,
        .dmabuf = true,
    },
    {
        .name = "pcie-no-p2p",
        .summary = "8 A100 GPUs that reach only host memory",
        PCIE_A100,
        .no_peer_access = true,
    },
};
const size_t model_count = sizeof models / sizeof *models;

const struct model *model_named(const char *name)
{
    for (size_t i = 0; i < model_count; i++)
        if (strcmp(models[i].name, name) == 0)
            return &models[i];
    return NULL;
}

int model_host_of(const struct model *model, int gpu)
{
    return gpu / model->gpus;
}

int model_domain_of(const struct model *model, int host)
{
    return model->cliques ? host * model->cliques / model->hosts : host;
}

int model_domain_gpus(const struct model *model, int host)
{
    int gpus = 0;
    for (int other = 0; other < model->hosts; other++)
        gpus += model_domain_of(model, other) == model_domain_of(model, host) ? model->gpus : 0;
    return gpus;
}

bool model_reaches(const struct model *model, int gpu, int owner)
{
    return owner == gpu || owner == GPUSIM_HOST || !model->no_peer_access;
}

bool model_has_atomics(const struct model *model, int gpu, int owner)
{
    return owner == GPUSIM_HOST ? model->c2c : owner == gpu || model->nvlinks > 0;
}

void model_uuid(int gpu, uint8_t uuid[MODEL_UUID_BYTES])
{
    /* The first byte differs, so that a short prefix names one GPU. */
    uuid[0] = (uint8_t)(0x10 + gpu);
    memcpy(uuid + 1, "simulated gpu ", MODEL_UUID_BYTES - 2);
    uuid[MODEL_UUID_BYTES - 1] = (uint8_t)gpu;
}

void model_uuid_text(int gpu, char text[MODEL_UUID_TEXT])
{
    uint8_t uuid[MODEL_UUID_BYTES];
    model_uuid(gpu, uuid);
    text += sprintf(text, "GPU");
    for (int i = 0; i < MODEL_UUID_BYTES; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
}

int model_pci_bus(const struct model *model, int gpu)
{
    return 0x10 + 2 * (gpu % model->gpus);
}

void model_bus_id(const struct model *model, int gpu, char text[MODEL_BUS_ID_TEXT])
{
    snprintf(text, MODEL_BUS_ID_TEXT, "0000:%02X:00.0", (uint8_t)model_pci_bus(model, gpu));
}

int model_gpu_at(const struct model *model, int host, const char *bus_id)
{
    char *rest;
    unsigned long bus = strtoul(bus_id, &rest, 16);
    if (strchr(bus_id, ':') != strrchr(bus_id, ':')) {
        if (bus != 0 || *rest != ':')
            return -1;
        bus = strtoul(rest + 1, &rest, 16);
    }
    if (strcmp(rest, ":00") != 0 && strcmp(rest, ":00.0") != 0)
        return -1;
    for (int gpu = 0; gpu < model->gpus; gpu++)
        if (bus == (unsigned long)model_pci_bus(model, gpu))
            return host * model->gpus + gpu;
    return -1;
}
