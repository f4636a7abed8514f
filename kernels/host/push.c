#include "kernels/host/push.h"

#include <string.h>
#include <time.h>

enum { PUSHES_BETWEEN_TRIALS = 63 };

#ifdef __x86_64__

#include <emmintrin.h>

/* Streaming stores are weakly ordered, so the fence puts them before any later store. */
void stream_copy(char *to, const char *from, size_t bytes)
{
    size_t at = -(uintptr_t)to % CPU_LINE_BYTES;
    memcpy(to, from, at);
    for (; at + CPU_LINE_BYTES <= bytes; at += CPU_LINE_BYTES)
#pragma GCC unroll 4
        for (size_t i = 0; i < CPU_LINE_BYTES; i += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at + i), _mm_loadu_si128((const void *)(from + at + i)));
    memcpy(to + at, from + at, bytes - at);
    _mm_sfence();
}

static void await_stores(void)
{
    _mm_mfence();
}

#else

void stream_copy(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void await_stores(void)
{
}

#endif

static int64_t nanoseconds(void)
{
    struct timespec now;
    await_stores();
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool streaming_wins(char *to, const char *from, size_t bytes)
{
    size_t half = bytes / 2 / CPU_LINE_BYTES * CPU_LINE_BYTES;
    int64_t start = nanoseconds();
    memcpy(to, from, half);
    int64_t middle = nanoseconds();
    stream_copy(to + half, from + half, bytes - half);
    return nanoseconds() - middle < middle - start;
}

void push(struct habit *habit, char *to, const char *from, size_t bytes)
{
    if (bytes >= LEAST_STREAMED_BYTES && habit->pushes_until_trial-- == 0)
        *habit = (struct habit){streaming_wins(to, from, bytes), PUSHES_BETWEEN_TRIALS};
    else if (bytes >= LEAST_STREAMED_BYTES && habit->streams)
        stream_copy(to, from, bytes);
    else
        memcpy(to, from, bytes);
}
