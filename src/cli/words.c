#include "src/cli/words.h"

#include "src/base/span.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t largest_size = 1ULL << 40;

const struct operation operations[COLLECTIVE_COUNT + 1] = {
    {"allreduce", .collective = COLLECTIVE_ALLREDUCE},
    {"reducescatter", COLLECTIVE_REDUCESCATTER, .has_blocks = true},
    {"reduce", COLLECTIVE_REDUCE, .has_root = true},
    {"alltoall", COLLECTIVE_ALLTOALL, .has_blocks = true},
    {"allgather", COLLECTIVE_ALLGATHER, .has_blocks = true},
    {"gather", COLLECTIVE_GATHER, .has_blocks = true, .has_root = true},
    {"scatter", COLLECTIVE_SCATTER, .has_blocks = true, .has_root = true},
    {"broadcast", COLLECTIVE_BROADCAST, .has_root = true},
    {"sendrecv", .collective = MESSAGE_SEND},
};

enum exit_status take_operation(const char *command, const char *word,
                                const struct operation **operation)
{
    for (*operation = operations; *operation < operations + COUNT_OF(operations); ++*operation)
        if (!strcmp(word, (*operation)->name))
            return EXIT_DONE;
    return complain(EXIT_MISUSED, "there is no operation '%s'. See `tutti %s --help`.", word,
                    command);
}

enum exit_status take_size(const char *word, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(word, &end);
    const char *unit = *end && !end[1] ? strchr(units, capital(*end)) : NULL;
    if (unit)
        size *= (double)(1ULL << 10 * (unit - units + 1));
    if ((*end && !unit) || !(size >= 1 && size <= (double)largest_size))
        return complain(EXIT_MISUSED, "'%s' is no size from 1 to 1T, such as 512, 4K or 1.5M.",
                        word);
    *bytes = (uint64_t)size;
    return EXIT_DONE;
}

enum exit_status take_number(const char *option, const char *word, long most, uint32_t *number)
{
    char *end;
    long value = strtol(word, &end, 10);
    if (*end || value < 1 || value > most)
        return complain(EXIT_MISUSED, "%s takes a number from 1 to %ld, not '%s'.", option, most,
                        word);
    *number = value;
    return EXIT_DONE;
}
