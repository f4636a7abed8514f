#include "src/topo/nvml.h"

#include "src/base/span.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Not every toolkit has nvml.h, so here is the little that is needed of it. Calls give 0 if OK. */
enum { FABRIC_ABSENT = 0, FABRIC_COMPLETED = 3, MAX_NVLINKS = 18 };

struct pci_info {
    char short_bus_id[16];
    unsigned domain, bus, slot, device_id, subsystem_id;
    char bus_id[32];
};

struct fabric_info {
    unsigned version;
    uint8_t cluster[16];
    int status;
    unsigned clique;
    uint8_t state;
    unsigned health;
};
enum { FABRIC_INFO_V2 = sizeof(struct fabric_info) | 2 << 24 };

struct confidential_state {
    unsigned environment, feature, developer_tools;
};

struct confidential_settings {
    unsigned version;
    struct confidential_state state;
    unsigned multi_gpu;
};
enum { CONFIDENTIAL_SETTINGS_V1 = sizeof(struct confidential_settings) | 1 << 24 };

/* Each is NULL where the driver lacks it. */
static int (*count_devices)(unsigned *count);
static int (*handle_by_index)(unsigned index, void **device);
static int (*handle_by_uuid)(const char *uuid, void **device);
static int (*index_of_handle)(void *device, unsigned *index);
static int (*get_pci_info)(void *device, struct pci_info *pci);
static int (*get_fabric_info)(void *device, struct fabric_info *fabric);
static int (*get_link_state)(void *device, unsigned link, int *active);
static int (*get_confidential_settings)(struct confidential_settings *settings);
static int (*get_confidential_state)(struct confidential_state *state);

static void load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!init || init() != 0)
        return;
    count_devices = dlsym(library, "nvmlDeviceGetCount_v2");
    handle_by_index = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    handle_by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID");
    index_of_handle = dlsym(library, "nvmlDeviceGetIndex");
    get_pci_info = dlsym(library, "nvmlDeviceGetPciInfo_v3");
    get_fabric_info = dlsym(library, "nvmlDeviceGetGpuFabricInfoV");
    get_link_state = dlsym(library, "nvmlDeviceGetNvLinkState");
    get_confidential_settings = dlsym(library, "nvmlSystemGetConfComputeSettings");
    get_confidential_state = dlsym(library, "nvmlSystemGetConfComputeState");
}

static void load_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

static void *device_of(const uint8_t *uuid)
{
    load_once();
    char text[sizeof "GPU-00000000-0000-0000-0000-000000000000"] = "GPU";
    for (int i = 0; i < 16; i++)
        text_append(text, sizeof text, "%s%02x", i % 2 == 0 && i != 2 && i <= 10 ? "-" : "",
                    uuid[i]);
    void *device;
    return handle_by_uuid && handle_by_uuid(text, &device) == 0 ? device : NULL;
}

struct protection nvml_protection(void)
{
    load_once();
    struct confidential_settings settings = {.version = CONFIDENTIAL_SETTINGS_V1};
    if (get_confidential_settings && get_confidential_settings(&settings) == 0)
        return (struct protection){settings.state.feature, settings.multi_gpu};
    struct confidential_state state;
    if (get_confidential_state && get_confidential_state(&state) == 0)
        return (struct protection){state.feature, MULTI_GPU_NONE};
    return (struct protection){0};
}

int nvml_index_of(const uint8_t *uuid)
{
    void *device = device_of(uuid);
    unsigned index;
    return device && index_of_handle && index_of_handle(device, &index) == 0 ? (int)index : -1;
}

bool nvml_clique_of(const uint8_t *uuid, struct clique *clique)
{
    void *device = device_of(uuid);
    struct fabric_info fabric = {.version = FABRIC_INFO_V2};
    /* A lone HGX machine completes too, but with this cluster. */
    static const uint8_t no_cluster[sizeof fabric.cluster];
    if (!device || !get_fabric_info || get_fabric_info(device, &fabric) != 0 ||
        fabric.state != FABRIC_COMPLETED || fabric.status != 0 ||
        memcmp(fabric.cluster, no_cluster, sizeof no_cluster) == 0)
        return false;
    memcpy(clique->cluster, fabric.cluster, sizeof clique->cluster);
    clique->id = fabric.clique;
    return true;
}

bool nvml_fabric_is_unready(const uint8_t *uuid)
{
    void *device = device_of(uuid);
    struct fabric_info fabric = {.version = FABRIC_INFO_V2};
    return device && get_fabric_info && get_fabric_info(device, &fabric) == 0 &&
           fabric.state != FABRIC_ABSENT &&
           (fabric.state != FABRIC_COMPLETED || fabric.status != 0);
}

bool nvml_has_nvlink(const uint8_t *uuid)
{
    void *device = device_of(uuid);
    for (unsigned link = 0; device && get_link_state && link < MAX_NVLINKS; link++) {
        int active;
        if (get_link_state(device, link, &active) == 0 && active)
            return true;
    }
    return false;
}

unsigned nvml_gpu_count(void)
{
    load_once();
    unsigned count;
    return count_devices && count_devices(&count) == 0 ? count : 0;
}

pci_address nvml_address_of(unsigned index)
{
    load_once();
    void *device;
    struct pci_info pci;
    if (!handle_by_index || !get_pci_info || handle_by_index(index, &device) != 0 ||
        get_pci_info(device, &pci) != 0)
        return NO_PCI_ADDRESS;
    return pci_parse(pci.bus_id);
}
