/* Pieces of text that people typed, compared without regard to case or padding. */
#ifndef TUTTI_BASE_SPAN_H
#define TUTTI_BASE_SPAN_H

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *start;
    size_t length;
};

/* For `%.*s`. What is shown is cut short, so that the rest of a message survives. */
#define SPAN_SHOWN(span) (int)((span).length < 120 ? (span).length : 120), (span).start

/* Not toupper, which follows the program's locale: Turkish gives "i" another capital. */
static inline int capital(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

struct span span_of(const char *text);

/* Drops spaces, quotes and byte-order marks from both ends. */
struct span span_trim(struct span span);

/* Takes what precedes the first of `separators` off `rest`, along with that separator. Where there
 * is none it takes everything, and sets `rest->start` to NULL. */
struct span span_take(struct span *rest, const char *separators);

bool span_skip(struct span *span, const char *prefix);
bool span_is(struct span span, const char *word);

/* The place of a span in a list that ends with NULL, or -1. */
int span_find(struct span span, const char *const *words);

/* Adds to the string in a buffer as much as fits. */
void text_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
