/* Allocation that cannot fail, and a growing array of pointers or handles. */
#ifndef GPUSIM_DRIVER_LIST_H
#define GPUSIM_DRIVER_LIST_H

#include <stdbool.h>
#include <stddef.h>

void *allocate(size_t size); /* cleared */

struct list {
    void **items;
    size_t count;
    size_t capacity;
};

void list_append(struct list *list, void *item);
bool list_has(const struct list *list, const void *item);
void list_merge(struct list *list, const struct list *other); /* adds what is missing */
void list_remove(struct list *list, const void *item);        /* keeps the order */
void list_clear(struct list *list);

/* The list must not change during the loop. */
#define LIST_FOR_EACH(type, item, list)                                                            \
    for (__typeof__(type) *item##_at = (void *)(list)->items, item; /* NOLINT(bugprone-macro-*) */ \
         item##_at && (void **)item##_at < (list)->items + (list)->count && ((item) = *item##_at); \
         item##_at++)

#endif
