#include "src/base/span.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

bool span_skip(struct span *span, const char *prefix)
{
    size_t length = 0;
    for (; prefix[length]; length++)
        if (length == span->length || capital(span->start[length]) != capital(prefix[length]))
            return false;
    *span = (struct span){span->start + length, span->length - length};
    return true;
}

bool span_is(struct span span, const char *word)
{
    return span_skip(&span, word) && span.length == 0;
}

int span_find(struct span span, const char *const *words)
{
    for (int place = 0; words[place]; place++)
        if (span_is(span, words[place]))
            return place;
    return -1;
}

static bool drop_ending(struct span *span, const char *ending)
{
    size_t length = strlen(ending);
    if (length > span->length || memcmp(span->start + span->length - length, ending, length) != 0)
        return false;
    span->length -= length;
    return true;
}

struct span span_trim(struct span span)
{
    /* Text pasted from a page or a chat brings curly quotes and invisible spaces along. */
    static const char *const paddings[] = {" ",      "\t",     "\r",     "\n",     "\f",
                                           "\"",     "'",      "\u00a0", "\u200b", "\ufeff",
                                           "\u2018", "\u2019", "\u201c", "\u201d", NULL};
    for (const char *const *padding = paddings; *padding;)
        padding =
            span_skip(&span, *padding) || drop_ending(&span, *padding) ? paddings : padding + 1;
    return span;
}

struct span span_take(struct span *rest, const char *separators)
{
    struct span whole = *rest;
    for (size_t i = 0; i < whole.length; i++) {
        if (whole.start[i] && strchr(separators, whole.start[i])) {
            *rest = (struct span){whole.start + i + 1, whole.length - i - 1};
            return (struct span){whole.start, i};
        }
    }
    *rest = (struct span){0};
    return whole;
}

void text_append(char *text, size_t capacity, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}
