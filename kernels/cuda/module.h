/* Loading and launching the GPU kernels. The context must be current in each call. */
#ifndef TUTTI_KERNELS_CUDA_MODULE_H
#define TUTTI_KERNELS_CUDA_MODULE_H

#include "algorithms/plan.h"
#include "kernels/cuda/geometry.h"
#include "src/cuda/driver.h"

struct module;

/* Loads every kernel now, since a first launch that loads one can wait for ever behind a kernel
 * that spins. The communicators of a context share one module. */
enum status module_acquire(CUcontext context, struct module **module);
void module_release(struct module *module);

enum status module_launch(const struct module *module, const union batch *batch, CUstream stream);

/* Waits for the copy, but not for the program's work. */
enum status module_copy(const struct module *module, const struct setup_copy *copy);

#endif
