/* The router's kernels, which have an image of their own. Block i is the team of lane i. */
#include "kernels/cuda/experts/crew.cuh"

#include "algorithms/experts/dispatch.h"

#define KERNEL(name)                                                \
    extern "C" __global__ void __launch_bounds__(ROUTER_THREADS, 1) \
        tutti_##name(const __grid_constant__ struct routed_call call)

KERNEL(dispatch)
{
    __shared__ struct slate slate;
    await_earlier_kernels();
    run_dispatch(&call, blockIdx.x, &slate);
}

KERNEL(combine)
{
    __shared__ struct slate slate;
    await_earlier_kernels();
    run_combine(&call, blockIdx.x, &slate);
}
