#include "kernels/cuda/module.h"

extern const char kernel_image[];

enum { BRIEF_KERNEL = ALGORITHM_COUNT, BATCH_KERNEL, SETUP_KERNEL };

#define NAME(constant, algorithm) "tutti_" #algorithm,
static struct image image = {
    kernel_image,
    .names = {FOR_EACH_ALGORITHM(NAME) "tutti_exchange_brief", "tutti_batch", "tutti_setup"}};

enum status module_load(void)
{
    return image_load(&image);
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

/* Whether algorithms/brief.h can run it. */
static bool is_brief(const struct work *work, const struct layout *layout)
{
    if (work->algorithm != EXCHANGE_MESSAGES || work->queues * WARP_THREADS > MOST_BRIEF_THREADS)
        return false;
    uint32_t most = smaller(MOST_BRIEF_BYTES, layout->ring_slack - CACHE_LINE_BYTES);
    for (uint32_t i = 0; i < work->queues; i++)
        if (work_messages(work)[i].next || work_messages(work)[i].share > most)
            return false;
    return true;
}

enum status module_launch(const union batch *batch, struct venue venue)
{
    const struct batch_head *head = &batch->head;
    struct launch launch = {BATCH_KERNEL, batch_lanes(head), BULK_THREADS, batch, BATCH_BYTES};
    size_t bytes = offsetof(struct batch_head, first) + head->first.record_bytes;
    if (head->works == 1 && bytes <= SHORT_BATCH_BYTES) {
        const struct work *work = &head->first;
        bool brief = is_brief(work, &head->domain.layout);
        launch.kernel = brief ? BRIEF_KERNEL : work->algorithm;
        launch.threads =
            brief ? work->queues * WARP_THREADS : threads_for(work, head->domain.layout.ranks);
        launch.bytes = bytes;
    }
    return image_launch(&image, launch, venue);
}

enum status module_copy(const struct setup_copy *copy)
{
    return image_run(&image, (struct launch){SETUP_KERNEL, 1, WARP_THREADS, copy, sizeof *copy});
}
