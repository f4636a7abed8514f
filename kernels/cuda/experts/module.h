/* Loading and launching the router's kernels. The context must be current in each call. */
#ifndef TUTTI_KERNELS_CUDA_EXPERTS_MODULE_H
#define TUTTI_KERNELS_CUDA_EXPERTS_MODULE_H

#include "algorithms/experts/routing.h"
#include "src/cuda/driver.h"

struct experts_module {
    CUmodule handle;
    CUfunction kernels[TRIPS];
};

/* Unloading undoes as much of loading as was done. */
enum status experts_module_load(struct experts_module *module);
void experts_module_unload(struct experts_module *module);

enum status experts_module_launch(const struct experts_module *module,
                                  const struct routed_call *call, CUstream stream);

#endif
