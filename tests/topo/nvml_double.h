/* A libnvidia-ml.so.1 whose GPUs each test sets up. The suite links it, so dlopen finds this one.
 */
#ifndef TESTS_TOPO_NVML_DOUBLE_H
#define TESTS_TOPO_NVML_DOUBLE_H

#include "tests/gpusim/nvml/nvml.h"

struct nvml_device {
    const char *bus_id; /* NULL for a GPU that this process may not touch */
    const char *uuid;
    uint32_t active_links; /* a bit for each */
    struct nvml_fabric fabric;
};

void nvml_double_list(const struct nvml_device *gpus, unsigned count);

/* It is too old to tell the mode of several GPUs. */
void nvml_double_set_confidential(unsigned feature);

#endif
