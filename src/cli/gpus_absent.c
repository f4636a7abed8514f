/* Stands in for gpus.c in a build without the CUDA Toolkit. With no GPU counted, nothing else is
 * called. */
#include "src/cli/gpus.h"

static enum status refuse(void)
{
    return fail(STATUS_USAGE,
                "This Tutti was built --without-cuda. Rebuild it with a CUDA Toolkit.");
}

/* NOLINTBEGIN(readability-non-const-parameter) */
enum status gpus_count(uint32_t *count)
{
    (void)count;
    return refuse();
}

enum status gpus_describe(uint32_t gpu, struct profile *profile, char name[GPU_NAME_BYTES])
{
    (void)gpu, (void)profile, (void)name;
    return refuse();
}
/* NOLINTEND(readability-non-const-parameter) */

bool gpus_are_peers(uint32_t gpu, uint32_t other)
{
    (void)gpu, (void)other;
    return false;
}

enum status gpus_lend_pool(uint32_t gpu, const struct profile *profile, size_t bytes, bool on_gpu,
                           enum status (*use)(void *context, const struct region *pool),
                           void *context)
{
    (void)gpu, (void)profile, (void)bytes, (void)on_gpu, (void)use, (void)context;
    return refuse();
}
