#include "tests/gpusim/engine/access.h"

#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/order.h"

static const char *const space_names[] = {
    [SPACE_GLOBAL] = "global", [SPACE_CONST] = "constant",  [SPACE_SHARED] = "shared",
    [SPACE_LOCAL] = "local",   [SPACE_PARAM] = "parameter",
};

static _Noreturn void refuse(const struct access *a, unsigned lane, const char *problem)
{
    uint64_t address = a->addresses[lane], window = address >> 56;
    bool in_window = window >= SPACE_SHARED && window <= SPACE_PARAM;
    warp_fail(a->warp, a->in, LANE(lane), "illegal %s of %u bytes: %s address %#llx %s",
              a->writes ? "write" : "read", a->size, space_names[in_window ? window : SPACE_GLOBAL],
              (unsigned long long)(in_window ? address - WINDOW_OF(window) : address), problem);
}

void regions_refresh(struct launch *launch)
{
    uint64_t epoch = gpusim_mapping_epoch();
    if (epoch == launch->mapping_epoch)
        return;
    launch->mapping_epoch = epoch;
    while (launch->regions) {
        struct region *region = launch->regions;
        launch->regions = region->next;
        region->size = 0; /* which also empties its places in the cache */
    }
}

static __attribute__((noinline)) const struct region *resolve(const struct access *a, unsigned lane)
{
    struct launch *launch = a->warp->launch;
    for (const struct region *known = launch->regions; known; known = known->next)
        if (a->addresses[lane] - known->base < known->size)
            return known;

    struct gpusim_region found;
    const char *problem = gpusim_resolve(launch->request.gpu, a->addresses[lane], &found);
    if (problem)
        refuse(a, lane, problem);
    size_t copy_bytes = found.copy_count * sizeof found.copies[0];
    struct region *region = arena_take(&launch->arena, sizeof *region + copy_bytes);
    *region = (struct region){.base = found.base,
                              .size = found.size,
                              .space = SPACE_GLOBAL,
                              .writable = found.writable,
                              .multicast = found.multicast,
                              .copy_count = found.copy_count,
                              .copies = memcpy(region + 1, found.copies, copy_bytes),
                              .next = launch->regions};
    return launch->regions = region;
}

INLINE const struct region *find_region(struct access *a, unsigned lane)
{
    const struct warp *warp = a->warp;
    struct launch *launch = warp->launch;
    uint64_t address = a->addresses[lane], space = address >> 56;
    a->lane_stride = 0;
    if (space < SPACE_SHARED || space > SPACE_PARAM) {
        const struct region **cached =
            &launch->region_cache[scramble(address >> 16) % REGION_CACHE];
        if (!*cached || address - (*cached)->base >= (*cached)->size)
            *cached = resolve(a, lane);
        return *cached;
    }
    a->window = (struct region){.base = WINDOW_OF(space),
                                .space = space,
                                .writable = space != SPACE_PARAM,
                                .copy_count = 1,
                                .copies = &a->window_backing};
    a->window_backing = (struct gpusim_backing){.gpu = launch->request.gpu};
    if (space == SPACE_SHARED) {
        a->window.size = launch->shared_size;
        a->window_backing.data = warp->block->shared;
        a->window_backing.shadow = warp->block->shared_shadow;
    } else if (space == SPACE_LOCAL) {
        a->window.size = a->lane_stride = warp->local_size;
        a->window_backing.data = warp->local;
    } else {
        a->window.size = launch->code->function->param_bytes;
        a->window_backing.data = (uint8_t *)launch->request.params;
    }
    return &a->window;
}

INLINE void select_copy(struct access *a, int copy)
{
    a->copy = copy;
    a->backing = &a->region->copies[copy];
    a->to_host = (uintptr_t)a->backing->data - a->region->base;
}

const uint8_t *access_peek(struct warp *warp, const struct instr *in, unsigned lane,
                           uint64_t address, unsigned size)
{
    struct access a = {.warp = warp, .in = in, .size = size};
    a.addresses[lane] = address;
    a.region = find_region(&a, lane);
    if (address - a.region->base + size > a.region->size || a.region->copy_count == 0)
        refuse(&a, lane, "is out of bounds");
    select_copy(&a, 0);
    return access_host(&a, lane);
}

INLINE void find_addresses(struct access *a, const struct warp *warp, const struct instr *in)
{
    const struct memory_form *form = &in->memory;
    const void *registers = operand(warp, in, 0);
    uint64_t offset = form->offset + warp_base(warp, form->base);
    uint64_t window = form->space == SPACE_SHARED ? WINDOW_OF(SPACE_SHARED) : 0;
    if (operand_is_wide(in, 0))
        EVERY_LANE
            a->addresses[lane] = ((const uint64_t *)registers)[lane] + offset + window;
    else
        EVERY_LANE
            a->addresses[lane] = (uint32_t)(((const uint32_t *)registers)[lane] + offset) + window;
}

INLINE enum shape find_shape(const struct access *a, lanes_t lanes)
{
    uint64_t first = __builtin_ctz(lanes), shift = __builtin_ctz(a->size);
    uint64_t leader = a->addresses[first], start = leader - (first << shift), differences = 0;
    EVERY_LANE
        differences |= (a->addresses[lane] ^ (start + (lane << shift))) & MASK_AS(uint64_t, lanes);
    if (!differences)
        return SHAPE_DENSE;
    differences = 0;
    EVERY_LANE
        differences |= (a->addresses[lane] ^ leader) & MASK_AS(uint64_t, lanes);
    return differences ? SHAPE_SCATTERED : SHAPE_UNIFORM;
}

VECTORIZED void access_begin(struct access *a, struct warp *warp, const struct instr *in,
                             lanes_t lanes, bool writes)
{
    a->warp = warp;
    a->in = in;
    a->size = in->memory.size;
    a->writes = writes;
    a->remaining = lanes;
    a->region = NULL;
    find_addresses(a, warp, in);
    a->shape = find_shape(a, lanes);
}

static void check_multicast(const struct access *a, unsigned lane)
{
    if (!a->region->multicast)
        refuse(a, lane, "is not a multicast address, which multimem needs");
    if (!a->in->memory.multimem && !gpusim_options()->plain_multicast)
        refuse(a, lane, "is a multicast address, which only multimem may use");
    if (a->region->copy_count == 0)
        refuse(a, lane, "is a multicast address with no memory bound to it");
}

INLINE void check_rights(const struct access *a, unsigned lane)
{
    const struct region *region = a->region;
    enum space named = a->in->memory.space;
    if (named != region->space && named != SPACE_GENERIC &&
        !(named == SPACE_CONST && region->space == SPACE_GLOBAL) &&
        !(named == SPACE_PARAM && region->space == SPACE_LOCAL))
        refuse(a, lane, "is not in the state space that the instruction names");
    if (a->writes && !region->writable)
        refuse(a, lane, "may only be read");
    if (region->multicast || a->in->memory.multimem)
        check_multicast(a, lane);
}

INLINE bool fits(const struct access *a, unsigned lane)
{
    uint64_t offset = a->addresses[lane] - a->region->base;
    return offset < a->region->size && offset + a->size <= a->region->size &&
           (a->addresses[lane] & (a->size - 1)) == 0;
}

bool access_next(struct access *a)
{
    /* An ordinary load from a multicast address, where that is allowed, reads one copy. */
    if (a->region && a->copy + 1 < a->region->copy_count && (a->writes || a->in->memory.multimem)) {
        select_copy(a, a->copy + 1);
        return true;
    }
    if (!a->remaining)
        return false;
    unsigned first = __builtin_ctz(a->remaining), last = 31 - __builtin_clz(a->remaining);
    a->region = find_region(a, first);
    if (!fits(a, first))
        refuse(a, first,
               a->addresses[first] & (a->size - 1) ? "is misaligned" : "is out of bounds");
    check_rights(a, first);
    select_copy(a, 0);

    a->lanes = a->remaining;
    if (a->shape == SHAPE_SCATTERED || !fits(a, last))
        FOR_LANES (lane, a->remaining)
            a->lanes &= fits(a, lane) ? ALL_LANES : ~LANE(lane);
    a->remaining &= ~a->lanes;
    return true;
}

#define FOR_EACH_SIZE(size, function, ...)   \
    switch (size) {                          \
    case 1: function(__VA_ARGS__, 1); break; \
    case 2: function(__VA_ARGS__, 2); break; \
    case 4: function(__VA_ARGS__, 4); break; \
    case 8: function(__VA_ARGS__, 8); break; \
    default: function(__VA_ARGS__, 16);      \
    }

/* Lanes are written upwards and read downwards. So a reader that finds a flag in one lane finds the
 * data in the lanes below, as NCCL's 128-byte lines assume of the hardware. */
INLINE void read_lanes(const struct access *a, uint8_t *restrict bytes, size_t size)
{
    if (a->shape == SHAPE_UNIFORM && !a->lane_stride && a->lanes == ALL_LANES) {
        uint8_t value[MAX_ACCESS_BYTES];
        memcpy(value, access_host(a, 0), size);
        for (size_t lane = 0; lane < LANES; lane++)
            memcpy(bytes + lane * size, value, size);
        return;
    }
    uintptr_t to_host = a->to_host, stride = a->lane_stride;
    if (a->shape == SHAPE_DENSE && !stride && a->lanes == ALL_LANES) {
        const uint8_t *host = access_host(a, 0);
        for (size_t end = LANES * size; end > 0; end -= LANES) {
            memcpy(bytes + end - LANES, host + end - LANES, LANES);
            atomic_signal_fence(memory_order_seq_cst);
        }
        return;
    }
    for (lanes_t rest = a->lanes; rest;) {
        size_t lane = 31 - __builtin_clz(rest);
        memcpy(bytes + lane * size, (void *)(a->addresses[lane] + to_host + lane * stride), size);
        atomic_signal_fence(memory_order_seq_cst);
        rest &= ~LANE(lane);
    }
}

VECTORIZED void access_read(const struct access *a, uint8_t *bytes)
{
    if (a->warp->block->delayed)
        hostile_flush_overlap(a);
    FOR_EACH_SIZE(a->size, read_lanes, a, bytes)
    atomic_thread_fence(memory_order_acquire);
}

INLINE void write_lanes(const struct access *a, const uint8_t *restrict bytes, size_t size)
{
    uintptr_t to_host = a->to_host, stride = a->lane_stride;
    FOR_LANES (lane, a->lanes) {
        memcpy((void *)(a->addresses[lane] + to_host + lane * stride), bytes + lane * size, size);
        atomic_signal_fence(memory_order_seq_cst);
    }
}

void access_write(const struct access *a, const uint8_t *bytes)
{
    atomic_thread_fence(memory_order_release);
    if (a->warp->block->delayed && hostile_delay_store(a, bytes))
        return;
    FOR_EACH_SIZE(a->size, write_lanes, a, bytes)
}

VECTORIZED void access_note_poll(const struct access *a, lanes_t lanes, const uint8_t *bytes)
{
    uint64_t digest = lanes;
    for (size_t i = 0; i < a->size * (LANES / sizeof digest); i++)
        digest += ((const uint64_t *)bytes)[i];
    unsigned lane = __builtin_ctz(a->lanes);
    warp_polled(a->warp, watches_note(&a->warp->watches, access_host(a, lane),
                                      bytes + lane * a->size, a->size, digest));
}

void release_before_store(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    if (warp->block->delayed && in->memory.scope > SCOPE_BLOCK)
        hostile_flush(warp->block);
    if (warp->order)
        order_release(warp, lanes, in->memory.scope);
}
