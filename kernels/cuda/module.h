/* The kernels of a communicator. */
#ifndef TUTTI_KERNELS_CUDA_MODULE_H
#define TUTTI_KERNELS_CUDA_MODULE_H

#include "algorithms/plan.h"
#include "kernels/cuda/geometry.h"
#include "kernels/cuda/loader.h"

/* These are as image_load, image_launch and image_run. */
enum status module_load(void);
enum status module_launch(const union batch *batch, struct venue venue);
enum status module_copy(const struct setup_copy *copy);

#endif
