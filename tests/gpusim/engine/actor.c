#include "tests/gpusim/engine/actor.h"

#include <stdlib.h>

void actor_begin(struct actor *actor, const char *name, int gpu, const struct engine_clock *clock)
{
    *actor = (struct actor){.gpu = gpu};
    knowledge_learn(&actor->start, facts_of(clock->known));
    actor->entry = ledger_begin_task(name, gpu, &actor->start);
    actor->task = actor->entry->task;
    struct facts start = facts_of(actor->start);
    for (size_t i = 0; i < start.count; i++)
        actor->finished[QUEUE_OF(start.items[i].task)] =
            start.items[i].task - (start.items[i].block != WHOLE_TASK);
    actor->finished[QUEUE_OF(actor->task)] = actor->task - 1;
}

static struct facts past_of(struct actor *actor, uint32_t task)
{
    for (size_t i = actor->past_count; i-- > 0;)
        if (actor->pasts[i].task == task)
            return facts_of(actor->pasts[i].known);
    struct knowledge *known = NULL;
    ledger_learn_start(&known, task);
    APPEND(actor->pasts, actor->past_count) = (struct past){task, known};
    return facts_of(known);
}

static bool starts_foreign_task(const struct actor *actor, struct facts facts, size_t i)
{
    uint32_t task = facts.items[i].task;
    return task != actor->task && (i == 0 || facts.items[i - 1].task != task);
}

void actor_end(struct actor *actor, struct knowledge *learned, struct engine_clock *clock)
{
    struct facts facts = facts_of(learned);
    knowledge_learn(&clock->known, facts_of(actor->start));
    knowledge_learn_one(&clock->known, (struct fact){.task = actor->task, .block = WHOLE_TASK});
    knowledge_learn(&clock->known, facts);
    for (size_t i = 0; i < facts.count; i++)
        if (starts_foreign_task(actor, facts, i))
            ledger_learn_start(&clock->known, facts.items[i].task);
    ledger_end_task(actor->task);

    for (size_t i = 0; i < actor->past_count; i++)
        knowledge_drop(actor->pasts[i].known);
    free(actor->pasts);
    knowledge_drop(actor->start);
}

lanes_t actor_knows(struct actor *actor, const struct knowledge *learned, struct event event,
                    bool needs_alias_fence)
{
    if (actor_follows(actor, event.task))
        return ALL_LANES;
    struct facts facts = facts_of(learned);
    lanes_t lanes = facts_cover(facts, event, needs_alias_fence);
    /* A path through the start of a task needs no alias fence. */
    if (lanes != ALL_LANES)
        lanes |= facts_cover(facts_of(actor->start), event, false);
    for (size_t i = 0; i < facts.count && lanes != ALL_LANES; i++)
        if (starts_foreign_task(actor, facts, i))
            lanes |= facts_cover(past_of(actor, facts.items[i].task), event, false);
    return lanes;
}

struct hearsay hearsay_of(const struct signal *signal, enum scope distance)
{
    const struct released *released = &signal->released[distance - SCOPE_BLOCK];
    struct hearsay hearsay = {
        .writer.task = signal->task, .facts = released->facts, .distance = distance};
    if (released->time) {
        hearsay.writer = (struct event){signal->task, signal->block, signal->warp, released->time};
        hearsay.writer_lanes = signal->lanes;
    }
    return hearsay;
}

void hearsay_learn(struct knowledge **learned, const struct hearsay *hearsay)
{
    const struct event *writer = &hearsay->writer;
    struct facts facts;
    if (!ledger_fetch(hearsay->facts, &facts)) {
        ledger_learn_from_host(learned);
        knowledge_learn_one(learned, (struct fact){.task = writer->task, .block = WHOLE_TASK});
        return;
    }
    knowledge_learn(learned, facts);
    if (writer->time)
        knowledge_learn_one(learned,
                            (struct fact){writer->task, writer->block, writer->time,
                                          LANE(writer->warp), hearsay->writer_lanes, false});
}
