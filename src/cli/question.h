/* What `tutti plan` has been asked. */
#ifndef TUTTI_CLI_QUESTION_H
#define TUTTI_CLI_QUESTION_H

#include "src/cli/words.h"

enum { MOST_SIZES = 64 };

struct gpu_kind {
    const char *name;
    uint32_t generation, multiprocessors;
    bool nvlink, multicast;
};

struct question {
    const struct operation *operation;
    const struct gpu_kind *gpu;
    enum type type;
    uint32_t ranks, domain, nic_gigabits;
    uint64_t sizes[MOST_SIZES]; /* of the whole buffer, with whole elements in each block */
    uint32_t size_count;
    bool as_json;
};

/* Complains of what it cannot take. */
enum exit_status question_parse(int count, char **arguments, struct question *question);

static inline uint32_t question_blocks(const struct question *question)
{
    return question->operation->has_blocks ? question->ranks : 1;
}

#endif
