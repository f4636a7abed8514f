/* NVIDIA's management library, loaded when it is first needed. */
#ifndef TUTTI_TOPO_NVML_H
#define TUTTI_TOPO_NVML_H

#include <stdint.h>

/* The number that nvidia-smi gives the GPU with this 16-byte UUID, or -1 if NVML cannot tell. */
int nvml_index_of(const uint8_t *uuid);

#endif
