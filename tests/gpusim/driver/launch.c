#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/library.h"
#include "tests/gpusim/driver/residency.h"
#include "tests/gpusim/driver/stream.h"
#include "tests/gpusim/driver/wait.h"
#include "tests/gpusim/machine/physical.h"
#include "tests/gpusim/machine/process.h"

#include <inttypes.h>
#include <string.h>

struct kernel_work {
    struct work work;
    CUfunction function;
    struct engine_launch launch;
    _Alignas(16) uint8_t parameters[];
};

/* A forked child has no record, and must not write its parent's lines again. */
__attribute__((destructor)) static void flush_stats(void)
{
    if (process_record() && gpusim_options()->stats)
        engine_flush_stats();
}

static void run_kernel(const struct work *work, struct operation *operation)
{
    const struct kernel_work *kernel = (const struct kernel_work *)work;
    driver_lock();
    if (!object_lookup(&function_type, kernel->function))
        gpusim_fatal("a graph launches %s, whose module was unloaded", work->name);
    driver_unlock();
    gpusim_progressed();
    engine_run(&kernel->launch, operation->clock);
}

static uint64_t block_threads(const CUlaunchConfig *config)
{
    return (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
}

static CUresult check_shape(const CUlaunchConfig *config, const struct function *function)
{
    const struct engine_kernel_info *info = function->info;
    if (config->gridDimX - 1 >= INT_MAX || config->gridDimY - 1 >= MAX_GRID_HEIGHT ||
        config->gridDimZ - 1 >= MAX_GRID_HEIGHT)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "%s cannot have a grid of %u x %u x %u blocks",
                      info->name, config->gridDimX, config->gridDimY, config->gridDimZ);
    if (config->blockDimX - 1 >= MAX_BLOCK_THREADS || config->blockDimY - 1 >= MAX_BLOCK_THREADS ||
        config->blockDimZ - 1 >= MAX_BLOCK_DEPTH || block_threads(config) > info->max_threads)
        return REFUSE(CUDA_ERROR_INVALID_VALUE,
                      "%s cannot have blocks of %u x %u x %u threads; its limit is %u", info->name,
                      config->blockDimX, config->blockDimY, config->blockDimZ, info->max_threads);
    if ((int64_t)config->sharedMemBytes > function->max_dynamic_shared_bytes)
        return REFUSE(CUDA_ERROR_INVALID_VALUE,
                      "%s asks for %u bytes of dynamic shared memory; its limit is %d", info->name,
                      config->sharedMemBytes, function->max_dynamic_shared_bytes);
    if (info->param_bytes > MAX_PARAMETER_BYTES)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "%s has %u bytes of parameters; the limit is %d",
                      info->name, info->param_bytes, MAX_PARAMETER_BYTES);
    return CUDA_SUCCESS;
}

static CUresult check_cooperative(const CUlaunchConfig *config, const struct function *function)
{
    uint64_t blocks = (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;
    uint64_t room = (uint64_t)world()->model.multiprocessors *
                    residency_blocks((unsigned)block_threads(config),
                                     function->info->shared_bytes + config->sharedMemBytes);
    if (blocks > room)
        return REFUSE(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                      "%s has %" PRIu64 " cooperative blocks, but only %" PRIu64 " fit at once",
                      function->info->name, blocks, room);
    return CUDA_SUCCESS;
}

static CUresult check_cluster(const CUlaunchConfig *config, unsigned x, unsigned y, unsigned z)
{
    uint64_t blocks = (uint64_t)x * y * z;
    if (blocks == 0 || blocks > MAX_CLUSTER_BLOCKS || config->gridDimX % x ||
        config->gridDimY % y || config->gridDimZ % z)
        return REFUSE(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                      "a cluster of %u x %u x %u is too large or does not divide the grid", x, y,
                      z);
    return CUDA_SUCCESS;
}

static CUresult check_attribute(const CUlaunchConfig *config, const struct function *function,
                                const CUlaunchAttribute *attribute)
{
    const CUlaunchAttributeValue *value = &attribute->value;
    bool hopper = world()->model.capability >= 90;
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return value->cooperative ? check_cooperative(config, function) : CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        if (!hopper)
            return REFUSE(CUDA_ERROR_NOT_SUPPORTED, "clusters need compute capability 9.0");
        return check_cluster(config, value->clusterDim.x, value->clusterDim.y, value->clusterDim.z);
    /* These permit an overlap or a placement, and promise none. */
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN: return CUDA_SUCCESS;
    default: call_stop("launch attribute %d is not simulated", attribute->id);
    }
}

static CUresult find_packed(void **extra, size_t most, const void **buffer, size_t *size)
{
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(extra[1]);
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            *size = *(size_t *)extra[1];
        else
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "`extra` has the unknown key %p", extra[0]);
    }
    if (*size > most)
        return REFUSE(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                      "%zu bytes of parameters were given to a kernel that takes %zu", *size, most);
    return CUDA_SUCCESS;
}

static bool may_start_early(const CUlaunchConfig *config)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed;
    return false;
}

static struct kernel_work *make_work(const CUlaunchConfig *config, const struct function *function)
{
    const struct module *module = function->module;
    struct kernel_work *work =
        work_create(sizeof *work + function->info->param_bytes, function->info->name,
                    CU_GRAPH_NODE_TYPE_KERNEL, run_kernel);
    work->function = function->object.handle;
    work->launch = (struct engine_launch){
        .kernel = function->kernel,
        .gpu = module->object.context->gpu,
        .globals = module->globals ? module->globals->base : 0,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .dynamic_shared_bytes = config->sharedMemBytes,
        .params = work->parameters,
        .may_start_early = may_start_early(config),
    };
    return work;
}

/* A library's kernel takes its context from the stream. */
static CUresult find_function(CUfunction handle, CUstream stream_handle, struct function **function)
{
    struct context *context;
    struct stream *stream;
    TRY(stream_find(stream_handle, &stream));
    if (is_library_kernel(handle))
        return library_function((CUkernel)handle, stream->object.context, function);
    TRY(context_current(&context));
    FIND(*function, &function_type, handle);
    if ((*function)->module->object.context != context || stream->object.context != context)
        return REFUSE(CUDA_ERROR_INVALID_HANDLE, "%s or its stream is not of the current context",
                      (*function)->info->name);
    return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction handle, void **parameters,
                       void **extra)
{
    struct function *function;
    struct stream *stream;
    TRY(find_function(handle, config->hStream, &function));
    TRY(stream_find_usable(config->hStream, &stream));
    const struct engine_kernel_info *info = function->info;
    TRY(check_shape(config, function));
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(check_attribute(config, function, &config->attrs[i]));

    const void *packed = NULL;
    size_t packed_size = 0;
    TRY(find_packed(extra, info->param_bytes, &packed, &packed_size));
    if (info->param_count > 0 && !parameters == !packed)
        return REFUSE(CUDA_ERROR_INVALID_VALUE, "%s needs its parameters in exactly one form",
                      info->name);

    struct kernel_work *work = make_work(config, function);
    if (packed) {
        /* Nothing is promised about the bytes that were left out. */
        memset(work->parameters, PHYSICAL_DIRT, info->param_bytes);
        memcpy(work->parameters, packed, packed_size);
    }
    for (uint32_t i = 0; parameters && i < info->param_count; i++)
        memcpy(work->parameters + info->params[i].offset, parameters[i], info->params[i].size);
    stream_add(stream, &work->work);
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    if (blocking && strcmp(blocking, "1") == 0 && !stream->capture)
        wait_for_operation(stream->last);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER();
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return launch(&config, function, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **parameters)
{
    ENTER();
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x,      block_y,
                             block_z, shared_bytes, stream, &cooperative, 1};
    return launch(&config, function, parameters, NULL);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra)
{
    ENTER();
    REQUIRE(config && (config->attrs || config->numAttrs == 0));
    return launch(config, function, parameters, extra);
}
