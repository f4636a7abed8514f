/* Memory as a NIC reaches it. The simulated libcuda exports these functions for a test double of a
 * NIC's driver, which finds them with dlsym(RTLD_DEFAULT, ...); where they are absent, all memory
 * is ordinary. Any thread of the process that owns the memory may call them. */
#ifndef GPUSIM_NIC_H
#define GPUSIM_NIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum gpusim_nic_kind { GPUSIM_NIC_ORDINARY, GPUSIM_NIC_PINNED, GPUSIM_NIC_GPU };

/* A registered range. It holds nothing, so it needs no release. */
struct gpusim_nic_memory {
    enum gpusim_nic_kind kind;
    uint64_t address;
    uint64_t bytes;
    /* Kernels need not see a write until the NIC has read from the GPU. Holding it back so long is
     * the double's task: gpusim_nic_write() takes effect at once. */
    bool needs_flush;
    uint64_t age; /* tells what is mapped there now from what was */
};

/* Register a range by address, as nvidia-peermem does, or a part of a descriptor from
 * cuMemGetHandleForAddressRange, which may be closed afterwards. They return false for what a
 * driver would refuse: any other descriptor, holes, or GPU memory without GPUDirect RDMA. */
bool gpusim_nic_register(uint64_t address, uint64_t bytes, struct gpusim_nic_memory *memory);
bool gpusim_nic_register_dmabuf(int descriptor, uint64_t offset, uint64_t bytes,
                                struct gpusim_nic_memory *memory);

/* These move data, for memory of any kind. They stop the run outside the range, on memory that has
 * been freed or unmapped, and under --races on a race with a kernel or a copy. */
void gpusim_nic_read(const struct gpusim_nic_memory *memory, uint64_t offset, void *to,
                     size_t bytes);
void gpusim_nic_write(const struct gpusim_nic_memory *memory, uint64_t offset, const void *from,
                      size_t bytes);

/* A read whose result nobody uses, such as one that only flushes. It cannot race. */
void gpusim_nic_peek(const struct gpusim_nic_memory *memory, uint64_t offset, void *to,
                     size_t bytes);

#endif
