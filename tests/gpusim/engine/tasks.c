/* Clocks, and operations other than kernels. A task is checked as one thread outside every GPU. */
#include <stdlib.h>

#include "tests/gpusim/engine/host.h"
#include "tests/gpusim/engine/races.h"

struct engine_task {
    struct actor actor;
    struct knowledge *learned;
    uint32_t time;
    int gpu; /* whose addresses it uses */
};

struct engine_clock *engine_clock_new(void)
{
    const struct gpusim_options *options = gpusim_options();
    return options->races || options->stats ? ptx_zeroed(sizeof(struct engine_clock)) : NULL;
}

void engine_clock_free(struct engine_clock *clock)
{
    if (clock)
        knowledge_drop(clock->known);
    free(clock);
}

void engine_clock_join(struct engine_clock *clock, const struct engine_clock *other)
{
    if (clock && other && clock != other)
        knowledge_learn(&clock->known, facts_of(other->known));
}

void engine_host_observed(const struct engine_clock *clock)
{
    if (clock && clock->known)
        ledger_tell_host(facts_of(clock->known));
}

void engine_host_enqueues(struct engine_clock *clock)
{
    if (clock)
        ledger_learn_from_host(&clock->known);
}

struct engine_task *engine_task_begin(const char *name, int gpu, const struct engine_clock *clock)
{
    if (!clock)
        return NULL;
    struct engine_task *task = ptx_zeroed(sizeof *task);
    char *title = ptx_format("%s for GPU %d", name, gpu);
    actor_begin(&task->actor, title, GPUSIM_HOST, clock);
    free(title);
    task->time = 1;
    task->gpu = gpu;
    return task;
}

void engine_task_end(struct engine_task *task, struct engine_clock *clock)
{
    if (!task)
        return;
    actor_end(&task->actor, task->learned, clock);
    knowledge_drop(task->learned);
    free(task);
}

static bool find(const struct engine_task *task, uint64_t address, struct gpusim_region *region)
{
    return task && !gpusim_resolve(task->gpu, address, region) && region->copy_count > 0 &&
           region->copies[0].shadow;
}

static struct touch touch_of(struct engine_task *task, const struct gpusim_region *region,
                             bool writes)
{
    return (struct touch){.actor = &task->actor,
                          .learned = task->learned,
                          .event = {.task = task->actor.task, .time = task->time},
                          .kind = writes ? TOUCH_WRITE : TOUCH_READ,
                          .multicast = region->multicast,
                          .size = CELL_BYTES,
                          .element_size = 1,
                          .backing = &region->copies[0],
                          .base = region->base};
}

/* Of a long range only the ends are checked. Clearing an arena would otherwise fill its shadow. */
static void check_range(struct engine_task *task, uint64_t address, uint64_t size, bool writes)
{
    enum { LONG = 1 << 20, END = 32 << 10 };
    if (size > LONG) {
        check_range(task, address, END, writes);
        check_range(task, address + size - END, END, writes);
        return;
    }
    struct gpusim_region region;
    while (size > 0 && gpusim_options()->races && find(task, address, &region)) {
        uint64_t part = smaller(size, region.base + region.size - address);
        struct touch touch = touch_of(task, &region, writes);
        races_check_range(&touch, address, part);
        address += part;
        size -= part;
    }
}

void engine_task_reads(struct engine_task *task, uint64_t address, size_t size)
{
    check_range(task, address, size, false);
}

void engine_task_writes(struct engine_task *task, uint64_t address, size_t size)
{
    check_range(task, address, size, true);
}

static void check_word(struct engine_task *task, const struct gpusim_region *region,
                       uint64_t address, size_t size, bool writes)
{
    struct touch touch = touch_of(task, region, writes);
    touch.scope = SCOPE_SYSTEM;
    touch.element_size = size;
    if (gpusim_options()->races)
        races_check_range(&touch, address, size);
}

void engine_task_releases(struct engine_task *task, uint64_t address, size_t size, uint64_t value)
{
    struct gpusim_region region;
    if (!find(task, address, &region))
        return;
    struct released released = {ledger_publish(task->learned), task->time++};
    check_word(task, &region, address, size, true);
    _Atomic uint32_t *word = signal_word(&region.copies[0], region.base, address);
    uint64_t old = 0;
    memcpy(&old, region.copies[0].data + (address - region.base), size);
    struct signal signal = {.task = task->actor.task,
                            .size = size,
                            .time = task->time,
                            .lanes = LANE(0),
                            .released = {released, released, released},
                            .value = value,
                            .scope = SCOPE_SYSTEM};
    host_hears(&region.copies[0], &signal);
    signal_replace(word, &signal, old);
}

void engine_task_acquires(struct engine_task *task, uint64_t address, size_t size, uint64_t value)
{
    struct gpusim_region region;
    if (!find(task, address, &region))
        return;
    uint32_t latest = *signal_word(&region.copies[0], region.base, address);
    if (host_wrote(&region.copies[0], latest, &value, size))
        ledger_learn_from_host(&task->learned);
    struct signal *signal = signal_holding(latest, size, value);
    if (signal && signal->scope == SCOPE_SYSTEM) {
        struct hearsay hearsay = hearsay_of(signal, SCOPE_SYSTEM);
        hearsay_learn(&task->learned, &hearsay);
        signal->seen = true;
    }
    check_word(task, &region, address, size, false);
}
