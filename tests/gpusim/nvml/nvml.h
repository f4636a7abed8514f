/* The part of NVML's ABI that the simulator offers. Not every toolkit has NVIDIA's header. */
#ifndef GPUSIM_NVML_NVML_H
#define GPUSIM_NVML_NVML_H

#include <stdint.h>

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_UNINITIALIZED = 1,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_VERSION_MISMATCH = 25,
};

/* The first member of a versioned struct. */
#define NVML_VERSION(type, version) ((unsigned)sizeof(type) | (unsigned)(version) << 24)

typedef const struct nvml_device *nvml_device;

struct nvml_pci {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32]; /* from version 2 on */
};

struct nvml_field {
    unsigned id, scope;
    int64_t timestamp, latency;
    int type;
    enum nvml_status status;
    uint64_t value;
};

struct nvml_fabric {
    unsigned version;
    uint8_t cluster_uuid[16];
    enum nvml_status status;
    unsigned clique;
    uint8_t state;
    unsigned health;
};

struct nvml_confidential {
    unsigned version, environment, feature, devtools, multi_gpu;
};

struct nvml_confidential_state {
    unsigned environment, feature, devtools;
};

enum nvml_status nvmlInit(void);
enum nvml_status nvmlInit_v2(void);
enum nvml_status nvmlInitWithFlags(unsigned flags);
enum nvml_status nvmlShutdown(void);
const char *nvmlErrorString(enum nvml_status status);
enum nvml_status nvmlSystemGetConfComputeSettings(struct nvml_confidential *settings);
enum nvml_status nvmlSystemGetConfComputeState(struct nvml_confidential_state *state);
enum nvml_status nvmlSystemGetConfComputeGpusReadyState(unsigned *ready);
enum nvml_status nvmlDeviceGetCount(unsigned *count);
enum nvml_status nvmlDeviceGetCount_v2(unsigned *count);
enum nvml_status nvmlDeviceGetHandleByIndex(unsigned index, nvml_device *device);
enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device);
enum nvml_status nvmlDeviceGetHandleByPciBusId(const char *bus_id, nvml_device *device);
enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvml_device *device);
enum nvml_status nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device);
enum nvml_status nvmlDeviceGetIndex(nvml_device device, unsigned *index);
enum nvml_status nvmlDeviceGetName(nvml_device device, char *name, unsigned size);
enum nvml_status nvmlDeviceGetUUID(nvml_device device, char *uuid, unsigned size);
enum nvml_status nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci *pci);
enum nvml_status nvmlDeviceGetCurrPcieLinkGeneration(nvml_device device, unsigned *generation);
enum nvml_status nvmlDeviceGetCurrPcieLinkWidth(nvml_device device, unsigned *lanes);
enum nvml_status nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor);
enum nvml_status nvmlDeviceGetP2PStatus(nvml_device a, nvml_device b, int capability, int *status);
enum nvml_status nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, int *active);
enum nvml_status nvmlDeviceGetNvLinkCapability(nvml_device device, unsigned link, int capability,
                                               unsigned *present);
enum nvml_status nvmlDeviceGetNvLinkRemoteDeviceType(nvml_device device, unsigned link, int *type);
enum nvml_status nvmlDeviceGetNvLinkRemotePciInfo(nvml_device device, unsigned link,
                                                  struct nvml_pci *pci);
enum nvml_status nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_device device, unsigned link,
                                                     struct nvml_pci *pci);
enum nvml_status nvmlDeviceGetFieldValues(nvml_device device, int count, struct nvml_field *fields);
enum nvml_status nvmlDeviceGetGpuFabricInfoV(nvml_device device, struct nvml_fabric *fabric);

#endif
