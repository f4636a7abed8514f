#include "src/base/settings.h"

#include "src/base/log.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum kind { KIND_TEXT, KIND_WORD, KIND_NUMBER, KIND_SWITCH };

struct description {
    const char *name;
    enum kind kind;
    int64_t fallback;
    int64_t least, most;
    const char *const *words;
    bool must_agree;
};

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

enum debug { DEBUG_NONE, DEBUG_VERSION, DEBUG_WARN, DEBUG_INFO, DEBUG_ABORT, DEBUG_TRACE };

static const struct description table[SETTING_COUNT] = {
    [SETTING_DEBUG] = {"NCCL_DEBUG", KIND_WORD,
                       WORDS("NONE", "VERSION", "WARN", "INFO", "ABORT", "TRACE")},
    [SETTING_SOCKET_IFNAME] = {"NCCL_SOCKET_IFNAME", KIND_TEXT},
    [SETTING_NVLS_ENABLE] = {"NCCL_NVLS_ENABLE", KIND_SWITCH, .fallback = 2, .most = 2},
    [SETTING_CUMEM_ENABLE] = {"NCCL_CUMEM_ENABLE", KIND_SWITCH, .fallback = 1, .least = -2,
                              .most = 1},
    [SETTING_MULTI_RANK_GPU_ENABLE] = {"NCCL_MULTI_RANK_GPU_ENABLE", KIND_SWITCH, .most = 1},
    [SETTING_MIN_CTAS] = {"NCCL_MIN_CTAS", KIND_NUMBER, .least = 1, .most = INT32_MAX},
    [SETTING_MAX_CTAS] = {"NCCL_MAX_CTAS", KIND_NUMBER, .least = 1, .most = INT32_MAX},
    [SETTING_ALLREDUCE_ALGO] = {"NCCL_TUTTI_ALLREDUCE_ALGO", KIND_WORD,
                                WORDS("auto", "oneshot-flag", "oneshot", "twoshot-flag", "twoshot",
                                      "multicast"),
                                .must_agree = true},
    [SETTING_ALLTOALL_ALGO] = {"NCCL_TUTTI_ALLTOALL_ALGO", KIND_WORD,
                               WORDS("auto", "direct-flag", "direct"), .must_agree = true},
    [SETTING_COMM_BLOCKING] = {"NCCL_COMM_BLOCKING", KIND_SWITCH, .fallback = -1, .most = 1},
    [SETTING_REPRODUCIBLE] = {"NCCL_TUTTI_REPRODUCIBLE", KIND_SWITCH, .most = 1, .must_agree = true},
    [SETTING_ALLGATHER_ALGO] = {"NCCL_TUTTI_ALLGATHER_ALGO", KIND_WORD,
        WORDS("auto", "direct-flag", "direct"), .must_agree = true},
    [SETTING_REDUCESCATTER_ALGO] = {"NCCL_TUTTI_REDUCESCATTER_ALGO", KIND_WORD,
        WORDS("auto", "direct-flag", "direct"), .must_agree = true},
    [SETTING_GATHER_ALGO] = {"NCCL_TUTTI_GATHER_ALGO", KIND_WORD,
        WORDS("auto", "direct-flag", "direct"), .must_agree = true},
    [SETTING_SCATTER_ALGO] = {"NCCL_TUTTI_SCATTER_ALGO", KIND_WORD,
        WORDS("auto", "direct-flag", "direct"), .must_agree = true},
    [SETTING_BROADCAST_ALGO] = {"NCCL_TUTTI_BROADCAST_ALGO", KIND_WORD,
        WORDS("auto", "direct-flag", "direct", "twoshot"), .must_agree = true},
    [SETTING_REDUCE_ALGO] = {"NCCL_TUTTI_REDUCE_ALGO", KIND_WORD,
        WORDS("auto", "direct-flag", "direct", "twoshot"), .must_agree = true},
    [SETTING_CHUNK_SIZE] = {"NCCL_TUTTI_CHUNK_SIZE", KIND_NUMBER, .fallback = 128 << 10,
                            .least = 1 << 10, .most = 16 << 20, .must_agree = true},
    [SETTING_INIT_TIMEOUT] = {"NCCL_TUTTI_INIT_TIMEOUT", KIND_NUMBER, .fallback = 1800,
                              .most = 1000000},
};

const char *setting_name(enum setting setting)
{
    return table[setting].name;
}

const char *setting_word(enum setting setting, int64_t value)
{
    const char *const *word = table[setting].words;
    while (word && *word && value-- > 0)
        word++;
    return word ? *word : NULL;
}

static bool is_padding(char c)
{
    return isspace((unsigned char)c) || c == '"' || c == '\'';
}

enum status setting_read_text(enum setting setting, char text[SETTING_TEXT_BYTES])
{
    const char *start = getenv(table[setting].name);
    if (!start)
        start = "";
    while (is_padding(*start))
        start++;
    size_t length = strlen(start);
    while (length > 0 && is_padding(start[length - 1]))
        length--;
    if (length >= SETTING_TEXT_BYTES)
        return fail(STATUS_ARGUMENT, "%s is too long. The limit is %d characters.",
                    table[setting].name, SETTING_TEXT_BYTES - 1);
    memcpy(text, start, length);
    text[length] = '\0';
    return STATUS_OK;
}

static int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

static enum status parse_word(const struct description *row, const char *text, int64_t *value)
{
    int place = find_word(row->words, text);
    if (place >= 0) {
        *value = place;
        return STATUS_OK;
    }
    char choices[SETTING_TEXT_BYTES] = "";
    for (size_t i = 0, used = 0; row->words[i]; i++)
        used +=
            snprintf(choices + used, sizeof choices - used, "%s%s", i ? ", " : "", row->words[i]);
    return fail(STATUS_ARGUMENT, "%s is \"%s\". Use one of: %s.", row->name, text, choices);
}

/* The power of two that a suffix such as "K", "MB" or "GiB" stands for, or -1. */
static int suffix_shift(const char *suffix)
{
    static const char units[] = "KMG";
    static const char *const endings[] = {"", "B", "iB", NULL};
    suffix += strspn(suffix, " ");
    if (!*suffix)
        return 0;
    const char *unit = strchr(units, toupper((unsigned char)*suffix));
    return unit && find_word(endings, suffix + 1) >= 0 ? 10 * (int)(unit - units + 1) : -1;
}

static enum status parse_number(const struct description *row, const char *text, int64_t *value)
{
    static const char *const switches[] = {"off", "on", "false", "true", "no", "yes", NULL};
    int place = row->kind == KIND_SWITCH ? find_word(switches, text) : -1;
    if (place >= 0) {
        *value = place % 2;
        return STATUS_OK;
    }

    char *suffix;
    errno = 0;
    int64_t number = strtoll(text, &suffix, 0);
    int shift = errno || suffix == text ? -1 : suffix_shift(suffix);
    if (shift < 0 || __builtin_mul_overflow(number, INT64_C(1) << shift, &number) ||
        number < row->least || number > row->most)
        return fail(STATUS_ARGUMENT, "%s is \"%s\". Use a number from %" PRId64 " to %" PRId64 ".",
                    row->name, text, row->least, row->most);
    *value = number;
    return STATUS_OK;
}

enum status setting_read(enum setting setting, int64_t *value)
{
    const struct description *row = &table[setting];
    char text[SETTING_TEXT_BYTES];
    TRY(setting_read_text(setting, text));
    if (!*text || row->kind == KIND_TEXT) {
        *value = row->fallback;
        return STATUS_OK;
    }
    return row->kind == KIND_WORD ? parse_word(row, text, value) : parse_number(row, text, value);
}

enum status settings_read(struct settings *settings)
{
    *settings = (struct settings){0};
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting != SETTING_DEBUG)
            TRY(setting_read(setting, &settings->values[setting]));
    return STATUS_OK;
}

void settings_apply_debug(void)
{
    static const enum log_level levels[] = {
        [DEBUG_NONE] = LOG_WARNING, [DEBUG_VERSION] = LOG_WARNING, [DEBUG_WARN] = LOG_ERROR,
        [DEBUG_INFO] = LOG_INFO,    [DEBUG_ABORT] = LOG_INFO,      [DEBUG_TRACE] = LOG_TRACE,
    };
    int64_t debug;
    if (setting_read(SETTING_DEBUG, &debug) == STATUS_OK)
        log_set_level(levels[debug]);
    else
        log_line(LOG_WARNING, "%s", failure_text());
}

static const char *show(enum setting setting, int64_t value, char buffer[24])
{
    const char *word = setting_word(setting, value);
    snprintf(buffer, 24, "%" PRId64, value);
    return word ? word : buffer;
}

enum status settings_compare(const struct settings *first, const struct settings *other,
                             int other_rank)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        char here[24], there[24];
        if (table[setting].must_agree && first->values[setting] != other->values[setting])
            return fail(STATUS_USAGE,
                        "%s is %s on rank 0 but %s on rank %d. Give all ranks the same value.",
                        table[setting].name, show(setting, first->values[setting], here),
                        show(setting, other->values[setting], there), other_rank);
    }
    return STATUS_OK;
}
