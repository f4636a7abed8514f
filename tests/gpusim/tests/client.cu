// An ordinary program of the CUDA runtime, for the tests of `run`. Its argument picks a mistake.
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <string.h>

__device__ int base = 1000;

extern "C" __global__ void report(int *result)
{
#ifdef __CUDA_ARCH__
    *result = base + __CUDA_ARCH__;
#endif
}

int main(int argc, char **argv)
{
    const char *mistake = argc > 1 ? argv[1] : "";
    int *result, value = 0;
    void *arguments[] = {&result};
    cudaDeviceProp properties;
    cudaSetDevice(2);
    cudaGetDeviceProperties(&properties, 2);
    cudaMalloc((void **)&result, 4096);
    if (strcmp(mistake, "overrun") == 0)
        cudaMemset(result, 0, 4097);
    if (strcmp(mistake, "managed") == 0)
        cudaMallocManaged((void **)&result, 4096);
    cudaLaunchKernel((const void *)report, dim3(3), dim3(1), arguments, 0, 0);
    cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost);
    if (strcmp(mistake, "leak") != 0)
        cudaFree(result);
    printf("%s: %d, %s\n", properties.name, value, cudaGetErrorName(cudaGetLastError()));
    return 0;
}
