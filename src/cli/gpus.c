#include "src/cli/gpus.h"

#include "src/comm/gpu_memory.h"
#include "src/comm/gpu_profile.h"

enum status gpus_count(uint32_t *count)
{
    int found;
    TRY(driver_load());
    TRY(CUDA(cuDeviceGetCount, &found));
    *count = found;
    return STATUS_OK;
}

static enum status describe(const struct context *context, struct profile *profile, char *name)
{
    TRY(CUDA(cuDeviceGetName, name, GPU_NAME_BYTES, context->device));
    TRY(gpu_profile_fill(context->device, profile));
    return gpu_profile_add_clique(context, profile);
}

enum status gpus_describe(uint32_t gpu, struct profile *profile, char name[GPU_NAME_BYTES])
{
    struct context context;
    TRY(context_open((int)gpu, &context));
    enum status status = describe(&context, profile, name);
    context_close(&context);
    return status;
}

bool gpus_are_peers(uint32_t gpu, uint32_t other)
{
    CUdevice from, to;
    int reaches;
    return driver.cuDeviceGet(&from, (int)gpu) == CUDA_SUCCESS &&
           driver.cuDeviceGet(&to, (int)other) == CUDA_SUCCESS &&
           driver.cuDeviceCanAccessPeer(&reaches, from, to) == CUDA_SUCCESS && reaches;
}

enum status gpus_lend_pool(uint32_t gpu, const struct profile *profile, size_t bytes, bool on_gpu,
                           enum status (*use)(void *context, const struct region *pool),
                           void *context)
{
    struct context own;
    struct visit visit;
    TRY(context_open((int)gpu, &own));
    enum status status = context_enter(&own, &visit);
    if (status == STATUS_OK) {
        struct reservation pool = {0};
        bool with_dmabuf = profile->settings.values[SETTING_DMABUF_ENABLE];
        status = on_gpu ? gpu_reserve_for_nic(own.device, bytes, with_dmabuf, &pool)
                        : gpu_reserve_pinned(bytes, &pool);
        if (status == STATUS_OK)
            status = use(context, &pool.region);
        gpu_release(&pool);
        context_leave(&visit);
    }
    context_close(&own);
    return status;
}
