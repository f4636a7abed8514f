/* Every instruction that touches global memory or orders accesses, written out so that the compiler
 * cannot choose a weaker one, such as a non-coherent load. */
#pragma once

#include "src/base/portable.h"

template <uint32_t VALUE> struct Constant {
    static constexpr uint32_t value = VALUE;
};

/* A loop whose index is a Constant. */
template <uint32_t COUNT, typename Action> PORTABLE void unrolled(Action action)
{
    if constexpr (COUNT > 0) {
        unrolled<COUNT - 1>(action);
        action(Constant<COUNT - 1>());
    }
}

/* 8 bytes of elements: what a line carries, and half of a vector. */
struct Word {
    uint32_t low, high;
};

struct Vector {
    Word first, second;
};

/* Two 64-bit elements, since the memory model promises nothing about a pair of 32-bit ones. */
struct Line {
    uint64_t first, second;
};

PORTABLE uint64_t join(uint32_t low, uint32_t high)
{
    uint64_t joined;
    asm("mov.b64 %0, {%1, %2};" : "=l"(joined) : "r"(low), "r"(high));
    return joined;
}

PORTABLE Word split(uint64_t bits)
{
    Word word;
    asm("mov.b64 {%0, %1}, %2;" : "=r"(word.low), "=r"(word.high) : "l"(bits));
    return word;
}

/* ---- Weak accesses ---- */

PORTABLE uint32_t load_byte(const char *address)
{
    uint32_t byte;
    asm volatile("ld.global.u8 %0, [%1];" : "=r"(byte) : "l"(address));
    return byte;
}

PORTABLE void store_byte(char *address, uint32_t byte)
{
    asm volatile("st.global.u8 [%0], %1;" : : "l"(address), "r"(byte));
}

PORTABLE Word load_word(const char *address)
{
    Word w;
    asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(w.low), "=r"(w.high) : "l"(address));
    return w;
}

PORTABLE void store_word(char *address, Word w)
{
    asm volatile("st.global.v2.u32 [%0], {%1, %2};" : : "l"(address), "r"(w.low), "r"(w.high));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): operand lists */
#define VECTOR_OUT(v) "=r"(v.first.low), "=r"(v.first.high), "=r"(v.second.low), "=r"(v.second.high)
#define VECTOR_IN(v) "r"(v.first.low), "r"(v.first.high), "r"(v.second.low), "r"(v.second.high)
/* NOLINTEND(bugprone-macro-parentheses) */

/* An offset is part of the instruction, and takes neither a register nor an addition. */
template <uint32_t OFFSET = 0> PORTABLE Vector load_vector(const char *address)
{
    Vector v;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4+%5];"
                 : VECTOR_OUT(v)
                 : "l"(address), "n"(OFFSET));
    return v;
}

template <uint32_t OFFSET = 0> PORTABLE void store_vector(char *address, Vector v)
{
    asm volatile("st.global.v4.u32 [%0+%5], {%1, %2, %3, %4};"
                 :
                 : "l"(address), VECTOR_IN(v), "n"(OFFSET));
}

/* ---- Strong accesses and fences, all at system scope ---- */

PORTABLE Line load_line(const char *address)
{
    Line line;
    asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(line.first), "=l"(line.second)
                 : "l"(address));
    return line;
}

PORTABLE void store_line(char *address, Line line)
{
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};"
                 :
                 : "l"(address), "l"(line.first), "l"(line.second));
}

PORTABLE uint32_t load_relaxed(const uint32_t *address)
{
    uint32_t value;
    asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(address));
    return value;
}

PORTABLE uint64_t load_relaxed(const char *address)
{
    uint64_t value;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(address));
    return value;
}

PORTABLE uint64_t load_acquire(const char *address)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

PORTABLE void store_relaxed(char *address, uint64_t value)
{
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(address), "l"(value) : "memory");
}

PORTABLE void store_relaxed(uint32_t *address, uint32_t value)
{
    asm volatile("st.relaxed.sys.global.u32 [%0], %1;" : : "l"(address), "r"(value) : "memory");
}

PORTABLE uint64_t clock_nanoseconds()
{
    uint64_t value;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(value));
    return value;
}

PORTABLE void fence_system()
{
    asm volatile("fence.acq_rel.sys;" : : : "memory");
}

/* Until the stream's earlier kernels have ended and their writes are seen. No kernel here lets the
 * next one start before its own end: those blocks could take the places that another communicator
 * needs, for as long as a peer is late. */
PORTABLE void await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

/* A block barrier that also tells whether any thread brought `true`. */
PORTABLE bool barrier_any(bool mine)
{
    uint32_t any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.or.pred p, 0, p; "
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((uint32_t)mine)
                 : "memory");
    return any;
}

PORTABLE void warp_barrier()
{
    asm volatile("bar.warp.sync -1;" : : : "memory");
}

/* Whether any thread of the warp brought `true`. It orders no memory. */
PORTABLE bool warp_any(bool mine)
{
    uint32_t any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1; "
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((uint32_t)mine));
    return any;
}

/* A bit for each thread of the warp that brought `true`. */
PORTABLE uint32_t warp_ballot(bool mine)
{
    uint32_t bits;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
                 : "=r"(bits)
                 : "r"((uint32_t)mine));
    return bits;
}

/* What the thread brought whose place in the warp differs from this one's by these bits. */
PORTABLE float warp_swap(float mine, uint32_t bits)
{
    float theirs;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(theirs) : "f"(mine), "r"(bits));
    return theirs;
}

/* ---- Between the blocks of one GPU ---- */

/* Counts from 0 to `last` and then starts again. Gives the count before. */
PORTABLE uint32_t count_around(char *address, uint32_t last)
{
    uint32_t before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(address), "r"(last)
                 : "memory");
    return before;
}

/* ---- Multicast ---- */

#if __CUDA_ARCH__ >= 900

PORTABLE void fence_alias()
{
    asm volatile("fence.proxy.alias;" : : : "memory");
}

#define MULTICAST_SUM(name, type)                                                         \
    PORTABLE Vector name(const char *address)                                             \
    {                                                                                     \
        Vector v;                                                                         \
        asm volatile("multimem.ld_reduce.weak.global.add" type " {%0, %1, %2, %3}, [%4];" \
                     : VECTOR_OUT(v)                                                      \
                     : "l"(address));                                                     \
        return v;                                                                         \
    }

MULTICAST_SUM(multicast_sum_f16, ".acc::f32.v4.f16x2")
MULTICAST_SUM(multicast_sum_bf16, ".acc::f32.v4.bf16x2")
MULTICAST_SUM(multicast_sum_f32, ".v4.f32")

PORTABLE void multicast_store(char *address, Vector v)
{
    asm volatile("multimem.st.weak.global.v4.f32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(address), VECTOR_IN(v));
}

#endif
