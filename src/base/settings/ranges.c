#include "src/base/settings/ranges.h"

#include <inttypes.h>

/* A range is its word's place, and above that 1 + log2 of its end, or 0 for no end. */
enum { WORD_BITS = 4, END_BITS = 6, RANGE_BITS = WORD_BITS + END_BITS };
_Static_assert(MOST_RANGES <= 63 / RANGE_BITS, "a value holds them all");

static const char *const processors[] = {[false] = "cpus", [true] = "gpus", NULL};

struct size_range range_at(int64_t value, unsigned place)
{
    uint64_t bits = (uint64_t)value >> RANGE_BITS * place;
    unsigned end = (bits >> WORD_BITS) % (1 << END_BITS);
    return (struct size_range){bits % (1 << WORD_BITS), end ? UINT64_C(1) << (end - 1) : NO_END};
}

int64_t ranges_with(int64_t value, unsigned place, struct size_range range)
{
    int64_t end = range.most_bytes == NO_END ? 0 : 1 + __builtin_ctzll(range.most_bytes);
    return value | (end << WORD_BITS | range.word) << RANGE_BITS * place;
}

static struct span take_word(struct span *text)
{
    struct span word = span_take(text, " \t");
    *text = span_trim(*text);
    return span_trim(word);
}

/* "word" or "word to SIZE". */
static bool parse_range(const char *const *words, struct span text, struct size_range *range)
{
    int word = span_find(take_word(&text), words);
    int64_t bytes = 0;
    if (word < 0 ||
        (text.length && !(span_is(take_word(&text), "to") && number_parse(text, &bytes) &&
                          bytes > 0 && (bytes & (bytes - 1)) == 0)))
        return false;
    *range = (struct size_range){word, bytes ? (uint64_t)bytes : NO_END};
    return true;
}

static bool parse_ranges(const char *const *words, struct span text, int64_t *value)
{
    uint64_t reached = 0;
    *value = 0;
    for (unsigned place = 0; text.start; place++) {
        struct size_range range;
        if (place == MOST_RANGES || !parse_range(words, span_trim(span_take(&text, ",")), &range) ||
            range.most_bytes <= reached)
            return false;
        *value = ranges_with(*value, place, range);
        reached = range.most_bytes;
    }
    return true;
}

static bool parse_audience(struct span text, struct audience *audience)
{
    int64_t ranks;
    if (!number_parse(take_word(&text), &ranks) || ranks < 1 || ranks > UINT32_MAX)
        return false;
    int processor = span_find(text, processors);
    *audience = (struct audience){ranks, processor == true};
    return processor >= 0;
}

/* A part that names the audience goes before one that names none, and otherwise the first holds. */
bool ranges_parse(const char *const *words, struct span text, struct audience audience,
                  int64_t *value)
{
    enum fit { FOR_OTHERS, FOR_ALL, FOR_IT } best = FOR_OTHERS;
    *value = 0;
    while (text.length) {
        struct span list = span_trim(span_take(&text, ";"));
        if (!list.length)
            continue;
        struct span head = span_trim(span_take(&list, ":"));
        struct audience named = {0};
        int64_t ranges;
        if ((list.start && !parse_audience(head, &named)) ||
            !parse_ranges(words, list.start ? list : head, &ranges))
            return false;
        bool same = named.ranks == audience.ranks && named.on_gpu == audience.on_gpu;
        enum fit fit = !named.ranks ? FOR_ALL : same ? FOR_IT : FOR_OTHERS;
        if (fit > best) {
            best = fit;
            *value = ranges;
        }
    }
    return true;
}

struct phrase size_show(uint64_t power_of_two)
{
    static const char *const units[] = {"", "K", "M", "G"};
    int unit = power_of_two >> 30 ? 3 : __builtin_ctzll(power_of_two) / 10;
    struct phrase shown = {""};
    APPEND(&shown, "%" PRIu64 "%s", power_of_two >> 10 * unit, units[unit]);
    return shown;
}

struct phrase ranges_show(const char *const *words, int64_t value)
{
    struct phrase shown = {""};
    for (unsigned place = 0; place == 0 || value >> RANGE_BITS * place; place++) {
        struct size_range range = range_at(value, place);
        APPEND(&shown, "%s%s", place ? ", " : "", words[range.word]);
        if (range.most_bytes == NO_END)
            break;
        APPEND(&shown, " to %s", size_show(range.most_bytes).text);
    }
    return shown;
}

struct phrase audience_show(struct audience audience)
{
    struct phrase shown = {""};
    APPEND(&shown, "%u %s", audience.ranks, processors[audience.on_gpu]);
    return shown;
}
