/* Modules and their functions. Loading is lazy: a function is loaded when it is first asked for,
 * and that may wait for the device. */
#include "tests/gpusim/driver/module.h"

#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/image.h"
#include "tests/gpusim/driver/residency.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/physical.h"

#include <stdlib.h>
#include <string.h>

static void dispose(void *object)
{
    struct module *module = object;
    LIST_FOR_EACH (struct function *, function, &module->functions)
        object_destroy(function);
    list_clear(&module->functions);
    if (module->globals)
        object_destroy(module->globals);
}

const struct object_type module_type = {"module", sizeof(struct module), dispose};
const struct object_type function_type = {"function", sizeof(struct function), NULL};

bool module_loading_is_eager(void)
{
    const char *mode = getenv("CUDA_MODULE_LOADING");
    return mode && strcmp(mode, "EAGER") == 0;
}

CUresult module_fill(struct module *module, struct engine_program *program)
{
    module->program = program;
    if (engine_globals_size(program) == 0)
        return CUDA_SUCCESS;
    struct mapping *globals =
        mapping_allocate(MAPPING_GLOBALS, module->object.context, engine_globals_size(program));
    if (!globals) {
        object_destroy(module);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    uint8_t *data = memset(physical_backing(globals->slot, 0).data, 0, globals->size);
    engine_globals_fill(program, globals->base, data);
    module->globals = globals;
    return CUDA_SUCCESS;
}

static CUresult load(CUmodule *handle, const void *image)
{
    REQUIRE(handle && image);
    struct context *context;
    struct engine_program *program;
    TRY(context_current(&context));
    TRY(image_load(image, &program));
    may_wait_for_gpu(context->gpu);
    TRY(context_current(&context));

    struct module *module = object_create(&module_type, context, 0);
    TRY(module_fill(module, program));
    *handle = module->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
    ENTER();
    return load(handle, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *handle, const void *image)
{
    ENTER();
    return load(handle, image);
}

/* The options steer a compiler that does not run here, so its logs are empty. */
CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    ENTER();
    REQUIRE(count == 0 || (options && values));
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER)
            *(char *)values[i] = '\0';
    return load(handle, image);
}

CUresult cuModuleLoad(CUmodule *handle, const char *path)
{
    ENTER();
    REQUIRE(path);
    char *image = image_read_file(path);
    CUresult status = image ? load(handle, image) : CUDA_ERROR_FILE_NOT_FOUND;
    free(image);
    return status;
}

CUresult cuModuleUnload(CUmodule handle)
{
    ENTER();
    struct module *module;
    TRY(context_require());
    FIND(module, &module_type, handle);
    wait_for_context(module->object.context);
    FIND(module, &module_type, handle);
    object_destroy(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    ENTER();
    REQUIRE(mode);
    *mode = module_loading_is_eager() ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

static struct function *loaded_function(const struct module *module,
                                        const struct engine_kernel *kernel)
{
    LIST_FOR_EACH (struct function *, function, &module->functions)
        if (function->kernel == kernel)
            return function;
    return NULL;
}

static struct function *add_function(struct module *module, struct engine_kernel *kernel)
{
    struct function *function = object_create_part(&function_type, NULL);
    function->module = module;
    function->kernel = kernel;
    function->info = engine_kernel_info(kernel);
    function->max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES - (int)function->info->shared_bytes;
    function->shared_carveout = CU_SHAREDMEM_CARVEOUT_DEFAULT;
    list_append(&module->functions, function);
    return function;
}

CUresult module_function(struct module *module, struct engine_kernel *kernel,
                         struct function **function)
{
    CUmodule handle = module->object.handle;
    if (!loaded_function(module, kernel) && !module_loading_is_eager())
        may_wait_for_gpu(module->object.context->gpu);
    FIND(module, &module_type, handle);
    *function = loaded_function(module, kernel);
    if (!*function)
        *function = add_function(module, kernel);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name)
{
    ENTER();
    REQUIRE(handle && name);
    struct module *module;
    TRY(context_require());
    FIND(module, &module_type, module_handle);
    struct engine_kernel *kernel = engine_kernel_find(module->program, name);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    struct function *function;
    TRY(module_function(module, kernel, &function));
    *handle = function->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name)
{
    ENTER();
    REQUIRE(name);
    struct module *module;
    TRY(context_require());
    FIND(module, &module_type, handle);
    size_t offset, found_size;
    if (!engine_global_find(module->program, name, &offset, &found_size))
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = module->globals->base + offset;
    if (size)
        *size = found_size;
    return CUDA_SUCCESS;
}

/* The calls that give out functions have loaded them. */
CUresult cuFuncLoad(CUfunction handle)
{
    ENTER();
    struct function *function;
    FIND(function, &function_type, handle);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction handle)
{
    ENTER();
    REQUIRE(name);
    struct function *function;
    FIND(function, &function_type, handle);
    *name = function->info->name;
    return CUDA_SUCCESS;
}

static int attribute_value(const struct function *function, CUfunction_attribute attribute)
{
    const struct engine_kernel_info *info = function->info;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return (int)info->max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return (int)info->shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return (int)info->local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return THREAD_REGISTERS;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return engine_program_target(function->module->program);
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return world()->model.capability;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function->max_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return function->shared_carveout;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_CACHE_MODE_CA: return 0;
    default: call_stop("function attribute %d is not simulated", attribute);
    }
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    ENTER();
    REQUIRE(value);
    struct function *function;
    FIND(function, &function_type, handle);
    *value = attribute_value(function, attribute);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    ENTER();
    struct function *function;
    FIND(function, &function_type, handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        int most = device_max_shared_bytes() - (int)function->info->shared_bytes;
        if (value < 0 || value > most)
            return REFUSE(CUDA_ERROR_INVALID_VALUE,
                          "%s can have 0 to %d bytes of dynamic shared "
                          "memory, not %d",
                          function->info->name, most, value);
        function->max_dynamic_shared_bytes = value;
    } else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        REQUIRE(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT &&
                value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
        function->shared_carveout = value;
    } else {
        call_stop("setting function attribute %d is not simulated", attribute);
    }
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction handle, int threads,
                                                     size_t dynamic_shared_bytes)
{
    ENTER();
    REQUIRE(blocks && threads > 0);
    struct function *function;
    FIND(function, &function_type, handle);
    bool fits = (unsigned)threads <= function->info->max_threads &&
                dynamic_shared_bytes <= (size_t)function->max_dynamic_shared_bytes;
    *blocks =
        fits ? residency_blocks(threads, function->info->shared_bytes + dynamic_shared_bytes) : 0;
    return CUDA_SUCCESS;
}
