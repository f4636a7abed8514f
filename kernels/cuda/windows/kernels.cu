/* The kernels for windows, which have an image of their own. Block i is the team of lane i. */
#include "kernels/cuda/windows/descriptor.h"
#include "kernels/cuda/windows/passages.cuh"

extern "C" __global__ void __launch_bounds__(TEAM_THREADS, 1)
    tutti_windows(const __grid_constant__ struct transit transit)
{
    await_earlier_kernels();
    run_transit(&transit, blockIdx.x);
}

/* Under Confidential Computing, a copy from the host may queue behind a kernel that spins. */
extern "C" __global__ void tutti_setup(const __grid_constant__ struct description description)
{
    await_earlier_kernels();
    *description.to = description.descriptor;
}
