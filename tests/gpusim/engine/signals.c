/* Loads, stores and atomics under --races or --stats: how strong writes reach their readers.
 *
 * A scalar strong load returns the oldest value that the memory model allows, and a thread that
 * polls is handed the later ones one at a time. So a waiter learns no more from a counter than it
 * waited for, however far the writer has run ahead: races stay visible, and hops are not inflated.
 */
#include <stdlib.h>

#include "tests/gpusim/engine/host.h"
#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/tracking.h"

enum { MAX_LAG = 256, MAX_STALE_READS = 200, RECENT_PENDING = 24 };

static bool is_tracked(const struct access *a)
{
    return a->backing->shadow != NULL;
}

static bool is_scalar_word(const struct access *a)
{
    return a->in->memory.count == 1 && a->size >= WORD_BYTES;
}

static _Atomic uint32_t *words_of(const struct access *a, unsigned lane, unsigned offset)
{
    return signal_word(a->backing, a->region->base, a->addresses[lane] + offset);
}

static uint64_t value_in(const uint8_t *bytes, unsigned size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static uint32_t site_of(const struct access *a)
{
    const struct code *code = a->warp->frame->code;
    struct origin *origin = &code->origins[a->in - code->instrs];
    if (!origin->site) {
        char *text = code_describe(code, a->in);
        origin->site = ledger_intern(text) + 1;
        free(text);
    }
    return origin->site - 1;
}

static void check_races(const struct access *a, enum touch_kind kind)
{
    const struct warp *warp = a->warp;
    struct launch_order *launch = warp->launch->order;
    if (!launch->races)
        return;
    const struct memory_form *form = &a->in->memory;
    struct touch touch = {
        .actor = &launch->actor,
        .event = {launch->actor.task, warp->block->order->id, warp->index,
                  warp->block->order->time},
        .site = site_of(a),
        .kind = kind,
        .multicast = a->region->multicast,
        .shared = a->region->space == SPACE_SHARED,
        .scope = form->scope,
        .size = a->size,
        .element_size = form->indivisible ? a->size : type_bytes(a->in->type),
        .backing = a->backing,
        .base = a->region->base,
    };
    for (uint32_t i = 0; i < warp->order->view_count; i++) {
        const struct view *view = &warp->order->views[i];
        touch.learned = view->learned;
        if (view->lanes & a->lanes)
            races_check_lanes(&touch, view->lanes & a->lanes, a->addresses);
    }
}

/* The scope that a write and this access must both have to synchronise, or SCOPE_NONE. */
static enum scope reach(const struct access *a, const struct signal *signal)
{
    enum scope distance = actor_distance(&a->warp->launch->order->actor, a->warp->block->order->id,
                                         signal->task, signal->block);
    return smaller(signal->scope, a->in->memory.scope) >= distance ? distance : SCOPE_NONE;
}

static void add_pending(struct warp_order *order, lanes_t lanes, const struct hearsay *hearsay)
{
    for (size_t age = 1; age <= smaller(order->pending_count, RECENT_PENDING); age++) {
        struct pending *old = &order->pending[order->pending_count - age];
        if (memcmp(&old->hearsay, hearsay, sizeof *hearsay) == 0) {
            old->lanes |= lanes;
            return;
        }
    }
    APPEND(order->pending, order->pending_count) = (struct pending){lanes, *hearsay};
}

static void observe(const struct access *a, lanes_t lanes, const struct signal *signal)
{
    struct warp *warp = a->warp;
    const struct actor *actor = &warp->launch->order->actor;
    /* An update also carries what was released to it, which its own task need not have learned. */
    if (!signal || (actor_follows(actor, signal->task) && !signal->is_update))
        return;
    counts_hear(a, lanes, signal);
    enum scope distance = reach(a, signal);
    if (!distance)
        return;
    struct hearsay hearsay = hearsay_of(signal, distance);
    if (!hearsay.facts && !hearsay.writer.time)
        return;
    if (!a->in->memory.acquires) {
        add_pending(warp->order, lanes, &hearsay);
        return;
    }
    FOR_LANES (lane, lanes) {
        lanes &= warp->order->acquired[lane] == signal->index ? ~LANE(lane) : ALL_LANES;
        warp->order->acquired[lane] = signal->index;
    }
    lanes_acquire(warp, lanes, &hearsay);
}

/* For a lane that has read `bytes`, which host code may have stored. */
static void observe_host(const struct access *a, unsigned lane, uint32_t latest, const void *bytes,
                         unsigned size)
{
    if (a->in->memory.scope != SCOPE_SYSTEM || !host_wrote(a->backing, latest, bytes, size))
        return;
    struct hearsay hearsay = host_hearsay();
    if (a->in->memory.acquires)
        lanes_acquire(a->warp, LANE(lane), &hearsay);
    else
        add_pending(a->warp->order, LANE(lane), &hearsay);
}

/* Whether a lane may no longer read anything older than this signal. */
static bool is_binding(const struct access *a, unsigned lane, const struct signal *signal)
{
    struct warp *warp = a->warp;
    struct actor *actor = &warp->launch->order->actor;
    struct event event = {signal->task, signal->block, signal->warp, signal->time};
    return signal->seen || signal->index <= warp->order->floors[lane] ||
           (signal->task == actor->task && signal->block == warp->block->order->id &&
            signal->warp == warp->index && signal->lanes & LANE(lane)) ||
           actor_knows(actor, view_of(warp, lane)->learned, event, false) & signal->lanes;
}

/* `refused` is the value with which the lane's last poll failed, or NULL. */
static struct signal *oldest_allowed(const struct access *a, unsigned lane, struct signal *signal,
                                     const uint64_t *refused)
{
    struct signal *newer = NULL;
    for (int lag = 0; !is_binding(a, lane, signal); lag++) {
        struct signal *older = ledger_signal(signal->previous);
        if (!older || lag == MAX_LAG)
            return signal;
        newer = signal;
        signal = older;
    }
    /* The count keeps a loop moving that is not recognised as polling. */
    bool moves_on = newer && ((refused && *refused == signal->value) ||
                              ++signal->stale_reads > MAX_STALE_READS);
    return moves_on ? newer : signal;
}

static void load_words(const struct access *a, uint8_t *bytes, struct poll *poll, lanes_t repeating)
{
    const struct signal *last = NULL;
    lanes_t readers = 0;
    FOR_LANES (lane, a->lanes) {
        uint64_t value = value_in(bytes + lane * a->size, a->size);
        struct signal *signal = signal_holding(*words_of(a, lane, 0), a->size, value);
        if (signal && signal->size == a->size && signal->value == value) {
            signal = oldest_allowed(a, lane, signal,
                                    repeating & LANE(lane) ? &poll->values[lane] : NULL);
            if (!signal->seen)
                signal->seen = true;
            value = signal->value;
            memcpy(bytes + lane * a->size, &value, a->size);
        }
        if (!(repeating & LANE(lane)) || poll->values[lane] != value)
            observe_host(a, lane, *words_of(a, lane, 0), &value, a->size);
        poll->values[lane] = value;
        if (signal != last) {
            observe(a, readers, last);
            last = signal;
            readers = 0;
        }
        readers |= LANE(lane);
    }
    observe(a, readers, last);
}

static void load_vectors(const struct access *a, const uint8_t *bytes)
{
    uint32_t last = 0;
    lanes_t readers = 0;
    unsigned step = larger(type_bytes(a->in->type), WORD_BYTES);
    FOR_LANES (lane, a->lanes) {
        const _Atomic uint32_t *words = words_of(a, lane, 0);
        observe_host(a, lane, words[0], bytes + lane * a->size, a->size);
        for (unsigned at = 0; at < a->size; at += step) {
            uint32_t index = words[at / WORD_BYTES];
            if (index != last) {
                observe(a, readers, ledger_signal(last));
                last = index;
                readers = 0;
            }
            readers |= LANE(lane);
        }
    }
    observe(a, readers, ledger_signal(last));
}

void order_load(const struct access *a, uint8_t *bytes)
{
    lanes_t repeating = 0;
    struct poll *poll = a->in->memory.scope && is_tracked(a) ? poll_begin(a, &repeating) : NULL;
    counts_read(a, repeating);
    if (poll && is_scalar_word(a))
        load_words(a, bytes, poll, repeating);
    else if (poll)
        load_vectors(a, bytes);
    if (is_tracked(a))
        check_races(a, a->in->memory.noncoherent ? TOUCH_CACHED_READ : TOUCH_READ);
}

/* A signal for the first of `lanes`, and for all of them that release the same. */
static struct signal new_signal(const struct access *a, lanes_t lanes)
{
    struct warp *warp = a->warp;
    const struct warp_order *order = warp->order;
    const struct memory_form *form = &a->in->memory;
    unsigned lane = __builtin_ctz(lanes);
    struct signal signal = {.task = warp->launch->order->actor.task,
                            .block = warp->block->order->id,
                            .warp = warp->index,
                            .time = warp->block->order->time,
                            .scope = form->scope};
    for (size_t i = 0; i < order->snapshot_count; i++) { /* the later ones are narrower */
        const struct snapshot *snapshot = &order->snapshots[i];
        bool applies = snapshot->lanes & LANE(lane);
        lanes &= applies ? snapshot->lanes : ~snapshot->lanes;
        for (unsigned level = 0; applies && level < snapshot->scope; level++)
            signal.released[level] =
                (struct released){ledger_publish(snapshot->learned), snapshot->time};
    }
    if (form->releases) {
        const struct view *view = view_of(warp, lane);
        lanes &= view->lanes;
        for (unsigned level = 0; level < form->scope; level++)
            signal.released[level] =
                (struct released){ledger_publish(view->learned), signal.time - 1};
    }
    signal.lanes = lanes;
    counts_tell(a, lanes, &signal);
    return signal;
}

/* A release store also covers its thread's later strong writes to the same word. */
static void inherit_release(struct signal *signal, const struct signal *previous)
{
    if (!previous || previous->task != signal->task || previous->block != signal->block ||
        previous->warp != signal->warp || previous->lanes != signal->lanes)
        return;
    for (int level = 0; level < SCOPES; level++)
        if (previous->released[level].time > signal->released[level].time)
            signal->released[level] = previous->released[level];
}

static void store_words(const struct access *a, const uint8_t *bytes)
{
    if (a->warp->block->delayed)
        hostile_flush_overlap(a);
    FOR_LANES (lane, a->lanes) {
        struct signal signal = new_signal(a, LANE(lane));
        signal.size = a->size;
        signal.value = value_in(bytes + lane * a->size, a->size);
        inherit_release(&signal, ledger_signal(*words_of(a, lane, 0)));
        host_hears(a->backing, &signal);
        signal_replace(words_of(a, lane, 0), &signal, value_in(access_host(a, lane), a->size));
    }
}

static void store_vectors(const struct access *a)
{
    for (lanes_t lanes = a->lanes; lanes;) {
        struct signal signal = new_signal(a, lanes);
        host_hears(a->backing, &signal);
        uint32_t index = ledger_add_signal(&signal);
        FOR_LANES (lane, signal.lanes) {
            _Atomic uint32_t *words = words_of(a, lane, 0);
            for (unsigned at = 0; at < a->size; at += WORD_BYTES)
                atomic_store_explicit(words++, index, memory_order_relaxed);
        }
        lanes &= ~signal.lanes;
    }
}

static void end_polling(const struct access *a)
{
    if (a->region->space == SPACE_GLOBAL) {
        a->warp->order->stored = true;
        polls_end(a->warp->order, a->lanes);
    }
}

void order_store(const struct access *a, const uint8_t *bytes)
{
    counts_write(a);
    if (!glances_note_store(a))
        end_polling(a);
    if (!is_tracked(a))
        return;
    check_races(a, TOUCH_WRITE);
    if (a->in->memory.scope && is_scalar_word(a))
        store_words(a, bytes);
    else if (a->in->memory.scope)
        store_vectors(a);
}

/* An update passes on what was released by the write that it reads. */
static void extend_release(const struct access *a, struct signal *signal,
                           const struct signal *previous)
{
    enum scope distance = previous ? reach(a, previous) : SCOPE_NONE;
    struct hearsay last = {0};
    uint32_t last_own = 0;
    for (enum scope scope = SCOPE_BLOCK; distance && scope <= SCOPE_SYSTEM; scope++) {
        struct released *released = &signal->released[scope - SCOPE_BLOCK];
        struct hearsay hearsay = hearsay_of(previous, larger(scope, distance));
        struct facts own;
        hearsay.distance = SCOPE_NONE;
        if (previous->scope < scope)
            break;
        if (!released->facts && !hearsay.writer.time) {
            released->facts = hearsay.facts;
        } else if (released->facts == last_own && memcmp(&hearsay, &last, sizeof last) == 0) {
            released->facts = released[-1].facts;
        } else if (ledger_fetch(released->facts, &own)) {
            struct knowledge *joined = NULL;
            knowledge_learn(&joined, own);
            hearsay_learn(&joined, &hearsay);
            last = hearsay;
            last_own = released->facts;
            released->facts = ledger_publish(joined);
            knowledge_drop(joined);
        }
    }
}

static uint64_t lock_key(const struct access *a, unsigned lane, unsigned offset)
{
    return (a->backing->physical + (a->addresses[lane] + offset - a->region->base)) / 8;
}

void order_update_begins(const struct access *a, unsigned lane, unsigned offset)
{
    ledger_lock(lock_key(a, lane, offset));
}

void order_update(const struct access *a, unsigned lane, unsigned offset, uint64_t old,
                  uint64_t value)
{
    if (!is_tracked(a))
        return;
    _Atomic uint32_t *words = words_of(a, lane, offset);
    unsigned size = type_bytes(a->in->type);
    struct signal *previous = signal_holding(*words, size, old);
    if (a->in->outputs)
        observe_host(a, lane, *words, &old, size);
    if (old != value || (a->in->memory.releases && a->in->operation != OP_CAS)) {
        struct signal signal = new_signal(a, LANE(lane));
        signal.size = size;
        signal.value = value;
        signal.is_update = true;
        extend_release(a, &signal, previous);
        host_hears(a->backing, &signal);
        signal_replace(words, &signal, old);
    }
    if (previous && a->in->outputs) { /* red reads nothing, as far as order goes */
        previous->seen = true;
        observe(a, LANE(lane), previous);
    }
}

void order_update_ends(const struct access *a, unsigned lane, unsigned offset)
{
    ledger_unlock(lock_key(a, lane, offset));
}

void order_updated(const struct access *a, bool changed)
{
    lanes_t repeating = 0;
    if (a->in->outputs)
        poll_begin(a, &repeating);
    if (!repeating)
        counts_write(a);
    if (changed)
        end_polling(a);
    if (a->in->outputs)
        counts_read(a, repeating);
    if (is_tracked(a))
        check_races(a, TOUCH_UPDATE);
}
