/* Libraries, whose kernels belong to no context. A context gets a module of a library when it first
 * needs one of them. */
#include "tests/gpusim/driver/library.h"

#include "tests/gpusim/driver/image.h"
#include "tests/gpusim/driver/wait.h"

#include <stdlib.h>

struct library {
    struct object object;
    struct engine_program *program;
    struct list kernels;
    struct list modules; /* their handles, since each ends with its context */
};

struct kernel {
    struct object object;
    struct library *library;
    struct engine_kernel *code;
};

static void dispose(void *object)
{
    struct library *library = object;
    LIST_FOR_EACH (struct kernel *, kernel, &library->kernels)
        object_destroy(kernel);
    LIST_FOR_EACH (CUmodule, handle, &library->modules) {
        struct module *module = object_lookup(&module_type, handle);
        if (module)
            object_destroy(module);
    }
    list_clear(&library->kernels);
    list_clear(&library->modules);
}

static const struct object_type library_type = {"library", sizeof(struct library), dispose};
static const struct object_type kernel_type = {"kernel", sizeof(struct kernel), NULL};

/* NOLINTBEGIN(readability-non-const-parameter): the driver's prototype */
CUresult cuLibraryLoadData(CUlibrary *handle, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
/* NOLINTEND(readability-non-const-parameter) */
{
    ENTER();
    REQUIRE(handle && image);
    if (jit_options || jit_values || jit_count || options || values || count)
        call_stop("the options of a library are not simulated");
    struct engine_program *program;
    TRY(image_load(image, &program));
    for (int gpu = 0; module_loading_is_eager() && gpu < world()->model.gpus; gpu++)
        may_wait_for_gpu(gpu);
    struct library *library = object_create(&library_type, NULL, 0);
    library->program = program;
    *handle = library->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary handle)
{
    ENTER();
    struct library *library;
    FIND(library, &library_type, handle);
    for (size_t i = 0; i < library->modules.count; i++) {
        struct module *module = object_lookup(&module_type, library->modules.items[i]);
        if (module)
            wait_for_context(module->object.context);
        FIND(library, &library_type, handle);
    }
    object_destroy(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *handle, CUlibrary library_handle, const char *name)
{
    ENTER();
    REQUIRE(handle && name);
    struct library *library;
    FIND(library, &library_type, library_handle);
    struct engine_kernel *code = engine_kernel_find(library->program, name);
    if (!code)
        return CUDA_ERROR_NOT_FOUND;
    struct kernel *kernel = object_create_part(&kernel_type, NULL);
    kernel->library = library;
    kernel->code = code;
    list_append(&library->kernels, kernel);
    *handle = kernel->object.handle;
    return CUDA_SUCCESS;
}

static CUresult module_in(struct library *library, struct context *context, struct module **module)
{
    LIST_FOR_EACH (CUmodule, handle, &library->modules) {
        *module = object_lookup(&module_type, handle);
        if (*module && (*module)->object.context == context)
            return CUDA_SUCCESS;
    }
    *module = object_create_part(&module_type, context);
    TRY(module_fill(*module, library->program));
    list_append(&library->modules, (*module)->object.handle);
    return CUDA_SUCCESS;
}

bool is_library_kernel(const void *handle)
{
    return object_lookup(&kernel_type, handle);
}

CUresult library_function(CUkernel handle, struct context *context, struct function **function)
{
    struct kernel *kernel;
    struct module *module;
    FIND(kernel, &kernel_type, handle);
    TRY(module_in(kernel->library, context, &module));
    return module_function(module, kernel->code, function);
}

CUresult cuKernelGetFunction(CUfunction *handle, CUkernel kernel)
{
    ENTER();
    REQUIRE(handle);
    struct context *context;
    struct function *function;
    TRY(context_current(&context));
    TRY(library_function(kernel, context, &function));
    *handle = function->object.handle;
    return CUDA_SUCCESS;
}
