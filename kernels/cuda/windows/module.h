/* The kernels for windows. */
#ifndef TUTTI_KERNELS_CUDA_WINDOWS_MODULE_H
#define TUTTI_KERNELS_CUDA_WINDOWS_MODULE_H

#include "algorithms/windows/transit.h"
#include "kernels/cuda/loader.h"
#include "kernels/cuda/windows/descriptor.h"

/* These are as image_load, image_launch and image_run. */
enum status windows_module_load(void);
enum status windows_module_launch(const struct transit *transit, struct venue venue);
enum status windows_module_describe(const struct description *description);

#endif
