/* atom, red, and the reductions that a switch does: multimem.red and multimem.ld_reduce. */
#include "tests/gpusim/engine/access.h"
#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/order.h"

static uint64_t float_step(enum operation operation, enum type type, uint64_t old, uint64_t value)
{
    enum type element = ptx_types[type].element;
    uint64_t packed = 0, mask = low_bits(type_bits(element));
    for (unsigned at = 0; at < 64 && at < type_bits(type); at += type_bits(element)) {
        double a = float_value(element, old >> at & mask),
               b = float_value(element, value >> at & mask);
        double result = operation == OP_ADD   ? a + b
                        : operation == OP_MIN ? f64_min(a, b)
                                              : f64_max(a, b);
        packed |= float_round(element, result, ROUND_NEAREST, type_bytes(element) == 1) << at;
    }
    return packed;
}

uint64_t reduction_step(enum operation operation, enum type type, uint64_t old, uint64_t value)
{
    if (type_is_float(type))
        return float_step(operation, type, old, value);
    old = type_extend(type, old);
    value = type_extend(type, value);
    bool less = type_is_signed(type) ? (int64_t)old < (int64_t)value : old < value;
    switch (operation) {
    case OP_ADD: return old + value;
    case OP_MIN: return less ? old : value;
    case OP_MAX: return less ? value : old;
    case OP_AND: return old & value;
    case OP_OR: return old | value;
    case OP_XOR: return old ^ value;
    case OP_INC: return less ? old + 1 : 0;
    case OP_DEC: return old == 0 || old > value ? value : old - 1;
    default: return value;
    }
}

static uint64_t load_word(const void *host, unsigned size)
{
    uint64_t value = 0;
    memcpy(&value, host, size);
    return value;
}

#define SWAP_AS(type)                                                                             \
    __atomic_compare_exchange_n((__typeof__(type) *)host, &(__typeof__(type)){old}, value, false, \
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

static bool swap_word(void *host, unsigned size, uint64_t old, uint64_t value)
{
    return size == 8   ? SWAP_AS(uint64_t)
           : size == 4 ? SWAP_AS(uint32_t)
           : size == 2 ? SWAP_AS(uint16_t)
                       : SWAP_AS(uint8_t);
}

static uint64_t updated(const struct access *a, unsigned lane, int input, uint64_t old)
{
    const struct instr *in = a->in;
    uint64_t mask = low_bits(type_bits(in->type)),
             value = get_lane(a->warp, in, input, lane) & mask;
    if (in->operation == OP_CAS)
        return old == value ? get_lane(a->warp, in, input + 1, lane) & mask : old;
    if (in->type == F32 && a->region->space == SPACE_GLOBAL && !in->memory.multimem)
        return float_flush(F32,
                           float_step(OP_ADD, F32, float_flush(F32, old), float_flush(F32, value)));
    return reduction_step(in->operation, in->type, old, value) & mask;
}

/* Updates one lane's elements, and returns whether any changed. */
static bool update_lane(const struct access *a, unsigned lane, uint8_t *previous)
{
    const struct instr *in = a->in;
    unsigned width = type_bytes(in->type);
    int first_input = in->outputs ? 1 + in->memory.count : 1;
    bool changed = false;
    for (unsigned i = 0; i < in->memory.count; i++) {
        uint8_t *host = access_host(a, lane) + i * width;
        uint64_t old, value;
        if (a->warp->order)
            order_update_begins(a, lane, i * width);
        do {
            old = load_word(host, width);
            value = updated(a, lane, first_input + (int)i, old);
            if (a->warp->order)
                order_update(a, lane, i * width, old, value);
        } while (!swap_word(host, width, old, value));
        if (a->warp->order)
            order_update_ends(a, lane, i * width);
        memcpy(previous + i * width, &old, width);
        changed |= old != value;
    }
    return changed;
}

static void update(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    struct access a;
    struct lane_bytes previous = {0};
    bool changed = false;
    if (in->memory.releases)
        release_before_store(warp, in, lanes);
    for (access_begin(&a, warp, in, lanes, true); access_next(&a);) {
        if (a.region->space == SPACE_LOCAL)
            warp_fail(warp, in, a.lanes, "local memory has no atomic operations");
        if (a.backing->lacks_atomics && in->memory.scope == SCOPE_SYSTEM)
            warp_fail(warp, in, a.lanes, "this machine has no native atomics on %s memory",
                      a.backing->gpu == GPUSIM_HOST ? "host" : "a peer's");
        if (a.backing->drops_writes) {
            access_read(&a, previous.bytes);
            continue;
        }
        if (warp->block->delayed)
            hostile_flush_overlap(&a);
        FOR_LANES (lane, a.lanes)
            changed |= update_lane(&a, lane, previous.bytes + lane * a.size);
        if (warp->order)
            order_updated(&a, changed);
    }
    if (in->outputs)
        in->memory.transfer(warp, in, lanes, previous.bytes);
    if (changed)
        warp_progressed(warp);
    else
        access_note_poll(&a, lanes, previous.bytes);
    if (warp->launch->hostile)
        hostile_after_access(&a);
}

static bool is_half(enum type type)
{
    return type_is_float(type) && type_bytes(ptx_types[type].element) == 2;
}

static bool is_fp8(enum type type)
{
    return type_is_float(type) && type_bytes(ptx_types[type].element) == 1;
}

/* The combinations of operation, type and vector length that PTX has. */
static bool is_legal(const struct instr *in, bool loads_reduced)
{
    enum type type = in->type;
    const struct memory_form *form = &in->memory;
    if (form->multimem && (form->size < 4 || in->operation > OP_XOR))
        return false;
    if (is_fp8(type))
        return loads_reduced && in->operation <= OP_MAX;
    if (is_half(type))
        return in->operation == OP_ADD ||
               (in->operation <= OP_MAX && (form->multimem ? loads_reduced : form->count > 1));
    if (type_is_float(type))
        return in->operation == OP_ADD && (type == F32 || form->count == 1);
    if (form->count > 1 || type_bytes(type) < (in->operation == OP_CAS ? 2 : 4))
        return false;
    if (in->operation <= OP_MAX)
        return type_is_integer(type) && !(in->operation == OP_ADD && type == S64);
    return in->operation == OP_INC || in->operation == OP_DEC ? type == U32
                                                              : !type_is_integer(type);
}

static bool take_operation(struct statement *s)
{
    int operation = take_choice(s, "add min max and or xor inc dec exch cas");
    s->in->operation = operation;
    return operation >= 0;
}

static handler_t *decode_update(struct statement *s, int returns)
{
    struct instr *in = s->in;
    take_memory_form(s, true);
    take_modifier(s, "noftz");
    if (!take_operation(s) || !is_legal(in, false) ||
        (!returns && (in->memory.acquires || in->operation >= OP_EXCH)) ||
        !expect_arguments(s, 2 + returns + (in->operation == OP_CAS)))
        return NULL;
    bind_address(s, returns);
    if (returns)
        in->memory.transfer = bind_values(s, 1, 0, BIND_OUTPUT);
    for (int i = 1 + returns; i < s->argument_count; i++)
        bind_values(s, 1 + (i - 1) * in->memory.count, i, BIND_INPUT);
    return update;
}

#define MAP(target, expression)        \
    for (size_t i = 0; i < count; i++) \
    (target)[i] = (expression)

INLINE void widen(enum type type, size_t count, const uint8_t *restrict bytes, float *restrict wide)
{
    switch (type) {
    case F16: MAP(wide, from_f16(((const uint16_t *)bytes)[i])); break;
    case BF16: MAP(wide, from_bf16(((const uint16_t *)bytes)[i])); break;
    case E4M3: MAP(wide, from_e4m3(bytes[i])); break;
    case E5M2: MAP(wide, from_e5m2(bytes[i])); break;
    default: MAP(wide, ((const float *)bytes)[i]);
    }
}

INLINE void shrink(enum type type, size_t count, const float *restrict wide,
                   uint8_t *restrict bytes)
{
    switch (type) {
    case F16: MAP((uint16_t *)bytes, to_f16(wide[i])); break;
    case BF16: MAP((uint16_t *)bytes, to_bf16(wide[i])); break;
    case E4M3: MAP(bytes, to_finite_e4m3(wide[i])); break;
    case E5M2: MAP(bytes, to_finite_e5m2(wide[i])); break;
    default: MAP((uint32_t *)bytes, f32_result(wide[i]));
    }
}

/* Adds one copy of narrow floats to `total`, and after the last leaves the result in `bytes`. */
VECTORIZED static void accumulate(const struct access *a, uint8_t *bytes, float *restrict total)
{
    const struct instr *in = a->in;
    enum type element = ptx_types[in->type].element;
    size_t count = (size_t)LANES * (a->size / type_bytes(element));
    float next[LANES * MAX_ACCESS_BYTES];
    widen(element, count, bytes, next);
    /* NOLINTBEGIN(clang-analyzer-core.*): the first copy has filled `total` */
    if (a->copy == 0)
        MAP(total, next[i]);
    else if (in->operation == OP_ADD)
        MAP(total, total[i] + next[i]);
    else if (in->operation == OP_MIN)
        MAP(total, f32_min(total[i], next[i]));
    else
        MAP(total, f32_max(total[i], next[i]));
    /* NOLINTEND(clang-analyzer-core.*) */
    if (in->memory.accumulator != F32) {
        shrink(in->memory.accumulator, count, total, (uint8_t *)next);
        widen(in->memory.accumulator, count, (uint8_t *)next, total);
    }
    if (a->copy + 1 == a->region->copy_count)
        shrink(element, count, total, bytes);
}

static void load_reduced(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    struct access a;
    struct lane_bytes copy = {0}, result = {0};
    float total[LANES * MAX_ACCESS_BYTES];
    for (access_begin(&a, warp, in, lanes, false); access_next(&a);) {
        access_read(&a, copy.bytes);
        if (warp->order)
            order_load(&a, copy.bytes);
        if (in->memory.accumulator)
            accumulate(&a, copy.bytes, total);
        if (in->memory.accumulator && a.copy + 1 < a.region->copy_count)
            continue;
        FOR_LANES (lane, a.lanes) {
            uint8_t *from = copy.bytes + lane * a.size, *to = result.bytes + lane * a.size;
            if (!in->memory.accumulator && a.copy > 0) {
                uint64_t value = reduction_step(in->operation, in->type, load_word(to, a.size),
                                                load_word(from, a.size));
                memcpy(from, &value, a.size);
            }
            memcpy(to, from, a.size);
        }
    }
    in->memory.transfer(warp, in, lanes, result.bytes);
    if (in->memory.scope)
        access_note_poll(&a, lanes, result.bytes);
    if (warp->launch->hostile)
        hostile_after_access(&a);
}

static handler_t *decode_multimem(struct statement *s, int variant)
{
    (void)variant;
    struct instr *in = s->in;
    in->memory.multimem = true;
    if (take_modifier(s, "red"))
        return decode_update(s, false);
    if (!take_modifier(s, "ld_reduce"))
        return NULL;
    take_memory_form(s, false);
    if (!take_operation(s) || !is_legal(in, true) || in->memory.releases || !expect_arguments(s, 2))
        return NULL;
    if (is_fp8(in->type))
        statement_needs(s, 100);
    if (is_half(in->type) && take_modifier(s, "acc::f32"))
        in->memory.accumulator = F32;
    else if (is_fp8(in->type) && take_modifier(s, "acc::f16"))
        in->memory.accumulator = F16;
    else if (type_is_float(in->type) && in->type != F64)
        in->memory.accumulator = ptx_types[in->type].element;
    bind_address(s, 1);
    in->memory.transfer = bind_values(s, 1, 0, BIND_OUTPUT);
    return load_reduced;
}

const struct opcode atomic_opcodes[] = {
    {"atom", decode_update, true},
    {"red", decode_update, false},
    {"multimem", decode_multimem, 0},
    {0},
};
