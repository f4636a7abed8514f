/* One kernel per algorithm, for all types and operations. Block i is the team of lane i. */
#include "kernels/cuda/bulk.cuh"
#include "kernels/cuda/flags.cuh"

#include "algorithms/allreduce.h"
#include "algorithms/alltoall.h"
#include "algorithms/local.h"

#define KERNEL(constant, algorithm)                                           \
    extern "C" __global__ void __launch_bounds__(BULK_THREADS, 1)             \
        tutti_##algorithm(const __grid_constant__ struct launch launch)       \
    {                                                                         \
        struct team team = {&launch.domain, &launch.work, blockIdx.x, false}; \
        algorithm(&team);                                                     \
    }

FOR_EACH_ALGORITHM(KERNEL)
