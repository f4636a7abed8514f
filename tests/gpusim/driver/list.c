#include "tests/gpusim/driver/list.h"

#include "tests/gpusim/gpusim.h"

#include <stdlib.h>
#include <string.h>

void *allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        gpusim_fatal("out of host memory");
    return memory;
}

static size_t position(const struct list *list, const void *item)
{
    size_t index = 0;
    while (index < list->count && list->items[index] != item)
        index++;
    return index;
}

void list_append(struct list *list, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 2;
        void **items = reallocarray(list->items, list->capacity, sizeof *items);
        if (!items)
            gpusim_fatal("out of host memory");
        list->items = items;
    }
    list->items[list->count++] = item;
}

bool list_has(const struct list *list, const void *item)
{
    return position(list, item) < list->count;
}

void list_merge(struct list *list, const struct list *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (!list_has(list, other->items[i]))
            list_append(list, other->items[i]);
}

void list_remove(struct list *list, const void *item)
{
    size_t index = position(list, item);
    if (index < list->count)
        memmove(list->items + index, list->items + index + 1,
                (--list->count - index) * sizeof *list->items);
}

void list_clear(struct list *list)
{
    free(list->items);
    *list = (struct list){0};
}
