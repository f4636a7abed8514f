#include "tests/gpusim/engine/knowledge.h"

#include <stdlib.h>

static uint64_t key_of(const struct fact *fact)
{
    return (uint64_t)fact->task << 32 | fact->block;
}

void knowledge_drop(struct knowledge *knowledge)
{
    if (knowledge && --knowledge->references == 0)
        free(knowledge);
}

/* For facts about the same block. */
static bool implies(const struct fact *a, const struct fact *b)
{
    return a->time >= b->time && a->aliased >= b->aliased && !(b->warps & ~a->warps) &&
           !(b->lanes & ~a->lanes);
}

/* Adds a fact that sorts no earlier than the last. Returns false if it says nothing new. */
static bool append(struct knowledge *k, const struct fact *fact)
{
    while (k->count > 0) {
        const struct fact *last = &k->items[k->count - 1];
        bool superseded = last->task == fact->task
                              ? fact->block == WHOLE_TASK && last->block != WHOLE_TASK
                              : QUEUE_OF(last->task) == QUEUE_OF(fact->task);
        if (!superseded)
            break;
        k->count--;
    }
    size_t first = k->count;
    for (; first > 0 && key_of(&k->items[first - 1]) == key_of(fact); first--)
        if (implies(&k->items[first - 1], fact))
            return false;

    struct fact added = *fact;
    size_t kept = first;
    for (size_t i = first; i < k->count; i++) {
        const struct fact *old = &k->items[i];
        if (old->time == added.time && old->warps == added.warps && old->aliased == added.aliased)
            added.lanes |= old->lanes;
        else if (!implies(&added, old))
            k->items[kept++] = *old;
    }
    k->items[kept] = added;
    k->count = kept + 1;
    return true;
}

static struct knowledge *new_knowledge(size_t capacity)
{
    struct knowledge *k = ptx_allocate(sizeof *k + capacity * sizeof k->items[0]);
    k->references = 1;
    k->published = 0;
    k->count = 0;
    return k;
}

/* Whether `next` makes every fact that sorts before it on the queue of `fact` needless. */
static bool supersedes(const struct fact *next, const struct fact *fact)
{
    return QUEUE_OF(next->task) == QUEUE_OF(fact->task) &&
           (next->task > fact->task || next->block == WHOLE_TASK);
}

void knowledge_learn(struct knowledge **knowledge, struct facts facts)
{
    if (facts.count == 0)
        return;
    struct facts old = facts_of(*knowledge);
    struct knowledge *joined = new_knowledge(old.count + facts.count);
    bool grew = false;
    size_t i = 0;
    for (const struct fact *fact = facts.items; fact < facts.items + facts.count; fact++) {
        for (; i < old.count && key_of(&old.items[i]) <= key_of(fact); i++)
            append(joined, &old.items[i]);
        if (i == old.count || !supersedes(&old.items[i], fact))
            grew |= append(joined, fact);
    }
    for (; grew && i < old.count; i++)
        append(joined, &old.items[i]);
    knowledge_drop(grew ? *knowledge : joined);
    if (grew)
        *knowledge = joined;
}

void knowledge_learn_one(struct knowledge **knowledge, struct fact fact)
{
    knowledge_learn(knowledge, (struct facts){&fact, 1});
}

void knowledge_merge(struct knowledge **knowledge, struct knowledge *other)
{
    if (!*knowledge)
        *knowledge = knowledge_share(other);
    else if (*knowledge != other)
        knowledge_learn(knowledge, facts_of(other));
}

void knowledge_mark_aliased(struct knowledge **knowledge)
{
    struct facts old = facts_of(*knowledge);
    struct knowledge *marked = new_knowledge(old.count);
    for (size_t i = 0; i < old.count; i++) {
        struct fact fact = old.items[i];
        fact.aliased = true;
        append(marked, &fact);
    }
    knowledge_drop(*knowledge);
    *knowledge = marked;
}

static size_t first_from(struct facts facts, const struct fact *wanted)
{
    size_t low = 0;
    for (size_t high = facts.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (key_of(&facts.items[middle]) < key_of(wanted))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool facts_reach(struct facts facts, uint32_t task)
{
    size_t first = first_from(facts, &(struct fact){.task = task});
    return first < facts.count && QUEUE_OF(facts.items[first].task) == QUEUE_OF(task);
}

lanes_t facts_cover(struct facts facts, struct event event, bool needs_alias_fence)
{
    struct fact wanted = {.task = event.task, .block = event.block};
    size_t low = first_from(facts, &wanted);
    if (low < facts.count && supersedes(&facts.items[low], &wanted))
        return ALL_LANES; /* the end of a task also orders aliases */
    lanes_t lanes = 0;
    for (size_t i = low; i < facts.count && key_of(&facts.items[i]) == key_of(&wanted); i++) {
        const struct fact *fact = &facts.items[i];
        if (fact->time >= event.time && fact->warps >> event.warp & 1 &&
            fact->aliased >= needs_alias_fence)
            lanes |= fact->lanes;
    }
    return lanes;
}
