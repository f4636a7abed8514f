/* What nvcc's generated code calls. The toolkit declares these for C++ only, in crt/. */
#ifndef GPUSIM_RUNTIME_COMPILER_H
#define GPUSIM_RUNTIME_COMPILER_H

#include "tests/gpusim/runtime/runtime.h"

struct binary;

struct binary *__cudaRegisterFatBinary(const void *wrapper);
void __cudaRegisterFatBinaryEnd(struct binary *binary);
void __cudaUnregisterFatBinary(struct binary *binary);
char __cudaInitModule(struct binary *binary);

/* Both are given further arguments, which say nothing that the PTX does not. */
void __cudaRegisterFunction(struct binary *binary, const void *host, char *unused,
                            const char *name);
void __cudaRegisterVar(struct binary *binary, const void *host, char *unused, const char *name);

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream);

#endif
