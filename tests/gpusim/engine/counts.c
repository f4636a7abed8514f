/* The counts of --stats. docs/races.md defines each. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "tests/gpusim/engine/tracking.h"

/* Another task whose signal this launch has read. */
struct acquaintance {
    uint32_t task;
    bool same_call;
};

/* A launch's line waits for the bytes that its partners are still moving. */
struct line {
    char *head;
    struct counts counts;
    uint32_t traffic;
    struct line *next;
};

static struct {
    pthread_mutex_t lock;
    struct line *first;
    struct line **end;
    size_t count;
} held = {PTHREAD_MUTEX_INITIALIZER, NULL, &held.first, 0};

void counts_launch_starts(struct launch *launch)
{
    struct launch_order *order = launch->order;
    if (!gpusim_options()->stats)
        return;
    order->traffic = ledger_new_traffic(launch->request.gpu);
    order->actor.entry->traffic = order->traffic->index;
}

static void raise_to(uint16_t *count, unsigned value)
{
    *count = smaller(larger(*count, value), UINT16_MAX);
}

static bool crosses_link(const struct access *a)
{
    return access_is_remote(a) && a->backing->gpu != GPUSIM_HOST;
}

static void count_host_accesses(const struct access *a)
{
    if (a->backing->gpu == GPUSIM_HOST)
        a->warp->launch->order->counts.host_accesses += __builtin_popcount(a->lanes);
}

void counts_read(const struct access *a, lanes_t repeating)
{
    struct launch_order *order = a->warp->launch->order;
    if (!order->traffic)
        return;
    if (!a->writes && a->in->memory.scope)
        glances_note(a, repeating);
    else if (!a->writes)
        count_host_accesses(a);
    if (!crosses_link(a))
        return;
    lanes_t lanes = a->lanes & ~repeating;
    uint64_t bytes = (uint64_t)a->size * __builtin_popcount(lanes);
    order->traffic->taken_from[a->backing->gpu] += bytes;
    if (a->copy > 0)
        return;
    order->counts.link_bytes_in += bytes;
    FOR_LANES (lane, lanes) {
        struct chain *chain = &a->warp->order->chains[lane];
        raise_to(&chain->hops_in_flight, chain->hops + 2);
        if (a->in->memory.acquires)
            chain->hops = chain->hops_in_flight;
    }
}

void counts_write(const struct access *a)
{
    struct launch_order *order = a->warp->launch->order;
    if (!order->traffic)
        return;
    count_host_accesses(a);
    if (!crosses_link(a))
        return;
    uint64_t bytes = (uint64_t)a->size * __builtin_popcount(a->lanes);
    order->traffic->sent_to[a->backing->gpu] += bytes;
    if (a->copy > 0)
        return;
    order->counts.link_bytes_out += bytes;
    FOR_LANES (lane, a->lanes) {
        struct chain *chain = &a->warp->order->chains[lane];
        raise_to(&chain->fences_owed, chain->fences + 1);
        order->counts.hops =
            larger(order->counts.hops, larger(chain->hops, chain->hops_in_flight) + 1);
    }
}

void counts_release(struct warp *warp, lanes_t lanes, enum scope scope)
{
    if (!warp->launch->order->traffic)
        return;
    FOR_LANES (lane, lanes) {
        struct chain *chain = &warp->order->chains[lane];
        raise_to(&chain->hops, chain->hops_in_flight);
        if (scope == SCOPE_SYSTEM)
            raise_to(&chain->fences, chain->fences_owed);
    }
}

void counts_gather(const struct warp *warp, lanes_t lanes, struct chain *chain)
{
    if (!warp->launch->order->traffic)
        return;
    FOR_LANES (lane, lanes) {
        const struct chain *own = &warp->order->chains[lane];
        raise_to(&chain->hops, larger(own->hops, own->hops_in_flight));
        raise_to(&chain->fences, own->fences);
        raise_to(&chain->fences_owed, own->fences_owed);
    }
}

void counts_spread(struct warp *warp, lanes_t lanes, struct chain chain)
{
    if (warp->launch->order->traffic)
        FOR_LANES (lane, lanes)
            warp->order->chains[lane] = chain;
}

void counts_tell(const struct access *a, lanes_t lanes, struct signal *signal)
{
    struct chain chain = {0};
    counts_gather(a->warp, lanes, &chain);
    raise_to(&signal->hops, chain.hops + crosses_link(a));
    signal->fences = chain.fences;
}

static void pair(struct traffic *mine, const struct traffic *theirs)
{
    struct pairing *pairing = ledger_pairing(mine->gpu, theirs->gpu);
    if (mine->index > pairing->mine)
        *pairing =
            (struct pairing){mine->index, 0, larger(pairing->theirs, pairing->theirs_before)};
    uint32_t *latest = mine->index == pairing->mine ? &pairing->theirs : &pairing->theirs_before;
    *latest = larger(*latest, theirs->index);

    for (uint32_t i = 0; i < mine->partner_count; i++)
        if (mine->partners[i] == theirs->index)
            return;
    if (mine->partner_count < MAX_PARTNERS) {
        mine->partners[mine->partner_count] = theirs->index;
        mine->partner_count++;
    }
}

/* Another GPU's launch belongs to an earlier call if it, or one after it, has talked to an earlier
 * launch of this GPU. Otherwise the two are partners from now on. */
static bool introduce(struct traffic *mine, uint32_t task)
{
    const struct task_entry *entry = ledger_task(task);
    struct traffic *theirs = entry ? ledger_traffic(entry->traffic) : NULL;
    if (!theirs)
        return false;
    ledger_lock(0);
    const struct pairing *pairing = ledger_pairing(mine->gpu, theirs->gpu);
    bool same_call = theirs->index > larger(pairing->theirs_before,
                                            pairing->mine < mine->index ? pairing->theirs : 0);
    if (same_call) {
        pair(mine, theirs);
        pair(theirs, mine);
    }
    ledger_unlock(0);
    return same_call;
}

static bool is_same_call(struct launch_order *order, uint32_t task)
{
    if (task == order->actor.task || actor_follows(&order->actor, task))
        return task == order->actor.task;
    for (size_t i = 0; i < order->acquaintance_count; i++)
        if (order->acquaintances[i].task == task)
            return order->acquaintances[i].same_call;
    bool same_call = introduce(order->traffic, task);
    APPEND(order->acquaintances, order->acquaintance_count) =
        (struct acquaintance){task, same_call};
    return same_call;
}

void counts_hear(const struct access *a, lanes_t lanes, const struct signal *signal)
{
    struct launch_order *order = a->warp->launch->order;
    struct chain longest = {0};
    /* The value of a counter that many update depends on all of them. */
    for (int i = 0;
         order->traffic && signal && i < MAX_PARTNERS && is_same_call(order, signal->task); i++) {
        raise_to(&longest.hops, signal->hops + (crosses_link(a) ? 2 : 0));
        raise_to(&longest.fences, signal->fences);
        signal = signal->is_update ? ledger_signal(signal->previous) : NULL;
    }
    if (!longest.hops && !longest.fences)
        return;
    FOR_LANES (lane, lanes) {
        raise_to(&a->warp->order->chains[lane].hops, longest.hops);
        raise_to(&a->warp->order->chains[lane].fences, longest.fences);
    }
}

void counts_block_ends(const struct block *block)
{
    struct counts *counts = &block->launch->order->counts;
    struct chain longest = {0};
    for (uint32_t i = 0; block->launch->order->traffic && i < block->launch->warp_count; i++) {
        const struct warp *warp = &block->warps[i];
        counts_gather(warp, ALL_LANES, &longest);
        for (unsigned lane = 0; lane < LANES; lane++) {
            counts->instructions += warp->executed[lane];
            counts->longest_thread = larger(counts->longest_thread, warp->executed[lane]);
        }
    }
    counts->hops = larger(counts->hops, longest.hops);
    counts->fences = larger(counts->fences, longest.fences);
}

/* Adds what the switch and the partners moved over this GPU's link. */
static void add_passive_bytes(const struct traffic *mine, struct counts *counts)
{
    enum { PATIENCE_MS = 200 };
    counts->link_bytes_in += mine->sent_to[mine->gpu];
    counts->link_bytes_out += mine->taken_from[mine->gpu];
    int waited = 0;
    for (uint32_t i = 0; i < mine->partner_count; i++) {
        const struct traffic *theirs = ledger_traffic(mine->partners[i]);
        if (!theirs)
            continue;
        while (!theirs->finished && waited++ < PATIENCE_MS)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        counts->link_bytes_in += theirs->sent_to[mine->gpu];
        counts->link_bytes_out += theirs->taken_from[mine->gpu];
    }
}

static void write_line(struct line *line)
{
    struct counts *c = &line->counts;
    const struct traffic *traffic = ledger_traffic(line->traffic);
    if (traffic)
        add_passive_bytes(traffic, c);
    char *text = ptx_format("{%s, \"instructions\": %" PRIu64 ", \"longest_thread\": %" PRIu64
                            ", \"failed_polls\": %" PRIu64 ", \"link_bytes_out\": %" PRIu64
                            ", \"link_bytes_in\": %" PRIu64 ", \"hops\": %u, \"fences\": %u"
                            ", \"host_accesses\": %" PRIu64 ", \"host_polls\": %" PRIu64
                            ", \"patience\": %u, \"host_faults\": %" PRIu64 "}",
                            line->head, c->instructions, c->longest_thread, c->failed_polls,
                            c->link_bytes_out, c->link_bytes_in, c->hops, c->fences,
                            c->host_accesses, c->host_polls, c->patience,
                            gpusim_options()->confidential ? c->host_accesses + c->host_polls : 0);
    gpusim_write_stats(text);
    free(text);
    free(line->head);
    free(line);
}

static void write_all_but(size_t kept)
{
    pthread_mutex_lock(&held.lock);
    for (; held.count > kept; held.count--) {
        struct line *line = held.first;
        held.first = line->next;
        if (!held.first)
            held.end = &held.first;
        write_line(line);
    }
    pthread_mutex_unlock(&held.lock);
}

void counts_launch_ends(struct launch *launch)
{
    enum { HELD_LINES = 128 };
    struct launch_order *order = launch->order;
    if (!order->traffic)
        return;
    free(order->acquaintances);
    order->traffic->finished = true;
    struct line *line = ptx_zeroed(sizeof *line);
    /* A PTX name has no character that JSON escapes. */
    line->head = ptx_format(
        "\"kernel\": \"%s\", \"device\": %d, \"launch\": %u, \"blocks\": %" PRIu64
        ", \"threads\": %u, \"may_start_early\": %s",
        launch->request.kernel->info.name, launch->request.gpu, order->traffic->index,
        launch->block_count, launch->threads, launch->request.may_start_early ? "true" : "false");
    line->counts = order->counts;
    line->traffic = order->traffic->index;
    pthread_mutex_lock(&held.lock);
    *held.end = line;
    held.end = &line->next;
    held.count++;
    pthread_mutex_unlock(&held.lock);
    write_all_but(HELD_LINES);
}

void engine_flush_stats(void)
{
    write_all_but(0);
}
