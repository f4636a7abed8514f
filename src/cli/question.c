#include "src/cli/question.h"

#include "src/bootstrap/wire.h"

#include <inttypes.h>
#include <string.h>

#define SEE_HELP " See `tutti plan --help`."

enum { GPUS_OF_A_BOARD = 8, MOST_GIGABITS = 100000 };

static const struct gpu_kind gpu_kinds[] = {
    {"h100", 9, 132, .nvlink = true, .multicast = true},
    {"b200", 10, 148, .nvlink = true, .multicast = true},
    {"a100", 8, 108, .nvlink = true},
    {"pcie", 8, 108, .nvlink = false},
};

static enum exit_status add_size(struct question *question, const char *word)
{
    if (question->size_count == MOST_SIZES)
        return complain(EXIT_MISUSED, "plan takes at most %d sizes.", MOST_SIZES);
    return take_size(word, &question->sizes[question->size_count++]);
}

static enum exit_status take_gpu(struct question *question, const char *word)
{
    for (question->gpu = gpu_kinds; question->gpu < gpu_kinds + COUNT_OF(gpu_kinds);
         question->gpu++)
        if (!strcmp(word, question->gpu->name))
            return EXIT_DONE;
    return complain(EXIT_MISUSED, "--gpu has no kind '%s'." SEE_HELP, word);
}

static enum exit_status take_type(struct question *question, const char *word)
{
    for (question->type = 0; question->type < TYPE_COUNT; question->type++)
        if (!strcmp(word, type_name(question->type)))
            return EXIT_DONE;
    return complain(EXIT_MISUSED, "there is no type '%s'." SEE_HELP, word);
}

static enum exit_status take_option(struct question *question, const char *option, const char *word)
{
    if (!strcmp(option, "--ranks"))
        return take_number(option, word, WIRE_MAX_RANKS, &question->ranks);
    if (!strcmp(option, "--domain"))
        return take_number(option, word, MAX_DOMAIN_RANKS, &question->domain);
    if (!strcmp(option, "--nic"))
        return take_number(option, word, MOST_GIGABITS, &question->nic_gigabits);
    if (!strcmp(option, "--gpu"))
        return take_gpu(question, word);
    if (!strcmp(option, "--type"))
        return take_type(question, word);
    return refuse_option("plan", option);
}

/* Sizes are rounded down to whole elements in each block. */
static enum exit_status settle_sizes(struct question *question)
{
    uint64_t least = question_blocks(question) * type_bytes(question->type);
    if (question->size_count == 0)
        for (uint64_t size = 1 << 10; size <= 1 << 30; size *= 4)
            if (size >= least)
                question->sizes[question->size_count++] = size;
    for (uint64_t *size = question->sizes; size < question->sizes + question->size_count; size++) {
        if (*size < least)
            return complain(EXIT_MISUSED,
                            "a size is that of the whole buffer, so this %s needs at least "
                            "%" PRIu64 " bytes, not %" PRIu64 ".",
                            question->operation->name, least, *size);
        *size -= *size % least;
    }
    return EXIT_DONE;
}

enum exit_status question_parse(int count, char **arguments, struct question *question)
{
    *question = (struct question){.gpu = gpu_kinds,
                                  .type = TYPE_BF16,
                                  .ranks = GPUS_OF_A_BOARD,
                                  .domain = GPUS_OF_A_BOARD,
                                  .nic_gigabits = 400};
    for (int i = 1; i < count; i++) {
        const char *word = arguments[i];
        enum exit_status status = EXIT_DONE;
        if (!strcmp(word, "--json"))
            question->as_json = true;
        else if (*word == '-')
            status = take_option(question, word, ++i < count ? arguments[i] : "");
        else if (question->operation)
            status = add_size(question, word);
        else
            status = take_operation("plan", word, &question->operation);
        if (status != EXIT_DONE)
            return status;
    }
    if (!question->operation)
        return complain(EXIT_MISUSED, "plan needs an operation, such as allreduce." SEE_HELP);
    return settle_sizes(question);
}
