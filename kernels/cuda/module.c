#include "kernels/cuda/module.h"

#include "kernels/cuda/geometry.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

extern const char kernel_image[];

struct module {
    LIST_ENTRY(module) link;
    CUcontext context;
    unsigned users;
    CUmodule handle;
    CUfunction kernels[ALGORITHM_COUNT];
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
    return STATUS_OK;
}

static enum status load(CUcontext context, struct module **loaded)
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

static struct module *share_loaded(CUcontext context)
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
    *module = share_loaded(context);
    if (*module)
        return STATUS_OK;
    TRY(load(context, module));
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

static uint32_t threads_for(const struct plan *plan, uint32_t ranks)
{
    if (!algorithm_uses_flags(plan->algorithm))
        return BULK_THREADS;
    uint32_t tiles = ranks * divide_up(plan->work.part_bytes, TILE_LINES * LINE_DATA_BYTES);
    return smaller(tiles, WORKER_WARPS) * WARP_THREADS;
}

enum status module_launch(const struct module *module, const struct plan *plan,
                          const struct domain *domain, CUstream stream)
{
    struct launch launch = {plan->work, *domain};
    void *parameters[] = {&launch};
    return CUDA(cuLaunchKernel, module->kernels[plan->algorithm], plan->work.lanes, 1, 1,
                threads_for(plan, domain->layout.ranks), 1, 1, 0, stream, parameters, NULL);
}
