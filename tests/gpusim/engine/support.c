#include "tests/gpusim/engine/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/gpusim/gpusim.h"

struct name_entry {
    struct text name;
    uint64_t number;
    void *value;
};

static void *checked(void *memory, size_t size)
{
    if (!memory)
        gpusim_fatal("the PTX engine could not allocate %zu bytes", size);
    return memory;
}

void *ptx_allocate(size_t size)
{
    return checked(malloc(larger(size, 1)), size);
}

void *ptx_zeroed(size_t size)
{
    return checked(calloc(1, larger(size, 1)), size);
}

void *ptx_aligned(size_t size)
{
    return checked(aligned_alloc(64, round_up(larger(size, 1), 64)), size);
}

char *ptx_format(const char *format, ...)
{
    char *string = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : string, strlen(format));
}

void *ptx_grow(void *items, size_t count, size_t item_size)
{
    enum { FIRST = 8 };
    if (items && (count < FIRST || (count & (count - 1)) != 0))
        return items;
    size_t size = larger(2 * count, FIRST) * item_size;
    return checked(realloc(items, size), size);
}

uint64_t text_hash(struct text text)
{
    uint64_t hash = 0;
    for (int i = 0; i < text.length; i++)
        hash = hash * 131 + (uint8_t)text.start[i];
    return scramble(hash);
}

static struct name_entry *entry_for(const struct names *names, struct text name, uint64_t number)
{
    for (size_t i = text_hash(name) + scramble(number);; i++) {
        struct name_entry *entry = &names->entries[i & (names->capacity - 1)];
        if (!entry->value || (entry->number == number && text_equal(entry->name, name)))
            return entry;
    }
}

void *names_find(const struct names *names, struct text name, uint64_t number)
{
    return names->count ? entry_for(names, name, number)->value : NULL;
}

void names_add(struct names *names, struct text name, uint64_t number, void *value)
{
    if (2 * names->count >= names->capacity) {
        struct names grown = {.capacity = larger(64, 4 * names->capacity), .count = names->count};
        grown.entries = ptx_zeroed(grown.capacity * sizeof *grown.entries);
        for (size_t i = 0; i < names->capacity; i++) {
            const struct name_entry *entry = &names->entries[i];
            if (entry->value)
                *entry_for(&grown, entry->name, entry->number) = *entry;
        }
        free(names->entries);
        *names = grown;
    }
    *entry_for(names, name, number) = (struct name_entry){name, number, value};
    names->count++;
}

void names_free(struct names *names)
{
    free(names->entries);
    *names = (struct names){0};
}
