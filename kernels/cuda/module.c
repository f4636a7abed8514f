#include "kernels/cuda/module.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

extern const char kernel_image[];

struct module {
    LIST_ENTRY(module) link;
    unsigned long long context; /* its id, which a reset changes while the handle stays */
    unsigned users;
    CUmodule handle;
    CUfunction kernels[ALGORITHM_COUNT];
    CUfunction batch_kernel;
    CUfunction setup_kernel;
};

static LIST_HEAD(, module) modules;
static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;

static enum status load_kernels(struct module *module)
{
    static const char *const names[] = {
#define NAME(constant, algorithm) "tutti_" #algorithm,
        FOR_EACH_ALGORITHM(NAME)
#undef NAME
    };
    for (enum algorithm algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++)
        TRY(CUDA(cuModuleGetFunction, &module->kernels[algorithm], module->handle,
                 names[algorithm]));
    TRY(CUDA(cuModuleGetFunction, &module->setup_kernel, module->handle, "tutti_setup"));
    return CUDA(cuModuleGetFunction, &module->batch_kernel, module->handle, "tutti_batch");
}

static enum status load(unsigned long long context, struct module **loaded)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return fail_out_of_memory();
    enum status status = CUDA(cuModuleLoadData, &module->handle, kernel_image);
    if (status != STATUS_OK)
        goto free_module;
    status = load_kernels(module);
    if (status != STATUS_OK)
        goto unload;
    module->context = context;
    module->users = 1;
    *loaded = module;
    return STATUS_OK;

unload:
    driver.cuModuleUnload(module->handle);
free_module:
    free(module);
    return status;
}

static struct module *share_loaded(unsigned long long context)
{
    struct module *module;
    pthread_mutex_lock(&modules_lock);
    LIST_FOREACH (module, &modules, link)
        if (module->context == context)
            break;
    if (module)
        module->users++;
    pthread_mutex_unlock(&modules_lock);
    return module;
}

/* Loading can wait for the device, so no lock is held meanwhile. Two ranks that race to load in one
 * context each get a copy, which does no harm. */
enum status module_acquire(CUcontext context, struct module **module)
{
    unsigned long long id;
    TRY(CUDA(cuCtxGetId, context, &id));
    *module = share_loaded(id);
    if (*module)
        return STATUS_OK;
    TRY(load(id, module));
    pthread_mutex_lock(&modules_lock);
    LIST_INSERT_HEAD(&modules, *module, link);
    pthread_mutex_unlock(&modules_lock);
    return STATUS_OK;
}

void module_release(struct module *module)
{
    pthread_mutex_lock(&modules_lock);
    bool last = --module->users == 0;
    if (last)
        LIST_REMOVE(module, link);
    pthread_mutex_unlock(&modules_lock);
    if (last) {
        driver.cuModuleUnload(module->handle);
        free(module);
    }
}

static uint32_t threads_for(const struct work *work, uint32_t ranks)
{
    if (!algorithm_uses_flags(work->algorithm))
        return BULK_THREADS;
    if (work->norm_offset)
        return MOST_FLAG_THREADS;
    uint32_t tiles = ranks * divide_up(work->part_bytes, TILE_LINES * LINE_DATA_BYTES);
    return (smaller(tiles, MOST_FLAG_WARPS) + 1) * WARP_THREADS;
}

enum status module_launch(const struct module *module, const union batch *batch, CUstream stream)
{
    const struct batch_head *head = &batch->head;
    size_t bytes = offsetof(struct batch_head, first) + head->first.record_bytes;
    bool is_short = head->works == 1 && bytes <= SHORT_BATCH_BYTES;
    if (!is_short)
        bytes = BATCH_BYTES;
    void *parameters[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)batch,
                          CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    return CUDA(cuLaunchKernel,
                is_short ? module->kernels[head->first.algorithm] : module->batch_kernel,
                batch_lanes(head), 1, 1,
                is_short ? threads_for(&head->first, head->domain.layout.ranks) : BULK_THREADS, 1,
                1, 0, stream, NULL, parameters);
}

enum status module_copy(const struct module *module, const struct setup_copy *copy)
{
    CUstream stream;
    TRY(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    enum status status = CUDA(cuLaunchKernel, module->setup_kernel, 1, 1, 1, WARP_THREADS, 1, 1, 0,
                              stream, (void *[]){(void *)copy}, NULL);
    if (status == STATUS_OK)
        status = CUDA(cuStreamSynchronize, stream);
    driver.cuStreamDestroy(stream);
    return status;
}
