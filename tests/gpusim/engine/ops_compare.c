/* Comparison and selection. */
#include <math.h>

#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"

/* A comparison, in numbers[0], is the set of relations that make it true. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ORDERED = LESS | EQUAL | GREATER };
/* Operands after the result and the two inputs. */
enum { THIRD_INPUT = 3, SECOND_RESULT = 4 };

static lanes_t combine(const struct warp *warp, const struct instr *in, lanes_t truth)
{
    if (!in->operands[THIRD_INPUT])
        return truth;
    lanes_t c = get_predicate(warp, in, THIRD_INPUT);
    return in->operation == OP_AND ? truth & c : in->operation == OP_OR ? truth | c : truth ^ c;
}

INLINE void put_truth(struct warp *warp, const struct instr *in, lanes_t lanes, lanes_t first,
                      lanes_t second)
{
    if (in->operands[THIRD_INPUT] | in->operands[SECOND_RESULT]) {
        first = combine(warp, in, first);
        put_predicate(warp, in, SECOND_RESULT, lanes, combine(warp, in, second));
    }
    put_predicate(warp, in, 0, lanes, first);
}

/* numbers[1] holds the lanes to invert. */
#define COMPARISON(name, type, expression)                                         \
    HANDLER(name)                                                                  \
    {                                                                              \
        const void *as = operand(warp, in, 1), *bs = operand(warp, in, 2);         \
        __attribute__((unused)) const uint32_t wanted = in->numbers[0];            \
        STORAGE_FOR(type) truth = 0;                                               \
        for (unsigned lane = 0; lane < LANES; lane++) {                            \
            INPUT(type, a, as);                                                    \
            INPUT(type, b, bs);                                                    \
            truth |= BIT_AS(STORAGE_FOR(type)) & -(STORAGE_FOR(type))(expression); \
        }                                                                          \
        truth ^= in->numbers[1];                                                   \
        put_truth(warp, in, lanes, truth, ~truth);                                 \
    }

#define RELATION(a, b) ((a) < (b) ? LESS : (a) > (b) ? GREATER : (a) == (b) ? EQUAL : UNORDERED)

/* clang-format off */
COMPARISON(equal_16, uint16_t, a == b)
COMPARISON(equal_32, uint32_t, a == b)
COMPARISON(equal_64, uint64_t, a == b)
COMPARISON(less_u16, uint16_t, a < b)
COMPARISON(less_s16, int16_t, a < b)
COMPARISON(less_u32, uint32_t, a < b)
COMPARISON(less_s32, int32_t, a < b)
COMPARISON(less_u64, uint64_t, a < b)
COMPARISON(less_s64, int64_t, a < b)
COMPARISON(relate_f32, uint32_t, (RELATION(as_f32(a), as_f32(b)) & wanted) != 0)
COMPARISON(relate_f64, uint64_t, (RELATION(as_f64(a), as_f64(b)) & wanted) != 0)
/* clang-format on */

/* The lanes where the comparison holds for the element at bit `at`. numbers[2] is .ftz. */
static lanes_t compare_any(const struct warp *warp, const struct instr *in, lanes_t lanes,
                           unsigned at)
{
    enum type type = ptx_types[in->source_type].element;
    lanes_t truth = 0;
    FOR_LANES (lane, lanes) {
        uint64_t a = type_extend(type, get_lane(warp, in, 1, lane) >> at);
        uint64_t b = type_extend(type, get_lane(warp, in, 2, lane) >> at);
        unsigned relation =
            type_is_signed(type) ? RELATION((int64_t)a, (int64_t)b) : RELATION(a, b);
        if (type_is_float(type)) {
            double x = float_value(type, in->numbers[2] ? float_flush(type, a) : a);
            double y = float_value(type, in->numbers[2] ? float_flush(type, b) : b);
            relation = RELATION(x, y);
        }
        truth |= relation & in->numbers[0] ? LANE(lane) : 0;
    }
    return truth;
}

static bool compares_pairs(const struct instr *in)
{
    return ptx_types[in->source_type].element != in->source_type;
}

static void set_predicates(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    lanes_t first = compare_any(warp, in, lanes, 0);
    put_truth(warp, in, lanes, first,
              compares_pairs(in) ? compare_any(warp, in, lanes, 16) : ~first);
}

static void set_numbers(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    bool pairs = compares_pairs(in);
    uint64_t yes = type_is_float(in->type)
                       ? float_round(ptx_types[in->type].element, 1, ROUND_NEAREST, false)
                       : low_bits(pairs ? 16 : 32);
    lanes_t low = combine(warp, in, compare_any(warp, in, lanes, 0));
    lanes_t high = pairs ? combine(warp, in, compare_any(warp, in, lanes, 16)) : 0;
    FOR_LANES (lane, lanes)
        set_lane(warp, in, 0, lane, (low >> lane & 1) * yes | (high >> lane & 1) * yes << 16);
}

/* Every comparison of integers is `==` or `<`, perhaps with its inputs swapped or inverted. */
static handler_t *integer_handler(struct instr *in)
{
    static handler_t *const handlers[][3] = {{equal_16, less_u16, less_s16},
                                             {equal_32, less_u32, less_s32},
                                             {equal_64, less_u64, less_s64}};
    uint64_t wanted = in->numbers[0];
    if (__builtin_popcount(wanted) == 2) {
        wanted ^= ORDERED;
        in->numbers[1] = ALL_LANES;
    }
    if (wanted == GREATER) {
        operand_t a = in->operands[1];
        in->operands[1] = in->operands[2];
        in->operands[2] = a;
    }
    enum type type = in->source_type;
    return handlers[__builtin_ctz(type_bytes(type)) - 1]
                   [wanted == EQUAL ? 0 : 1 + type_is_signed(type)];
}

static handler_t *decode_compare(struct statement *s, int to_predicate)
{
    /* clang-format off */
    static const uint8_t relations[] = {
        EQUAL, LESS | GREATER, LESS, LESS | EQUAL, GREATER, GREATER | EQUAL,
        LESS, LESS | EQUAL, GREATER, GREATER | EQUAL, ORDERED, UNORDERED,
    };
    /* clang-format on */
    struct instr *in = s->in;
    in->type = to_predicate ? PRED : take_type(s);
    enum type type = in->source_type = take_type(s);
    int unordered = type_is_float(type) ? take_choice(s, "equ neu ltu leu gtu geu") : -1;
    int name = unordered >= 0        ? unordered
               : type_is_float(type) ? take_choice(s, "eq ne lt le gt ge - - - - num nan")
                                     : take_choice(s, "eq ne lt le gt ge lo ls hi hs");
    int logic = take_choice(s, "and or xor");
    if (name < 0 || type_bytes(type) < 2 || type_bytes(type) > 8 ||
        !expect_arguments(s, logic < 0 ? 3 : 4))
        return NULL;
    in->operation = OP_AND + logic;
    in->numbers[0] = relations[name] | (unordered >= 0 ? UNORDERED : 0);
    in->numbers[2] = type_is_float(type) && take_modifier(s, "ftz");

    if (to_predicate && s->arguments[0].count == 2)
        bind_term(s, SECOND_RESULT, &s->arguments[0].terms[--s->arguments[0].count], PRED,
                  BIND_OUTPUT);
    BIND(s, in->type, type, type, logic < 0 ? NO_TYPE : PRED);
    if (!to_predicate)
        return set_numbers;
    if (!type_is_float(type))
        return integer_handler(in);
    return in->numbers[2] ? set_predicates
           : type == F32  ? relate_f32
           : type == F64  ? relate_f64
                          : set_predicates;
}

#define SELECTION(name, type)                                                        \
    HANDLER(name)                                                                    \
    {                                                                                \
        const __typeof__(type) *a = operand(warp, in, 1), *b = operand(warp, in, 2); \
        lanes_t truth = get_predicate(warp, in, 3);                                  \
        PUT(type, 0, b[lane] ^ ((a[lane] ^ b[lane]) & MASK_AS(type, truth)));        \
    }
SELECTION(select_32, uint32_t)
SELECTION(select_64, uint64_t)

static handler_t *decode_select(struct statement *s, int variant)
{
    (void)variant;
    enum type type = take_type(s);
    BIND(s, type, type, type, PRED);
    return type_bytes(type) == 8 ? select_64 : type_bytes(type) >= 2 ? select_32 : NULL;
}

static void test_class(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    lanes_t truth = 0;
    FOR_LANES (lane, lanes) {
        uint64_t bits = get_lane(warp, in, 1, lane);
        double value = float_value(in->type, bits);
        bool subnormal = float_flush(in->type, bits) != bits;
        bool answers[] = {isfinite(value),
                          isinf(value),
                          !isnan(value),
                          isnan(value),
                          isfinite(value) && !subnormal,
                          subnormal};
        truth |= answers[in->numbers[0]] ? LANE(lane) : 0;
    }
    put_predicate(warp, in, 0, lanes, truth);
}

static handler_t *decode_test(struct statement *s, int variant)
{
    (void)variant;
    int question = take_choice(s, "finite infinite number notanumber normal subnormal");
    enum type type = s->in->type = take_type(s);
    s->in->numbers[0] = question;
    BIND(s, PRED, type);
    return question >= 0 && (type == F32 || type == F64) ? test_class : NULL;
}

const struct opcode compare_opcodes[] = {
    {"setp", decode_compare, true},
    {"set", decode_compare, false},
    {"selp", decode_select, 0},
    {"testp", decode_test, 0},
    {0},
};
