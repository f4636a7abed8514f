/* The machines that can be simulated. */
#ifndef GPUSIM_MACHINE_MODEL_H
#define GPUSIM_MACHINE_MODEL_H

#include "tests/gpusim/gpusim.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MODEL_UUID_BYTES = 16, MODEL_UUID_TEXT = 41, MODEL_BUS_ID_TEXT = 16 };

/* The values of CUGPUDirectRDMAWritesOrdering. */
enum write_ordering { ORDERING_NONE = 0, ORDERING_OWNER = 100, ORDERING_ALL = 200 };

/* The modes of Confidential Computing, by NVML's multiGpuMode. */
enum confidential { CC_OFF, CC_PROTECTED_PCIE, CC_ENCRYPTED_NVLINK };

/* It is copied into memory that processes share, so it holds no pointer. */
struct model {
    char name[24];
    char summary[72];
    char gpu_name[48];
    unsigned pci_id;
    int hosts;
    int gpus;       /* of each host */
    int capability; /* 90 stands for 9.0 */
    int multiprocessors;
    int shared_bytes_per_multiprocessor;
    uint64_t memory_bytes;
    int nvlinks;          /* from each GPU to the switches */
    int multicast_groups; /* of each NVLink domain; 0 where there is no multicast */
    int cliques;          /* NVLink domains of neighbouring hosts; 0 where NVLink ends at each */
    bool imex;
    bool gpudirect;
    bool dmabuf;
    bool c2c; /* the CPU has a coherent link to the GPU, beside the NIC's path over PCIe */
    enum write_ordering write_ordering;
    enum confidential confidential;
    bool no_peer_access;
    bool no_vmm_export;
    bool no_legacy_ipc;
    bool deaf[GPUSIM_MAX_GPUS];    /* what other GPUs write to these never arrives */
    bool joining[GPUSIM_MAX_GPUS]; /* their fabric, for ever */
};

extern const struct model models[];
extern const size_t model_count;

const struct model *model_named(const char *name); /* or NULL */

int model_host_of(const struct model *model, int gpu);
int model_domain_of(const struct model *model, int host);
int model_domain_gpus(const struct model *model, int host); /* in that host's NVLink domain */

bool model_reaches(const struct model *model, int gpu, int owner); /* which may be GPUSIM_HOST */
bool model_has_atomics(const struct model *model, int gpu, int owner); /* at system scope */

void model_uuid(int gpu, uint8_t uuid[MODEL_UUID_BYTES]);
void model_uuid_text(int gpu, char text[MODEL_UUID_TEXT]);
int model_pci_bus(const struct model *model, int gpu);
void model_bus_id(const struct model *model, int gpu, char text[MODEL_BUS_ID_TEXT]);

/* Takes [domain:]bus:device[.function]. Returns -1 when no GPU is there. */
int model_gpu_at(const struct model *model, int host, const char *bus_id);

#endif
