/* What `tutti info` asks the CUDA driver, through the library's own code. */
#ifndef TUTTI_CLI_GPUS_H
#define TUTTI_CLI_GPUS_H

#include "src/comm/agreement.h"
#include "transports/network/transport.h"

enum { GPU_NAME_BYTES = 96 };

enum status gpus_count(uint32_t *count);

/* Completes a profile that has its settings, as a job of several machines would. */
enum status gpus_describe(uint32_t gpu, struct profile *profile, char name[GPU_NAME_BYTES]);

bool gpus_are_peers(uint32_t gpu, uint32_t other);

/* Lends `use` the memory that a NIC would be given: on the GPU, or else pinned in the host. */
enum status gpus_lend_pool(uint32_t gpu, const struct profile *profile, size_t bytes, bool on_gpu,
                           enum status (*use)(void *context, const struct region *pool),
                           void *context);

#endif
