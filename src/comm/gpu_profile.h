/* What a rank says about its GPU. The profile must have its settings. */
#ifndef TUTTI_COMM_GPU_PROFILE_H
#define TUTTI_COMM_GPU_PROFILE_H

#include "src/comm/agreement.h"
#include "src/cuda/context.h"

enum status gpu_profile_fill(CUdevice device, struct profile *profile);

/* Adds what only a job of several machines needs to know. */
enum status gpu_profile_add_clique(const struct context *context, struct profile *profile);

#endif
