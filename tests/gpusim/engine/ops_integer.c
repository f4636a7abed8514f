/* Integer arithmetic, logic and bit fields. */
#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"

/* Handlers for u16, s16, u32, s32, u64 and s64. NULL where PTX has no such instruction. */
typedef handler_t *const family_t[6];

/* For operations whose low bits depend neither on signs nor on higher bits. */
#define MODULAR(name, expression)             \
    LANEWISE(name##_32, uint32_t, expression) \
    LANEWISE(name##_64, uint64_t, expression) \
    static family_t name = {name##_32, name##_32, name##_32, name##_32, name##_64, name##_64};

#define TYPED_AS(define, name, expression)                                               \
    define(name##_u16, uint16_t, expression) define(name##_s16, int16_t, expression)     \
        define(name##_u32, uint32_t, expression) define(name##_s32, int32_t, expression) \
            define(name##_u64, uint64_t, expression)                                     \
                define(name##_s64, int64_t, expression) static family_t name = {         \
                    name##_u16, name##_s16, name##_u32, name##_s32, name##_u64, name##_s64};
#define TYPED(name, expression) TYPED_AS(LANEWISE, name, expression)
#define SHIFTING(name, type, expression) \
    LANEWISE_MIXED(name, type, type, uint32_t, uint32_t, expression)

#define BITS (8 * sizeof a)
#define IS_SIGNED ((__typeof__(a))-1 < 1)
#define HIGH_PRODUCT                                        \
    (BITS < 64   ? (uint64_t)a * (uint64_t)b >> (BITS & 63) \
     : IS_SIGNED ? (uint64_t)((__int128)a * b >> 64)        \
                 : (uint64_t)((unsigned __int128)a * (uint64_t)b >> 64))
#define BY_MINUS_ONE (IS_SIGNED && b == (__typeof__(b))-1)

INLINE uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors)
{
    uint32_t result = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        uint32_t selector = selectors >> 4 * i;
        uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

INLINE uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table)
{
    uint32_t result = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c) & -(table >> i & 1);
    return result;
}

#define ONES(type, count) \
    ((count) >= 8 * sizeof(type) ? ~(__typeof__(type))0 : ((__typeof__(type))1 << (count)) - 1)

#define BIT_FIELDS(type, width)                                                          \
    INLINE type extract_##width(type a, uint32_t start, uint32_t length, bool is_signed) \
    {                                                                                    \
        uint32_t room = start < (width) ? (width) - start : 0;                           \
        uint32_t top = length < room ? start + length - 1 : (width) - 1;                 \
        type mask = ONES(type, length < room ? length : room);                           \
        type sign = is_signed && length ? -(a >> (top % (width)) & 1) : 0;               \
        return (a >> (start % (width)) & mask) | (sign & ~mask);                         \
    }                                                                                    \
    INLINE type insert_##width(type a, type b, uint32_t start, uint32_t length)          \
    {                                                                                    \
        type mask = start < (width) ? ONES(type, length) << (start % (width)) : 0;       \
        return (b & ~mask) | (a << (start % (width)) & mask);                            \
    }
BIT_FIELDS(uint32_t, 32)
BIT_FIELDS(uint64_t, 64)

/* clang-format off */
MODULAR(add, a + b)
MODULAR(subtract, a - b)
MODULAR(negate, -a)
MODULAR(multiply_low, a * b + c)
MODULAR(bit_and, a & b)
MODULAR(bit_or, a | b)
MODULAR(bit_xor, a ^ b)
MODULAR(bit_not, ~a)
TYPED(minimum, a < b ? a : b)
TYPED(maximum, a > b ? a : b)
TYPED(absolute, a < 1 ? -(uint64_t)a : (uint64_t)a)
TYPED(multiply_high, HIGH_PRODUCT + c)
/* Compilers divide ahead of their check for zero, and PTX only leaves the result unspecified. */
TYPED(divide, b == 0 ? UINT64_MAX : BY_MINUS_ONE ? -(uint64_t)a : (uint64_t)(a / b))
TYPED(remainder_of, b == 0 ? UINT64_MAX : BY_MINUS_ONE ? 0 : (uint64_t)(a % b))
TYPED_AS(SHIFTING, shift_right, b < BITS ? a >> b : IS_SIGNED ? a >> (BITS - 1) : 0)
SHIFTING(shift_left_32, uint32_t, b < 32 ? a << b : 0)
SHIFTING(shift_left_64, uint64_t, b < 64 ? a << b : 0)
LANEWISE_MIXED(widen_u16, uint32_t, uint16_t, uint16_t, uint32_t, (uint32_t)a * b + c)
LANEWISE_MIXED(widen_s16, uint32_t, int16_t, int16_t, uint32_t, (int32_t)a * b + c)
LANEWISE_MIXED(widen_u32, uint64_t, uint32_t, uint32_t, uint64_t, (uint64_t)a * b + c)
LANEWISE_MIXED(widen_s32, uint64_t, int32_t, int32_t, uint64_t, (int64_t)a * b + c)
SHIFTING(extract_u32, uint32_t, extract_32(a, b & 0xff, c & 0xff, false))
SHIFTING(extract_s32, uint32_t, extract_32(a, b & 0xff, c & 0xff, true))
SHIFTING(extract_u64, uint64_t, extract_64(a, b & 0xff, c & 0xff, false))
SHIFTING(extract_s64, uint64_t, extract_64(a, b & 0xff, c & 0xff, true))
LANEWISE(insert_b32, uint32_t, insert_32(a, b, c & 0xff, d & 0xff))
LANEWISE_MIXED(insert_b64, uint64_t, uint64_t, uint64_t, uint32_t, insert_64(a, b, c & 0xff, d & 0xff))
LANEWISE(permute_bytes, uint32_t, permute(a, b, c))
LANEWISE(look_up_bits, uint32_t, look_up(a, b, c, first))
LANEWISE(funnel_left_wrap, uint32_t, b << (c & 31) | a >> 1 >> (~c & 31))
LANEWISE(funnel_right_wrap, uint32_t, a >> (c & 31) | b << 1 << (~c & 31))
LANEWISE(funnel_left_clamp, uint32_t, c >= 32 ? a : b << c | a >> 1 >> (31 - c))
LANEWISE(funnel_right_clamp, uint32_t, c >= 32 ? b : a >> c | b << 1 << (31 - c))
LANEWISE(leading_zeros_32, uint32_t, a ? __builtin_clz(a) : 32)
LANEWISE_MIXED(leading_zeros_64, uint32_t, uint64_t, uint32_t, uint32_t, a ? __builtin_clzll(a) : 64)
LANEWISE(population_32, uint32_t, __builtin_popcount(a))
LANEWISE_MIXED(population_64, uint32_t, uint64_t, uint32_t, uint32_t, __builtin_popcountll(a))
/* clang-format on */

static family_t shift_left = {shift_left_32, NULL, shift_left_32, NULL, shift_left_64, NULL};
static family_t multiply_wide = {widen_u16, widen_s16, widen_u32, widen_s32, NULL, NULL};
static family_t extract = {NULL, NULL, extract_u32, extract_s32, extract_u64, extract_s64};
static family_t insert = {NULL, NULL, insert_b32, NULL, insert_b64, NULL};
static family_t leading_zeros = {NULL, NULL, leading_zeros_32, NULL, leading_zeros_64, NULL};
static family_t population = {NULL, NULL, population_32, NULL, population_64, NULL};

static handler_t *member(family_t family, enum type type)
{
    if (type_bytes(type) < 2 || type_bytes(type) > 8)
        return NULL;
    return family[2 * (__builtin_ctz(type_bytes(type)) - 1) + type_is_signed(type)];
}

static void combine_predicates(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    lanes_t a = get_predicate(warp, in, 1), b = get_predicate(warp, in, 2);
    lanes_t result = in->operation == OP_AND   ? a & b
                     : in->operation == OP_OR  ? a | b
                     : in->operation == OP_XOR ? a ^ b
                                               : ~a;
    put_predicate(warp, in, 0, lanes, result);
}

static handler_t *decode_logic(struct statement *s, int operation)
{
    enum type type = take_type(s);
    s->in->operation = operation;
    BIND(s, type, type, operation == OP_NEG ? NO_TYPE : type);
    if (type == PRED)
        return combine_predicates;
    if (ptx_types[type].kind != KIND_BITS)
        return NULL;
    return member(operation == OP_AND   ? bit_and
                  : operation == OP_OR  ? bit_or
                  : operation == OP_XOR ? bit_xor
                                        : bit_not,
                  type);
}

enum { CARRY_IN = 1, CARRY_OUT = 2, HIGH_HALF = 4 };

/* add, sub and mad with the carry flag. */
static void with_carry(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    uint64_t flags = in->numbers[0], bits = type_bits(in->type), mask = low_bits(bits);
    FOR_LANES (lane, lanes) {
        unsigned __int128 a = get_lane(warp, in, 1, lane), b = get_lane(warp, in, 2, lane);
        if (in->operation == OP_FMA) {
            if (type_is_signed(in->type)) {
                a = (int64_t)type_extend(in->type, a);
                b = (int64_t)type_extend(in->type, b);
            }
            a = (a * b >> (flags & HIGH_HALF ? bits : 0)) & mask;
            b = get_lane(warp, in, 3, lane);
        }
        b += flags & CARRY_IN ? warp->carry >> lane & 1 : 0;
        unsigned __int128 result = in->operation == OP_SUB ? a - b : a + b;
        if (flags & CARRY_OUT)
            warp->carry = (warp->carry & ~LANE(lane)) | (lanes_t)(result >> bits & 1) << lane;
        set_lane(warp, in, 0, lane, result);
    }
}

static handler_t *decode_carrying(struct statement *s, enum operation operation, unsigned flags)
{
    enum type type = s->in->type = take_type(s);
    s->in->operation = operation;
    flags |= take_modifier(s, "cc") ? CARRY_OUT : 0;
    if (operation == OP_FMA && take_choice(s, "lo hi") == 1)
        flags |= HIGH_HALF;
    s->in->numbers[0] = flags;
    BIND(s, type, type, type, operation == OP_FMA ? type : NO_TYPE);
    return type_is_integer(type) && type_bytes(type) >= 4 ? with_carry : NULL;
}

static handler_t *decode_with_carry_in(struct statement *s, int operation)
{
    return decode_carrying(s, operation, CARRY_IN);
}

static bool sets_carry(const struct statement *s)
{
    for (int i = 0; i < s->modifier_count; i++)
        if (text_is(s->modifiers[i], "cc"))
            return true;
    return false;
}

static int64_t combined(enum operation operation, int64_t x, int64_t y)
{
    if (operation == OP_ADD || operation == OP_SUB)
        return operation == OP_ADD ? x + y : x - y;
    return (operation == OP_MIN) == (x < y) ? x : y;
}

/* The rarer forms of add, sub, min and max: packed halves, .sat and .relu. */
static uint64_t clamped(const struct instr *in, uint64_t a, uint64_t b, uint64_t unused)
{
    (void)unused;
    enum type element = ptx_types[in->type].element;
    uint64_t packed = 0;
    for (unsigned at = 0; at < 32; at += type_bits(element)) {
        int64_t x = type_extend(element, a >> at), y = type_extend(element, b >> at);
        int64_t result = combined(in->operation, x, y);
        if (in->real.saturate)
            result = result < INT32_MIN ? INT32_MIN : result > INT32_MAX ? INT32_MAX : result;
        if (in->real.relu && result < 0)
            result = 0;
        packed |= (result & low_bits(type_bits(element))) << at;
    }
    return packed;
}
LANE_BY_LANE(clamped_lanes, clamped)

static handler_t *decode_arithmetic(struct statement *s, int operation)
{
    static const struct {
        handler_t *const *family;
        bool unary;
    } forms[] = {
        [OP_ADD] = {add, false},     [OP_SUB] = {subtract, false}, [OP_MIN] = {minimum, false},
        [OP_MAX] = {maximum, false}, [OP_DIV] = {divide, false},   [OP_ABS] = {absolute, true},
        [OP_NEG] = {negate, true},
    };
    enum type type = peek_type(s);
    bool packed = type == U16X2 || type == S16X2;
    bool sum = operation == OP_ADD || operation == OP_SUB;
    bool extreme = operation == OP_MIN || operation == OP_MAX;
    if (!type_is_integer(type) && !(packed && (extreme || operation == OP_ADD)))
        return NULL;
    if (sum && sets_carry(s))
        return decode_carrying(s, operation, 0);
    struct instr *in = s->in;
    in->type = take_type(s);
    in->operation = operation;
    in->real.saturate = sum && type == S32 && take_modifier(s, "sat");
    in->real.relu = extreme && (type == S32 || type == S16X2) && take_modifier(s, "relu");
    BIND(s, type, type, forms[operation].unary ? NO_TYPE : type);
    if (packed || in->real.relu)
        statement_needs(s, 90);
    if (packed || in->real.saturate || in->real.relu)
        return clamped_lanes;
    return member(forms[operation].family, type);
}

static handler_t *decode_remainder(struct statement *s, int variant)
{
    (void)variant;
    enum type type = take_type(s);
    BIND(s, type, type, type);
    return type_is_integer(type) ? member(remainder_of, type) : NULL;
}

/* mul is a mad that adds zero. */
static handler_t *decode_multiply(struct statement *s, int adds)
{
    if (!type_is_integer(peek_type(s)))
        return NULL;
    if (adds && sets_carry(s))
        return decode_carrying(s, OP_FMA, 0);
    enum { LOW, HIGH, WIDE };
    int half = take_choice(s, "lo hi wide");
    enum type type = take_type(s), result = half != WIDE ? type : type_bytes(type) == 2 ? B32 : B64;
    BIND(s, result, type, type, adds ? result : NO_TYPE);
    if (!adds)
        bind_term(s, 3, &(struct term){.kind = TERM_INTEGER}, result, BIND_INPUT);
    if (half < 0)
        return NULL;
    return member(half == LOW ? multiply_low : half == HIGH ? multiply_high : multiply_wide, type);
}

static uint64_t reverse_bits(const struct instr *in, uint64_t a, uint64_t b, uint64_t c)
{
    (void)b, (void)c;
    uint64_t result = 0;
    for (unsigned i = 0; i < type_bits(in->type); i++)
        result = result << 1 | (a >> i & 1);
    return result;
}
LANE_BY_LANE(reverse_bits_lanes, reverse_bits)

static uint64_t find_top_bit(const struct instr *in, uint64_t a, uint64_t b, uint64_t c)
{
    (void)b, (void)c;
    a = type_extend(in->type, a);
    if (type_is_signed(in->type) && (int64_t)a < 0)
        a = ~a;
    if (a == 0)
        return UINT32_MAX;
    unsigned top = 63 - __builtin_clzll(a);
    return in->numbers[0] ? type_bits(in->type) - 1 - top : top;
}
LANE_BY_LANE(find_top_bit_lanes, find_top_bit)

static uint64_t sum_of_difference(const struct instr *in, uint64_t a, uint64_t b, uint64_t c)
{
    a = type_extend(in->type, a);
    b = type_extend(in->type, b);
    return c + ((type_is_signed(in->type) ? (int64_t)a < (int64_t)b : a < b) ? b - a : a - b);
}
LANE_BY_LANE(sum_of_difference_lanes, sum_of_difference)

enum bit_opcode { SHL, SHR, BFE, BFI, CLZ, POPC, BREV, BFIND, SAD };

static handler_t *decode_bits(struct statement *s, int opcode)
{
    enum type type = s->in->type = take_type(s);
    if (!type_is_integer(type) && ptx_types[type].kind != KIND_BITS)
        return NULL;
    switch (opcode) {
    case SHL: BIND(s, type, type, U32); return member(shift_left, type);
    case SHR: BIND(s, type, type, U32); return member(shift_right, type);
    case BFE: BIND(s, type, type, U32, U32); return member(extract, type);
    case BFI: BIND(s, type, type, type, U32, U32); return member(insert, type);
    case CLZ: BIND(s, U32, type); return member(leading_zeros, type);
    case POPC: BIND(s, U32, type); return member(population, type);
    case BREV: BIND(s, type, type); return reverse_bits_lanes;
    case SAD: BIND(s, type, type, type, type); return sum_of_difference_lanes;
    default:
        s->in->numbers[0] = take_modifier(s, "shiftamt");
        BIND(s, U32, type);
        return find_top_bit_lanes;
    }
}

enum word_opcode { PRMT, LOP3, SHF };

static handler_t *decode_word(struct statement *s, int opcode)
{
    static handler_t *const funnels[2][2] = {{funnel_left_wrap, funnel_left_clamp},
                                             {funnel_right_wrap, funnel_right_clamp}};
    if (take_type(s) != B32)
        return NULL;
    BIND(s, B32, B32, B32, B32, opcode == LOP3 ? B32 : NO_TYPE);
    if (opcode == PRMT)
        return permute_bytes;
    if (opcode == LOP3) {
        if (s->problem || s->arguments[4].terms->kind != TERM_INTEGER)
            return NULL;
        s->in->numbers[0] = s->arguments[4].terms->value;
        return look_up_bits;
    }
    int direction = take_choice(s, "l r"), mode = take_choice(s, "wrap clamp");
    return direction < 0 || mode < 0 ? NULL : funnels[direction][mode];
}

/* numbers[0] counts the products, and numbers[1] is where the bytes of b start. */
static uint64_t dot_product(const struct instr *in, uint64_t a, uint64_t b, uint64_t c)
{
    unsigned count = in->numbers[0] == 4 ? 4 : 2;
    enum type a_type = type_is_signed(in->type) ? (count == 4 ? S8 : S16) : (count == 4 ? U8 : U16);
    enum type b_type = type_is_signed(in->source_type) ? S8 : U8;
    for (unsigned i = 0; i < count; i++)
        c += type_extend(a_type, a >> i * (32 / count)) *
             type_extend(b_type, b >> (in->numbers[1] + 8 * i));
    return c;
}
LANE_BY_LANE(dot_product_lanes, dot_product)

static handler_t *decode_dot_product(struct statement *s, int count)
{
    struct instr *in = s->in;
    in->type = take_type(s);
    in->source_type = take_type(s);
    in->numbers[0] = count;
    in->numbers[1] = count == 2 && take_choice(s, "lo hi") == 1 ? 16 : 0;
    BIND(s, B32, B32, B32, B32);
    return type_is_integer(in->type) && type_is_integer(in->source_type) ? dot_product_lanes : NULL;
}

/* The SIMD video instructions, without selectors. numbers[] has the width of an element, the type
 * of b, and whether to saturate or else to sum into c. */
enum { VIDEO_SATURATES = 1, VIDEO_SUMS = 2 };

static int64_t video_element(enum type type, unsigned bits, uint64_t value)
{
    return type_extend(bits == 8 ? (type == S32 ? S8 : U8) : (type == S32 ? S16 : U16), value);
}

static uint64_t video(const struct instr *in, uint64_t a, uint64_t b, uint64_t c)
{
    unsigned bits = in->numbers[0];
    int64_t highest = low_bits(bits - (in->type == S32)), lowest = in->type == S32 ? ~highest : 0;
    uint64_t packed = 0;
    for (unsigned at = 0; at < 32; at += bits) {
        int64_t x = video_element(in->source_type, bits, a >> at);
        int64_t y = video_element(in->numbers[1], bits, b >> at);
        int64_t result =
            in->operation == OP_ABS ? (x < y ? y - x : x - y) : combined(in->operation, x, y);
        if (in->numbers[2] == VIDEO_SATURATES)
            result = result < lowest ? lowest : result > highest ? highest : result;
        c += result;
        packed |= (result & low_bits(bits)) << at;
    }
    return in->numbers[2] == VIDEO_SUMS ? c : packed;
}
LANE_BY_LANE(video_lanes, video)

static handler_t *decode_video(struct statement *s, int operation)
{
    struct instr *in = s->in;
    enum type types[3];
    for (int i = 0; i < 3; i++) {
        types[i] = take_type(s);
        if (types[i] != U32 && types[i] != S32)
            return NULL;
    }
    in->operation = operation;
    in->type = types[0];
    in->source_type = types[1];
    in->numbers[0] = s->opcode.start[s->opcode.length - 1] == '4' ? 8 : 16;
    in->numbers[1] = types[2];
    in->numbers[2] = 1 + take_choice(s, "sat add");
    BIND(s, B32, B32, B32, B32);
    return video_lanes;
}

const struct opcode integer_opcodes[] = {
    {"add", decode_arithmetic, OP_ADD},
    {"sub", decode_arithmetic, OP_SUB},
    {"min", decode_arithmetic, OP_MIN},
    {"max", decode_arithmetic, OP_MAX},
    {"div", decode_arithmetic, OP_DIV},
    {"abs", decode_arithmetic, OP_ABS},
    {"neg", decode_arithmetic, OP_NEG},
    {"rem", decode_remainder, 0},
    {"mul", decode_multiply, false},
    {"mad", decode_multiply, true},
    {"addc", decode_with_carry_in, OP_ADD},
    {"subc", decode_with_carry_in, OP_SUB},
    {"madc", decode_with_carry_in, OP_FMA},
    {"and", decode_logic, OP_AND},
    {"or", decode_logic, OP_OR},
    {"xor", decode_logic, OP_XOR},
    {"not", decode_logic, OP_NEG},
    {"shl", decode_bits, SHL},
    {"shr", decode_bits, SHR},
    {"bfe", decode_bits, BFE},
    {"bfi", decode_bits, BFI},
    {"clz", decode_bits, CLZ},
    {"popc", decode_bits, POPC},
    {"brev", decode_bits, BREV},
    {"bfind", decode_bits, BFIND},
    {"sad", decode_bits, SAD},
    {"prmt", decode_word, PRMT},
    {"lop3", decode_word, LOP3},
    {"shf", decode_word, SHF},
    {"dp4a", decode_dot_product, 4},
    {"dp2a", decode_dot_product, 2},
    {"vadd2", decode_video, OP_ADD},
    {"vadd4", decode_video, OP_ADD},
    {"vsub2", decode_video, OP_SUB},
    {"vsub4", decode_video, OP_SUB},
    {"vmin2", decode_video, OP_MIN},
    {"vmin4", decode_video, OP_MIN},
    {"vmax2", decode_video, OP_MAX},
    {"vmax4", decode_video, OP_MAX},
    {"vabsdiff2", decode_video, OP_ABS},
    {"vabsdiff4", decode_video, OP_ABS},
    {0},
};
