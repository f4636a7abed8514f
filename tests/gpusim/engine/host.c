#include "tests/gpusim/engine/host.h"

#include "tests/gpusim/engine/races.h"

void host_hears(const struct gpusim_backing *backing, const struct signal *signal)
{
    if (backing->gpu != GPUSIM_HOST || signal->scope != SCOPE_SYSTEM)
        return;
    struct hearsay hearsay = hearsay_of(signal, SCOPE_SYSTEM);
    struct knowledge *heard = NULL, *known = NULL;
    hearsay_learn(&heard, &hearsay);
    if (!heard)
        return;
    /* Tasks start from what the host knows, so it must spell out the past of each that it names. */
    ledger_learn_from_host(&known);
    for (size_t i = 0; i < heard->count; i++) {
        uint32_t task = heard->items[i].task;
        if ((i == 0 || heard->items[i - 1].task != task) && !facts_reach(facts_of(known), task))
            ledger_learn_start(&known, task);
    }
    knowledge_merge(&known, heard);
    ledger_tell_host(facts_of(known));
    knowledge_drop(known);
    knowledge_drop(heard);
}

bool host_wrote(const struct gpusim_backing *backing, uint32_t latest, const void *bytes,
                unsigned size)
{
    static const uint8_t zeros[CELL_BYTES];
    uint64_t value = 0;
    if (backing->gpu != GPUSIM_HOST)
        return false;
    /* Otherwise each look at an abort flag that was never raised would hide races. */
    if (!latest)
        return memcmp(bytes, zeros, size) != 0;
    memcpy(&value, bytes, smaller(size, sizeof value));
    const struct signal *signal = signal_holding(latest, size, value);
    return !signal || signal->size != size || signal->value != value;
}

struct hearsay host_hearsay(void)
{
    return (struct hearsay){.facts = ledger_publish_host(), .distance = SCOPE_SYSTEM};
}

void engine_nic_accesses(const struct gpusim_region *region, uint64_t address, size_t size,
                         bool writes)
{
    if (!gpusim_options()->races)
        return;
    struct event event = ledger_nic_event();
    struct actor actor = {.task = event.task, .gpu = GPUSIM_HOST};
    ledger_learn_from_host(&actor.start);
    struct touch touch = {.actor = &actor,
                          .event = event,
                          .kind = writes ? TOUCH_WRITE : TOUCH_READ,
                          .size = CELL_BYTES,
                          .element_size = 1,
                          .backing = &region->copies[0],
                          .base = region->base};
    races_check_range(&touch, address, size);
    knowledge_drop(actor.start);
    struct fact done = {event.task, .time = event.time, .warps = LANE(0), .lanes = ALL_LANES};
    ledger_tell_host((struct facts){&done, 1});
}
