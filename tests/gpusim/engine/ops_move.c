/* mov, special registers, and conversions between address spaces. */
#include <time.h>

#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"

/* clang-format off */
LANEWISE(copy_32, uint32_t, a)
LANEWISE(copy_64, uint64_t, a)
LANEWISE(pack_16s, uint32_t, (a & 0xffff) | b << 16)
LANEWISE_MIXED(pack_32s, uint64_t, uint32_t, uint32_t, uint32_t, a | (uint64_t)b << 32)
LANEWISE(add_offset, uint64_t, a + first)
/* clang-format on */

static void copy_predicate(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    put_predicate(warp, in, 0, lanes, get_predicate(warp, in, 1));
}

HANDLER(unpack_16s)
{
    const uint32_t *whole = operand(warp, in, 0);
    PUT(uint32_t, 1, whole[lane]);
    PUT(uint32_t, 2, whole[lane] >> 16);
}

HANDLER(unpack_32s)
{
    const uint64_t *whole = operand(warp, in, 0);
    PUT(uint32_t, 1, whole[lane]);
    PUT(uint32_t, 2, whole[lane] >> 32);
}

/* Any other move between lists. The inputs follow the results; numbers[] counts each. */
static void repack(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    int results = in->numbers[0], inputs = in->numbers[1];
    unsigned result_bits = type_bits(in->type) / results, input_bits = type_bits(in->type) / inputs;
    FOR_LANES (lane, lanes) {
        unsigned __int128 whole = 0;
        for (int i = 0; i < inputs; i++)
            whole |=
                (unsigned __int128)(get_lane(warp, in, results + i, lane) & low_bits(input_bits))
                << i * input_bits;
        for (int i = 0; i < results; i++)
            set_lane(warp, in, i, lane, whole >> i * result_bits);
    }
}

static void bind_parts(struct statement *s, int slot, int argument, int binding)
{
    const struct argument *list = &s->arguments[argument];
    unsigned bytes = type_bytes(s->in->type) / list->count;
    enum type part = bytes == 8 ? B64 : bytes == 4 ? B32 : bytes == 2 ? B16 : B8;
    for (int i = 0; i < list->count; i++)
        bind_term(s, slot + i, &list->terms[i], part, binding);
}

static handler_t *decode_repack(struct statement *s, enum type type)
{
    int results = s->arguments[0].count, inputs = s->arguments[1].count;
    if (ptx_types[type].kind != KIND_BITS || !results || !inputs || results > 4 || inputs > 4)
        return NULL;
    bool halves = type == B32 || type == B64;
    if (halves && results == 2 && inputs == 1) {
        bind_parts(s, 0, 1, BIND_INPUT);
        bind_parts(s, 1, 0, BIND_OUTPUT);
        return type == B32 ? unpack_16s : unpack_32s;
    }
    bind_parts(s, 0, 0, BIND_OUTPUT);
    bind_parts(s, results, 1, BIND_INPUT);
    if (halves && results == 1 && inputs == 2)
        return type == B32 ? pack_16s : pack_32s;
    s->in->numbers[0] = results;
    s->in->numbers[1] = inputs;
    return repack;
}

INLINE void broadcast(struct warp *warp, const struct instr *in, lanes_t lanes, uint64_t value)
{
    if (operand_is_wide(in, 0))
        PUT(uint64_t, 0, value);
    else
        PUT(uint32_t, 0, value);
}

HANDLER(take_address)
{
    broadcast(warp, in, lanes, in->numbers[0] + warp_base(warp, in->numbers[1]));
}

static handler_t *decode_address(struct statement *s, const struct term *term, uint64_t window)
{
    const struct variable *variable = &term->variable;
    if (variable->space == SPACE_PARAM && variable->base == BASE_ZERO)
        window = WINDOW_OF(SPACE_PARAM);
    bind_argument(s, 0, 0, s->in->type, BIND_OUTPUT);
    s->in->numbers[0] = window + variable->offset + term->offset;
    s->in->numbers[1] = variable->base;
    return take_address;
}

/* clang-format off */
enum special {
    TID, LANEID, LANEMASK_EQ, LANEMASK_LE, LANEMASK_LT, LANEMASK_GE, LANEMASK_GT,
    NTID, CTAID, NCTAID, WARPID, DYNAMIC_SMEM_SIZE, CLOCK, CLOCK64, GLOBALTIMER, GLOBALTIMER_LO,
    GLOBALTIMER_HI, SPECIAL_COUNT,
};

static const char *const special_names[SPECIAL_COUNT] = {
    "%tid", "%laneid", "%lanemask_eq", "%lanemask_le", "%lanemask_lt", "%lanemask_ge", "%lanemask_gt",
    "%ntid", "%ctaid", "%nctaid", "%warpid", "%dynamic_smem_size", "%clock", "%clock64",
    "%globaltimer", "%globaltimer_lo", "%globaltimer_hi",
};
/* clang-format on */

static uint64_t read_time(struct warp *warp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    warp->spinning = warp->watches_clock = true; /* a loop that watches the time is waiting */
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static uint64_t special_value(struct warp *warp, enum special special, int axis, unsigned lane)
{
    const struct engine_launch *request = &warp->launch->request;
    uint32_t id[3];
    switch (special) {
    case TID: warp_thread_id(warp, lane, id); return id[axis];
    case LANEID: return lane;
    case LANEMASK_EQ: return LANE(lane);
    case LANEMASK_LE: return low_bits(lane + 1);
    case LANEMASK_LT: return low_bits(lane);
    case LANEMASK_GE: return (lanes_t)~low_bits(lane);
    case LANEMASK_GT: return (lanes_t)~low_bits(lane + 1);
    case NTID: return request->block[axis];
    case CTAID: return warp->block->id[axis];
    case NCTAID: return request->grid[axis];
    case WARPID: return warp->index;
    case DYNAMIC_SMEM_SIZE: return request->dynamic_shared_bytes;
    case GLOBALTIMER_HI: return read_time(warp) >> 32;
    default: return read_time(warp);
    }
}

HANDLER(read_special)
{
    enum special special = in->numbers[0];
    int axis = in->numbers[1];
    const struct launch *launch = warp->launch;
    if (special >= NTID) {
        broadcast(warp, in, lanes, special_value(warp, special, axis, 0));
    } else if (special == TID && axis == 0 && launch->request.block[0] == launch->threads &&
               !operand_is_wide(in, 0)) {
        uint32_t first = warp->index * LANES;
        PUT(uint32_t, 0, first + lane);
    } else {
        FOR_LANES (lane, lanes)
            set_lane(warp, in, 0, lane, special_value(warp, special, axis, lane));
    }
}

static handler_t *decode_special(struct statement *s, const struct term *term)
{
    enum special special = 0;
    while (special < SPECIAL_COUNT && !text_is(term->name, special_names[special]))
        special++;
    int axis = term->component.length == 1 ? term->component.start[0] - 'x' : -1;
    bool has_axes = special == TID || (special >= NTID && special <= NCTAID);
    if (special == SPECIAL_COUNT || has_axes != (axis >= 0 && axis < 3))
        return NULL;
    s->in->numbers[0] = special;
    s->in->numbers[1] = has_axes ? axis : 0;
    bind_argument(s, 0, 0, s->in->type, BIND_OUTPUT);
    return read_special;
}

static handler_t *decode_move(struct statement *s, int variant)
{
    (void)variant;
    enum type type = s->in->type = take_type(s);
    if (!type || !expect_arguments(s, 2))
        return NULL;
    if (s->arguments[0].count != 1 || s->arguments[1].count != 1)
        return decode_repack(s, type);
    const struct term *source = s->arguments[1].terms;
    if (source->kind == TERM_VARIABLE)
        return decode_address(s, source, 0);
    if (source->kind == TERM_NAME && source->name.start[0] == '%')
        return decode_special(s, source);
    BIND(s, type, type);
    return type == PRED ? copy_predicate : type_bytes(type) == 8 ? copy_64 : copy_32;
}

static handler_t *decode_cvta(struct statement *s, int variant)
{
    (void)variant;
    bool to_space = take_modifier(s, "to");
    enum space space = take_space(s);
    uint64_t window = space == SPACE_SHARED ? WINDOW_OF(SPACE_SHARED) : 0;
    s->in->type = take_type(s);
    if (space == SPACE_GENERIC || s->in->type != U64 || !expect_arguments(s, 2) ||
        s->arguments[1].count != 1)
        return NULL;
    if (!to_space && s->arguments[1].terms->kind == TERM_VARIABLE)
        return decode_address(s, s->arguments[1].terms, window);
    BIND(s, U64, U64);
    s->in->numbers[0] = to_space ? -window : window;
    return add_offset;
}

static void test_space(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    lanes_t truth = 0;
    FOR_LANES (lane, lanes)
        truth |= get_lane(warp, in, 1, lane) >> 56 == in->numbers[0] ? LANE(lane) : 0;
    put_predicate(warp, in, 0, lanes, truth);
}

static handler_t *decode_isspacep(struct statement *s, int variant)
{
    (void)variant;
    enum space space = take_space(s);
    s->in->numbers[0] = space == SPACE_GLOBAL ? 0 : space;
    BIND(s, PRED, U64);
    return space == SPACE_GENERIC || space == SPACE_CONST ? NULL : test_space;
}

const struct opcode move_opcodes[] = {
    {"mov", decode_move, 0},
    {"cvta", decode_cvta, 0},
    {"isspacep", decode_isspacep, 0},
    {0},
};
