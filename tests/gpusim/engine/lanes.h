/* What handlers are made of: loops over all 32 lanes, which the compiler turns into vector code. */
#ifndef GPUSIM_ENGINE_LANES_H
#define GPUSIM_ENGINE_LANES_H

#include "tests/gpusim/engine/warp.h"

#if !defined(__x86_64__) || defined(__clang__) || defined(__SANITIZE_THREAD__)
#define VECTORIZED
#elif __GNUC__ >= 12
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#endif

#define HANDLER(name) \
    VECTORIZED static void name(struct warp *warp, const struct instr *in, lanes_t lanes)

#define FOUR_LANES(n) LANE(n), LANE((n) + 1), LANE((n) + 2), LANE((n) + 3)
#define SIXTEEN_LANES(n) \
    FOUR_LANES(n), FOUR_LANES((n) + 4), FOUR_LANES((n) + 8), FOUR_LANES((n) + 12)
static const lanes_t lane_bits[LANES] = {SIXTEEN_LANES(0), SIXTEEN_LANES(16)};
static const uint64_t wide_lane_bits[LANES] = {SIXTEEN_LANES(0), SIXTEEN_LANES(16)};

INLINE void *operand_in(uint8_t *registers, const struct instr *in, int slot)
{
    operand_t operand = in->operands[slot];
    return (void *)(operand + (operand & 1 ? UINTPTR_MAX : (uintptr_t)registers));
}

INLINE void *operand(const struct warp *warp, const struct instr *in, int slot)
{
    return operand_in(warp->registers, in, slot);
}

INLINE bool operand_is_wide(const struct instr *in, int slot)
{
    return in->wide >> slot & 1;
}

INLINE uint64_t value_at(const void *values, bool wide, unsigned lane)
{
    return wide ? ((const uint64_t *)values)[lane] : ((const uint32_t *)values)[lane];
}

INLINE uint64_t get_lane(const struct warp *warp, const struct instr *in, int slot, unsigned lane)
{
    return value_at(operand(warp, in, slot), operand_is_wide(in, slot), lane);
}

INLINE void set_lane(struct warp *warp, const struct instr *in, int slot, unsigned lane,
                     uint64_t value)
{
    if (operand_is_wide(in, slot))
        ((uint64_t *)operand(warp, in, slot))[lane] = value;
    else
        ((uint32_t *)operand(warp, in, slot))[lane] = value;
}

INLINE lanes_t get_predicate(const struct warp *warp, const struct instr *in, int slot)
{
    return *(const lanes_t *)operand(warp, in, slot) ^ (in->negated >> slot & 1 ? ALL_LANES : 0);
}

INLINE void put_predicate(struct warp *warp, const struct instr *in, int slot, lanes_t lanes,
                          lanes_t value)
{
    lanes_t *to = (lanes_t *)(warp->registers + in->operands[slot]);
    *to = (*to & ~lanes) | (value & lanes);
}

/* A loop over all lanes, in which no lane touches another's memory. */
#ifdef __clang__
#define EVERY_LANE for (size_t lane = 0; lane < LANES; lane++)
#else
#define EVERY_LANE _Pragma("GCC ivdep") for (size_t lane = 0; lane < LANES; lane++)
#endif

/* The lane's bit, and all ones if it is among `lanes`, in a type as wide as the loop's others. */
#define BIT_AS(type) (sizeof(type) == 8 ? (type)wide_lane_bits[lane] : (type)lane_bits[lane])
#define MASK_AS(type, lanes) ((type)(lanes) & BIT_AS(type) ? ~(type)0 : 0)

/* Stores `value`, an expression in `lane`, in the lanes given. It is worked out for all 32. */
#define PUT(type, slot, value)                                                                 \
    do {                                                                                       \
        __typeof__(type) results[LANES], *to = (void *)(warp->registers + in->operands[slot]); \
        EVERY_LANE                                                                             \
        results[lane] = (value);                                                               \
        if (__builtin_expect(lanes == warp->live, 1))                                          \
            EVERY_LANE                                                                         \
        to[lane] = results[lane];                                                              \
        else EVERY_LANE to[lane] ^= (to[lane] ^ results[lane]) & MASK_AS(type, lanes);         \
    } while (0)

#define STORAGE_FOR(type) \
    __typeof__(__builtin_choose_expr(sizeof(type) == 8, (uint64_t)0, (uint32_t)0))
#define INPUT(type, name, values) \
    __attribute__((unused)) __typeof__(type)(name) = ((const STORAGE_FOR(type) *)(values))[lane]

/* Defines a handler for `result = expression` in inputs a, b, c and d of the types given. */
#define LANEWISE_MIXED(name, result_type, a_type, b_type, c_type, expression)                   \
    HANDLER(name)                                                                               \
    {                                                                                           \
        const void *as = operand(warp, in, 1), *bs = operand(warp, in, 2);                      \
        const void *cs = operand(warp, in, 3), *ds = operand(warp, in, 4);                      \
        __attribute__((unused)) const uint64_t first = in->numbers[0], second = in->numbers[1], \
                                               third = in->numbers[2];                          \
        PUT(STORAGE_FOR(result_type), 0, ({                                                     \
                INPUT(a_type, a, as);                                                           \
                INPUT(b_type, b, bs);                                                           \
                INPUT(c_type, c, cs);                                                           \
                INPUT(uint32_t, d, ds);                                                         \
                (STORAGE_FOR(result_type))(expression);                                         \
            }));                                                                                \
    }
#define LANEWISE(name, type, expression) LANEWISE_MIXED(name, type, type, type, type, expression)

/* Defines a handler that calls `function(in, a, b, c)` for one lane at a time. */
#define LANE_BY_LANE(name, function)                                                        \
    static void name(struct warp *warp, const struct instr *in, lanes_t lanes)              \
    {                                                                                       \
        FOR_LANES (lane, lanes)                                                             \
            set_lane(warp, in, 0, lane,                                                     \
                     function(in, get_lane(warp, in, 1, lane), get_lane(warp, in, 2, lane), \
                              get_lane(warp, in, 3, lane)));                                \
    }

#endif
