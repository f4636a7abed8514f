/* The memory that a GPU's kernels share with the host and with NICs. The context must be current.
 */
#ifndef TUTTI_COMM_GPU_MEMORY_H
#define TUTTI_COMM_GPU_MEMORY_H

#include "src/comm/executor.h"
#include "src/cuda/driver.h"

enum status gpu_reserve_pinned(size_t bytes, struct reservation *made);
enum status gpu_reserve_for_nic(CUdevice device, size_t bytes, bool with_dmabuf,
                                struct reservation *made);
void gpu_release(const struct reservation *reservation);

#endif
