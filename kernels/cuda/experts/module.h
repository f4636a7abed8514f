/* The kernels of a router. */
#ifndef TUTTI_KERNELS_CUDA_EXPERTS_MODULE_H
#define TUTTI_KERNELS_CUDA_EXPERTS_MODULE_H

#include "algorithms/experts/routing.h"
#include "kernels/cuda/loader.h"

/* These are as image_load and image_launch. */
enum status experts_module_load(void);
enum status experts_module_launch(const struct routed_call *call, struct venue venue);

#endif
