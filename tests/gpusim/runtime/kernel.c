/* Kernels and variables that nvcc registers. Each is loaded into a context at its first use. */
#include "tests/gpusim/driver/runtime_hooks.h"
#include "tests/gpusim/runtime/compiler.h"

#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTED_LAUNCHES = 16 };

struct binary {
    const void *wrapper;
    struct symbol *symbols;
    struct instance *instances;
};

struct instance {
    unsigned long long context_id;
    CUmodule module;
    struct instance *next;
};

struct symbol {
    const void *host;
    const char *name;
    struct binary *binary;
    struct symbol *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *symbols;

static _Thread_local struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} configurations[MAX_NESTED_LAUNCHES];
static _Thread_local int configuration_count;

static void *must_have(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static int compare(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct symbol *)left)->host;
    uintptr_t b = (uintptr_t)((const struct symbol *)right)->host;
    return (a > b) - (a < b);
}

struct binary *__cudaRegisterFatBinary(const void *wrapper)
{
    struct binary *binary = must_have(calloc(1, sizeof *binary));
    binary->wrapper = wrapper;
    return binary;
}

void __cudaRegisterFatBinaryEnd(struct binary *binary)
{
    (void)binary;
}

char __cudaInitModule(struct binary *binary)
{
    return (char)(binary != NULL);
}

/* This runs at exit, when kernels may be spinning, so the modules stay with their contexts. */
void __cudaUnregisterFatBinary(struct binary *binary)
{
    pthread_mutex_lock(&lock);
    for (struct symbol *symbol = binary->symbols, *next; symbol; symbol = next) {
        next = symbol->next;
        tdelete(symbol, &symbols, compare);
        free(symbol);
    }
    for (struct instance *instance = binary->instances, *next; instance; instance = next) {
        next = instance->next;
        free(instance);
    }
    free(binary);
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterFunction(struct binary *binary, const void *host, char *unused, const char *name)
{
    (void)unused;
    struct symbol *symbol = must_have(malloc(sizeof *symbol));
    *symbol = (struct symbol){host, name, binary, binary->symbols};
    pthread_mutex_lock(&lock);
    /* A template that several objects instantiate is registered by each. */
    if (*(struct symbol **)must_have(tsearch(symbol, &symbols, compare)) == symbol)
        binary->symbols = symbol;
    else
        free(symbol);
    pthread_mutex_unlock(&lock);
}
ALIAS(__cudaRegisterVar, __cudaRegisterFunction);

static CUmodule loaded_module(const struct binary *binary, unsigned long long context_id)
{
    for (const struct instance *instance = binary->instances; instance; instance = instance->next)
        if (instance->context_id == context_id)
            return instance->module;
    return NULL;
}

/* Loading may wait for the device, so it holds no lock, and two threads may both load. */
static CUresult load_module(struct binary *binary, unsigned long long context_id, CUmodule *module)
{
    CUmodule loaded;
    gpusim_runtime_owns(true);
    CUresult status = cuModuleLoadData(&loaded, binary->wrapper);
    gpusim_runtime_owns(false);
    TRY(status);
    pthread_mutex_lock(&lock);
    if (!loaded_module(binary, context_id)) {
        struct instance *instance = must_have(malloc(sizeof *instance));
        *instance = (struct instance){context_id, loaded, binary->instances};
        binary->instances = instance;
    }
    *module = loaded_module(binary, context_id);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static CUresult find_symbol(const void *host, CUmodule *module, const char **name)
{
    unsigned long long context_id;
    TRY(cuCtxGetId(NULL, &context_id));
    pthread_mutex_lock(&lock);
    struct symbol **found = tfind(&(struct symbol){.host = host}, &symbols, compare);
    struct symbol *symbol = found ? *found : NULL;
    *module = symbol ? loaded_module(symbol->binary, context_id) : NULL;
    pthread_mutex_unlock(&lock);
    if (!symbol)
        return CUDA_ERROR_NOT_FOUND;
    *name = symbol->name;
    return *module ? CUDA_SUCCESS : load_module(symbol->binary, context_id, module);
}

static CUresult find_function(const void *host, CUfunction *function)
{
    CUmodule module;
    const char *name;
    TRY(find_symbol(host, &module, &name));
    return cuModuleGetFunction(function, module, name);
}

static CUresult find_variable(const void *host, void **address, size_t *size)
{
    CUmodule module;
    const char *name;
    TRY(find_symbol(host, &module, &name));
    return cuModuleGetGlobal_v2((CUdeviceptr *)address, size, module, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    if (configuration_count == MAX_NESTED_LAUNCHES)
        abort();
    configurations[configuration_count++] =
        (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    if (configuration_count == 0)
        return cudaErrorMissingConfiguration;
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host)
{
    *kernel = (cudaKernel_t)host;
    return cudaSuccess;
}

/* The runtime's launch attributes have the driver's layout. */
static CUresult launch(const cudaLaunchConfig_t *config, const void *host, void **arguments)
{
    CUfunction function;
    TRY(find_function(host, &function));
    dim3 grid = config->gridDim, block = config->blockDim;
    size_t shared_bytes = config->dynamicSmemBytes < UINT_MAX ? config->dynamicSmemBytes : UINT_MAX;
    CUlaunchConfig same = {grid.x,
                           grid.y,
                           grid.z,
                           block.x,
                           block.y,
                           block.z,
                           (unsigned)shared_bytes,
                           config->stream,
                           (CUlaunchAttribute *)config->attrs,
                           config->numAttrs};
    return cuLaunchKernelEx(&same, function, arguments, NULL);
}

static CUresult get_attributes(struct cudaFuncAttributes *attributes, const void *host)
{
    CUfunction function;
    TRY(find_function(host, &function));
    int values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        TRY(cuFuncGetAttribute(&values[i], (CUfunction_attribute)i, function));
    *attributes = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .sharedSizeBytes = values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
    };
    return CUDA_SUCCESS;
}

static CUresult set_attribute(const void *host, enum cudaFuncAttribute attribute, int value)
{
    CUfunction function;
    TRY(find_function(host, &function));
    return cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value);
}

static CUresult get_occupancy(int *blocks, const void *host, int threads, size_t shared_bytes)
{
    CUfunction function;
    TRY(find_function(host, &function));
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

#define CONFIGURATION (&(cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0})

/* clang-format off */
ENTRY(cudaLaunchKernel, NEEDS_CONTEXT,
      (const void *host, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
       cudaStream_t stream),
      launch(CONFIGURATION, host, arguments))
ENTRY(__cudaLaunchKernel, NEEDS_CONTEXT,
      (cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
       cudaStream_t stream),
      launch(CONFIGURATION, kernel, arguments))
ENTRY(cudaLaunchKernelExC, NEEDS_CONTEXT,
      (const cudaLaunchConfig_t *config, const void *host, void **arguments),
      launch(config, host, arguments))
ENTRY(cudaGetFuncBySymbol, NEEDS_CONTEXT, (cudaFunction_t *function, const void *host),
      find_function(host, function))
ENTRY(cudaFuncGetAttributes, NEEDS_CONTEXT,
      (struct cudaFuncAttributes *attributes, const void *host), get_attributes(attributes, host))
ENTRY(cudaFuncSetAttribute, NEEDS_CONTEXT,
      (const void *host, enum cudaFuncAttribute attribute, int value),
      set_attribute(host, attribute, value))
ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor, NEEDS_CONTEXT,
      (int *blocks, const void *host, int threads, size_t shared_bytes),
      get_occupancy(blocks, host, threads, shared_bytes))
ENTRY(cudaGetSymbolAddress, NEEDS_CONTEXT, (void **address, const void *host),
      find_variable(host, address, NULL))
ENTRY(cudaGetSymbolSize, NEEDS_CONTEXT, (size_t *size, const void *host),
      find_variable(host, NULL, size))
/* clang-format on */
