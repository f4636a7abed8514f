/* The arguments that several commands take. Each function complains of what it cannot take. */
#ifndef TUTTI_CLI_WORDS_H
#define TUTTI_CLI_WORDS_H

#include "algorithms/work.h"
#include "src/cli/commands.h"

struct operation {
    const char *name; /* its benchmark's too */
    enum collective collective;
    bool has_blocks, has_root;
};

/* The collectives, and then sendrecv. */
extern const struct operation operations[COLLECTIVE_COUNT + 1];

enum exit_status take_operation(const char *command, const char *word,
                                const struct operation **operation);
enum exit_status take_size(const char *word, uint64_t *bytes);
enum exit_status take_number(const char *option, const char *word, long most, uint32_t *number);

#endif
