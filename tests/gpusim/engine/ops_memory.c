/* Loads and stores. */
#include "tests/gpusim/engine/access.h"
#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/order.h"

#define EVERY_ELEMENT(count) _Pragma("GCC unroll 4") for (size_t i = 0; i < (count); i++)

/* Transfers for vectors of `count` elements of type `element`, in registers of type `storage`. */
#define TRANSFERS(name, element, storage, count)                                                   \
    VECTORIZED static void unpack_##name(struct warp *warp, const struct instr *in, lanes_t lanes, \
                                         uint8_t *bytes)                                           \
    {                                                                                              \
        __typeof__(storage) planes[count][LANES];                                                  \
        EVERY_LANE                                                                                 \
        EVERY_ELEMENT (count)                                                                      \
            planes[i][lane] = ((const __typeof__(element) *)bytes)[lane * (count) + i];            \
        EVERY_ELEMENT (count)                                                                      \
            PUT(storage, 1 + i, planes[i][lane]);                                                  \
    }                                                                                              \
    VECTORIZED static void pack_##name(struct warp *warp, const struct instr *in, lanes_t lanes,   \
                                       uint8_t *bytes)                                             \
    {                                                                                              \
        (void)lanes;                                                                               \
        const __typeof__(storage) *planes[count];                                                  \
        EVERY_ELEMENT (count)                                                                      \
            planes[i] = operand(warp, in, 1 + i);                                                  \
        EVERY_LANE                                                                                 \
        EVERY_ELEMENT (count)                                                                      \
            ((__typeof__(element) *)bytes)[lane * (count) + i] = planes[i][lane];                  \
    }

TRANSFERS(8, uint8_t, uint32_t, 1)
TRANSFERS(16, uint16_t, uint32_t, 1)
TRANSFERS(32, uint32_t, uint32_t, 1)
TRANSFERS(32x2, uint32_t, uint32_t, 2)
TRANSFERS(32x4, uint32_t, uint32_t, 4)
TRANSFERS(64, uint64_t, uint64_t, 1)
TRANSFERS(64x2, uint64_t, uint64_t, 2)

static void unpack_any(struct warp *warp, const struct instr *in, lanes_t lanes, uint8_t *bytes)
{
    size_t width = type_bytes(in->type);
    FOR_LANES (lane, lanes) {
        for (int i = 0; i < in->memory.count; i++) {
            uint64_t value = 0;
            memcpy(&value, bytes + lane * in->memory.size + i * width, width);
            set_lane(warp, in, 1 + i, lane, type_extend(in->type, value));
        }
    }
}

static void pack_any(struct warp *warp, const struct instr *in, lanes_t lanes, uint8_t *bytes)
{
    size_t width = type_bytes(in->type);
    FOR_LANES (lane, lanes) {
        for (int i = 0; i < in->memory.count; i++) {
            uint64_t value = get_lane(warp, in, 1 + i, lane);
            memcpy(bytes + lane * in->memory.size + i * width, &value, width);
        }
    }
}

static transfer_t *choose_transfer(const struct instr *in, bool unpacks)
{
    static const struct {
        unsigned width, count;
        transfer_t *unpack, *pack;
    } fast[] = {
        {1, 1, unpack_8, pack_8},       {2, 1, unpack_16, pack_16},     {4, 1, unpack_32, pack_32},
        {4, 2, unpack_32x2, pack_32x2}, {4, 4, unpack_32x4, pack_32x4}, {8, 1, unpack_64, pack_64},
        {8, 2, unpack_64x2, pack_64x2},
    };
    unsigned width = type_bytes(in->type), count = in->memory.count;
    bool plain = (in->wide >> 1 & low_bits(count)) == (width == 8 ? low_bits(count) : 0) &&
                 !(unpacks && width < 4 && type_is_signed(in->type));
    for (size_t i = 0; plain && i < LENGTH(fast); i++)
        if (fast[i].width == width && fast[i].count == count)
            return unpacks ? fast[i].unpack : fast[i].pack;
    return unpacks ? unpack_any : pack_any;
}

/* Whether registers can be moved straight from or to the memory. */
INLINE bool is_direct(const struct access *a)
{
    return a->lanes == ALL_LANES && a->shape == SHAPE_DENSE && !a->in->memory.scope &&
           !a->lane_stride && !a->region->multicast && !a->warp->block->delayed;
}

static void load(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    struct access a;
    struct lane_bytes buffer;
    uint8_t *bytes = buffer.bytes;
    if (in->memory.scope && lanes != ALL_LANES)
        memset(bytes, 0, (size_t)LANES * in->memory.size);
    for (access_begin(&a, warp, in, lanes, false); access_next(&a);) {
        if (is_direct(&a))
            bytes = access_host(&a, 0);
        else
            access_read(&a, bytes);
        if (warp->order)
            order_load(&a, bytes);
    }
    in->memory.transfer(warp, in, lanes, bytes);
    if (in->memory.scope)
        access_note_poll(&a, lanes, bytes);
    if (warp->launch->hostile)
        hostile_after_access(&a);
}

static void store(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    struct access a;
    struct lane_bytes buffer;
    bool packed = false;
    if (in->memory.releases)
        release_before_store(warp, in, lanes);
    for (access_begin(&a, warp, in, lanes, true); access_next(&a);) {
        if (a.backing->drops_writes)
            continue;
        bool direct = is_direct(&a);
        if (!packed)
            in->memory.transfer(warp, in, lanes, direct ? access_host(&a, 0) : buffer.bytes);
        packed = true;
        if (warp->order)
            order_store(&a, buffer.bytes);
        if (!direct)
            access_write(&a, buffer.bytes);
        if (a.region->space == SPACE_GLOBAL &&
            !(warp->watches_clock && a.backing->gpu == GPUSIM_HOST))
            warp_progressed(warp);
    }
    if (warp->launch->hostile)
        hostile_after_access(&a);
}

/* Kernels read their parameters often, and nearly always the same one in every lane. */
HANDLER(load_parameter)
{
    const struct memory_form *form = &in->memory;
    const uint64_t *addresses = operand(warp, in, 0);
    uint64_t address = addresses[__builtin_ctz(lanes)], differences = 0;
    EVERY_LANE
        differences |= (addresses[lane] ^ address) & MASK_AS(uint64_t, lanes);
    uint64_t offset = address + form->offset - WINDOW_OF(SPACE_PARAM);
    uint64_t end = warp->launch->code->function->param_bytes;
    if (differences || offset >= end || offset + form->size > end || offset & (form->size - 1)) {
        load(warp, in, lanes);
        return;
    }
    const uint8_t *at = (const uint8_t *)warp->launch->request.params + offset;
    for (size_t i = 0; i < form->count; i++) {
        if (operand_is_wide(in, 1)) {
            uint64_t value;
            memcpy(&value, at + i * sizeof value, sizeof value);
            PUT(uint64_t, 1 + i, value);
        } else {
            uint32_t value;
            memcpy(&value, at + i * sizeof value, sizeof value);
            PUT(uint32_t, 1 + i, value);
        }
    }
}

void take_memory_form(struct statement *s, bool strong_by_default)
{
    enum { WEAK, VOLATILE, RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE };
    struct instr *in = s->in;
    struct memory_form *form = &in->memory;
    int ordering = take_choice(s, "weak volatile relaxed acquire release acq_rel");
    form->acquires = ordering == ACQUIRE || ordering == ACQUIRE_RELEASE;
    form->releases = ordering == RELEASE || ordering == ACQUIRE_RELEASE;
    form->scope = take_scope(s);
    if (ordering == VOLATILE || (strong_by_default && form->multimem && !form->scope))
        form->scope = SCOPE_SYSTEM;
    else if (strong_by_default && !form->scope)
        form->scope = SCOPE_GPU;
    if (strong_by_default ? ordering == WEAK : (ordering > WEAK) != (form->scope != SCOPE_NONE))
        statement_reject(s, "an ordering and a scope must be given together");
    if (ordering == RELAXED && form->scope == SCOPE_SYSTEM)
        take_modifier(s, "mmio");
    form->space = take_space(s);
    form->count = 1 << (1 + take_choice(s, "v2 v4 v8"));
    in->type = take_type(s);
    unsigned size = form->count * type_bytes(in->type);
    if (size == 0 || size > MAX_ACCESS_BYTES)
        statement_reject(s, "the simulator knows accesses of 1 to 16 bytes");
    form->size = size;
    if (in->type == B128) {
        in->type = B64;
        form->count = 2;
        form->indivisible = true;
    }
    if (form->multimem)
        statement_needs(s, 90);
}

void bind_address(struct statement *s, int argument)
{
    struct memory_form *form = &s->in->memory;
    const struct argument *address = &s->arguments[argument];
    if (address->bracket != '[' || address->count != 1) {
        statement_reject(s, "an address is missing");
        return;
    }
    struct term term = *address->terms;
    form->offset = term.offset;
    if (term.kind == TERM_VARIABLE) {
        const struct variable *variable = &term.variable;
        form->base = variable->base;
        form->offset += variable->offset;
        if (variable->space == SPACE_PARAM && variable->base == BASE_ZERO)
            form->offset += WINDOW_OF(SPACE_PARAM);
        if (form->space != SPACE_GENERIC && form->space != variable->space)
            statement_reject(s, "the variable is in another state space");
        form->space = variable->space;
        term = (struct term){.kind = TERM_INTEGER};
    }
    bind_term(s, 0, &term, form->space == SPACE_SHARED ? B32 : B64, BIND_WIDER);
}

transfer_t *bind_values(struct statement *s, int slot, int argument, int binding)
{
    const struct argument *list = &s->arguments[argument];
    if (list->count != s->in->memory.count || list->bracket == '[')
        statement_reject(s, "the number of values does not match the vector's length");
    for (int i = 0; i < list->count; i++)
        bind_term(s, slot + i, &list->terms[i], s->in->type, binding | BIND_WIDER);
    return choose_transfer(s->in, binding == BIND_OUTPUT);
}

static void take_cache_hints(struct statement *s)
{
    take_choice(s, "ca cg cs lu cv wb wt");
    take_choice(s, "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
                   "L1::no_allocate");
    take_choice(s, "L2::64B L2::128B L2::256B");
}

static handler_t *decode_load(struct statement *s, int read_only)
{
    struct memory_form *form = &s->in->memory;
    take_memory_form(s, false);
    take_cache_hints(s);
    form->noncoherent = !form->scope && (read_only || take_modifier(s, "nc"));
    if (form->releases || !expect_arguments(s, 2))
        return NULL;
    bind_address(s, 1);
    form->transfer = bind_values(s, 1, 0, BIND_OUTPUT);
    bool whole_words = type_bytes(s->in->type) >= 4 && form->transfer != unpack_any;
    return form->space == SPACE_PARAM && form->base == BASE_ZERO && whole_words ? load_parameter
                                                                                : load;
}

static handler_t *decode_store(struct statement *s, int multimem)
{
    struct memory_form *form = &s->in->memory;
    if (multimem && !take_modifier(s, "st"))
        return NULL;
    form->multimem = multimem;
    take_memory_form(s, false);
    if (!multimem)
        take_cache_hints(s);
    if (form->acquires || form->space == SPACE_CONST || (multimem && form->size < 4) ||
        !expect_arguments(s, 2))
        return NULL;
    bind_address(s, 0);
    form->transfer = bind_values(s, 1, 1, BIND_INPUT);
    return store;
}

const struct opcode memory_opcodes[] = {
    {"ld", decode_load, false},
    {"ldu", decode_load, true},
    {"st", decode_store, false},
    {"multimem", decode_store, true},
    {0},
};
