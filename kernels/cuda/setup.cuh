/* The copies of init, which take the paths that the other kernels will. They wait for nothing, and
 * only the ends of kernels order them. */
#pragma once

#include "kernels/cuda/geometry.h"
#include "kernels/cuda/ptx.cuh"

PORTABLE void store_by(bool multicast, char *address, Vector vector)
{
#if __CUDA_ARCH__ >= 900
    if (multicast)
        return multicast_store(address, vector);
#else
    (void)multicast;
#endif
    store_vector(address, vector);
}

PORTABLE void run_setup_copy(const struct setup_copy *copy)
{
#pragma unroll 1
    for (uint32_t at = threadIdx.x * VECTOR_BYTES; at < copy->bytes;
         at += WARP_THREADS * VECTOR_BYTES) {
        Vector vector = load_vector(copy->from + at);
#pragma unroll 1
        for (uint32_t target = 0; target < copy->targets; target++)
            store_by(copy->multicast, copy->to[target] + at, vector);
    }
}
