/* NVIDIA's management library, loaded when it is first needed. A GPU's UUID has 16 bytes. */
#ifndef TUTTI_TOPO_NVML_H
#define TUTTI_TOPO_NVML_H

#include "src/topo/pci.h"

#include <stdbool.h>
#include <stdint.h>

/* GPUs of equal cliques reach each other over NVLink, whichever machines they are in. */
struct clique {
    uint8_t cluster[16];
    uint32_t id;
};

/* The state of Confidential Computing, which is one for all GPUs of a machine. */
struct protection {
    unsigned feature;
    unsigned multi_gpu;
};
enum { MULTI_GPU_NONE, MULTI_GPU_PROTECTED_PCIE, MULTI_GPU_ENCRYPTED_NVLINK };

/* Zeros where NVML cannot tell. An older one tells only the feature. */
struct protection nvml_protection(void);

/* The number that nvidia-smi gives the GPU, or -1 if NVML cannot tell. */
int nvml_index_of(const uint8_t *uuid);

/* False, with `clique` untouched, unless the GPU has joined a fabric that spans machines. */
bool nvml_clique_of(const uint8_t *uuid, struct clique *clique);

/* Whether the GPU is known to be on a fabric that its manager has not set up. */
bool nvml_fabric_is_unready(const uint8_t *uuid);

/* Whether any NVLink of the GPU is active. */
bool nvml_has_nvlink(const uint8_t *uuid);

/* Counts GPUs whatever CUDA_VISIBLE_DEVICES says. 0 without NVML. */
unsigned nvml_gpu_count(void);

/* NO_PCI_ADDRESS if NVML cannot tell. */
pci_address nvml_address_of(unsigned index);

#endif
