#include "src/base/settings/value.h"

#include "src/base/settings/ranges.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const char *const functions[FUNCTION_COUNT + 1] = {"broadcast", "reduce", "allgather",
                                                          "reducescatter", "allreduce"};

static int64_t all_words(const char *const *words)
{
    int64_t all = 0;
    while (*words++)
        all = all << 1 | 1;
    return all;
}

/* The power of two that a suffix such as "K", "MB" or "GiB" stands for, or -1. */
static int suffix_shift(struct span suffix)
{
    static const char *const units[] = {"",   "B",   "",  "K",  "KB",  "KiB", "M",
                                        "MB", "MiB", "G", "GB", "GiB", NULL};
    int place = span_find(span_trim(suffix), units);
    return place < 0 ? -1 : place / 3 * 10;
}

bool number_parse(struct span text, int64_t *value)
{
    char digits[32] = "", *end;
    text_append(digits, sizeof digits, "%.*s", (int)text.length, text.start);
    errno = 0;
    int64_t number = strtoll(digits, &end, 0);
    size_t used = end - digits;
    if (errno || used == 0)
        return false;
    int shift = suffix_shift((struct span){text.start + used, text.length - used});
    return shift >= 0 && !__builtin_mul_overflow(number, INT64_C(1) << shift, value);
}

static bool parse_switch(struct span text, int64_t *value)
{
    static const char *const words[] = {"off", "on", "false", "true", "no", "yes", NULL};
    int place = span_find(text, words);
    *value = place % 2;
    return place >= 0 || number_parse(text, value);
}

static bool parse_old_distance(struct span text, int64_t *value)
{
    static const int distances[] = {DISTANCE_LOC, DISTANCE_PIX, DISTANCE_PXB, DISTANCE_PHB};
    int64_t number;
    if (!number_parse(text, &number) || number < 0)
        return false;
    *value = number < 4 ? distances[number] : DISTANCE_SYS;
    return true;
}

/* "a,b" or "^a,b". */
static bool parse_list(const char *const *words, struct span text, int64_t *value)
{
    text = span_trim(text);
    bool excludes = span_skip(&text, "^");
    int64_t named = 0;
    while (text.length) {
        struct span word = span_trim(span_take(&text, ","));
        int place = span_find(word, words);
        if (place >= 0)
            named |= INT64_C(1) << place;
        else if (span_is(word, "ALL"))
            named = all_words(words);
        else if (word.length)
            return false;
    }
    *value = excludes ? all_words(words) & ~named : named;
    return true;
}

/* "list;function:list;...", of which either part may be absent. A list must leave something. */
static bool parse_lists(const char *const *words, struct span text, int64_t *value)
{
    for (bool first = true; text.length; first = false) {
        struct span list = span_trim(span_take(&text, ";"));
        if (!list.length)
            continue;
        struct span head = span_trim(span_take(&list, ":"));
        bool for_all = !list.start;
        int function = span_find(head, functions);
        int64_t allowed;
        if ((for_all ? !first : function < 0) ||
            !parse_list(words, for_all ? head : list, &allowed))
            return false;
        for (int each = 0; each < FUNCTION_COUNT; each++)
            if (for_all || each == function)
                *value = (*value & ~(INT64_C(0xff) << 8 * each)) | allowed << 8 * each;
    }
    for (enum function each = 0; each < FUNCTION_COUNT; each++)
        if (!list_for(*value, each))
            return false;
    return true;
}

bool value_parse(const struct description *row, struct span text, int64_t *value)
{
    *value = row->fallback;
    if (!text.length)
        return true;
    switch (row->kind) {
    case KIND_TEXT: return text.length < SETTING_TEXT_BYTES;
    case KIND_NUMBER:
    case KIND_SWITCH:
        return (row->kind == KIND_SWITCH ? parse_switch : number_parse)(text, value) &&
               *value >= row->least && *value <= row->most;
    case KIND_WORD:
    case KIND_DISTANCE:
        *value = span_find(text, row->words);
        return *value >= 0 || (row->kind == KIND_DISTANCE && parse_old_distance(text, value));
    case KIND_LIST: return parse_list(row->words, text, value);
    case KIND_LISTS: return parse_lists(row->words, text, value);
    case KIND_RANGES:
        return text.length < SETTING_TEXT_BYTES &&
               ranges_parse(row->words, text, (struct audience){0}, value);
    }
    return false;
}

static void append_words(struct phrase *phrase, const char *const *words, int64_t chosen,
                         const char *separator)
{
    for (int place = 0, count = 0; words[place]; place++)
        if (chosen >> place & 1)
            APPEND(phrase, "%s%s", count++ ? separator : "", words[place]);
}

static void append_list(struct phrase *phrase, const char *const *words, int64_t list)
{
    if (list == 0 || list == all_words(words))
        APPEND(phrase, list ? "ALL" : "^ALL");
    else
        append_words(phrase, words, list, ",");
}

static void append_lists(struct phrase *phrase, const char *const *words, int64_t lists)
{
    append_list(phrase, words, list_for(lists, 0));
    for (enum function function = 1; function < FUNCTION_COUNT; function++) {
        if (list_for(lists, function) != list_for(lists, 0)) {
            APPEND(phrase, ";%s:", functions[function]);
            append_list(phrase, words, list_for(lists, function));
        }
    }
}

struct phrase value_show(const struct description *row, int64_t value)
{
    struct phrase shown = {""};
    if (row->kind == KIND_TEXT || value < row->least)
        return shown;
    if (row->kind == KIND_RANGES)
        return ranges_show(row->words, value);
    if (row->kind == KIND_LISTS)
        append_lists(&shown, row->words, value);
    else if (row->kind == KIND_LIST)
        append_list(&shown, row->words, value);
    else if (row->words && value < 63)
        append_words(&shown, row->words, INT64_C(1) << value, "");
    else
        APPEND(&shown, "%" PRId64, value);
    return shown;
}

struct phrase value_choices(const struct description *row)
{
    struct phrase choices = {""};
    if (row->words) {
        bool several = row->kind == KIND_LIST || row->kind == KIND_LISTS;
        APPEND(&choices, several ? "one or more of " : "one of ");
        append_words(&choices, row->words, all_words(row->words), ", ");
    } else if (row->kind == KIND_TEXT) {
        APPEND(&choices, "at most %d bytes of text", SETTING_TEXT_BYTES - 1);
    } else {
        APPEND(&choices, "%sa number from %" PRId64 " to %" PRId64,
               row->kind == KIND_SWITCH ? "on, off or " : "", row->least, row->most);
    }
    if (row->kind == KIND_DISTANCE)
        APPEND(&choices, ", or a number from 0 to 4");
    if (row->kind == KIND_RANGES && row->words)
        APPEND(&choices,
               ", or up to %d ranges that end at rising powers of two, as in 8 gpus: %s to 32K, "
               "%s to 64M",
               MOST_RANGES, row->words[1], row->words[2]);
    if (row->kind == KIND_LISTS) {
        APPEND(&choices, ", as in LIST;FUNCTION:LIST for ");
        append_words(&choices, functions, all_words(functions), ", ");
    }
    return choices;
}
