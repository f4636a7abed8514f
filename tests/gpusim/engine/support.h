/* Allocation that cannot fail, slices of text, and a table of names. */
#ifndef GPUSIM_ENGINE_SUPPORT_H
#define GPUSIM_ENGINE_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define INLINE static inline __attribute__((always_inline))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

void *ptx_allocate(size_t size) __attribute__((returns_nonnull));
void *ptx_zeroed(size_t size) __attribute__((returns_nonnull));
/* Aligned to a cache line, and not cleared. */
void *ptx_aligned(size_t size) __attribute__((returns_nonnull));
char *ptx_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Makes room for one more item in an array that only this function has ever allocated. */
void *ptx_grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));
#define APPEND(array, count) \
    (*((array) = ptx_grow(array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++]))

INLINE uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

INLINE uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

INLINE uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

INLINE uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

INLINE uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 29;
}

struct text {
    const char *start;
    int length;
};

/* The arguments for "%.*s". */
#define TEXT_ARGS(text) (text).length, (text).start

INLINE struct text text_of(const char *string)
{
    return (struct text){string, (int)strlen(string)};
}

INLINE bool text_equal(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

INLINE bool text_is(struct text text, const char *string)
{
    return text.length > 0 && text.start[0] == string[0] && text_equal(text, text_of(string));
}

uint64_t text_hash(struct text text);

/* Maps a name and a number to a pointer. It keeps no copy of the name. Zero is an empty table. */
struct names {
    struct name_entry *entries;
    size_t capacity;
    size_t count;
};

void *names_find(const struct names *names, struct text name, uint64_t number);
void names_add(struct names *names, struct text name, uint64_t number, void *value);
void names_free(struct names *names);

#endif
