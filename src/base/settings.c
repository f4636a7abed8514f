#include "src/base/settings.h"

#include "src/base/log.h"
#include "src/base/settings/audit.h"
#include "src/base/settings/ranges.h"
#include "src/base/settings/view.h"

#include <string.h>

/* One setting as it stands. */
struct reading {
    int64_t value; /* the default if there is a complaint */
    struct phrase shown;
    struct origin origin;
    bool is_set;
    char complaint[FAILURE_BYTES];
};

const char *setting_name(enum setting setting)
{
    return setting_table[setting].name;
}

bool setting_is_text(enum setting setting)
{
    return setting_table[setting].kind == KIND_TEXT;
}

const char *setting_word(enum setting setting, int64_t value)
{
    const char *const *word = setting_table[setting].words;
    while (word && *word && value-- > 0)
        word++;
    return word ? *word : NULL;
}

/* No value holds the ranges of several audiences. */
static bool is_shown_as_given(const struct description *row, struct span text)
{
    return row->kind == KIND_TEXT ||
           (row->kind == KIND_RANGES && memchr(text.start, ':', text.length));
}

static struct reading read_given(const struct sources *sources, enum setting setting)
{
    const struct description *row = &setting_table[setting];
    struct assignment given = sources_find(sources, row->name);
    struct reading reading = {.origin = assignment_origin(&given), .is_set = given.value.length};
    if (!value_parse(row, given.value, &reading.value)) {
        struct span shown = row->is_secret ? span_of(SECRET_SHOWN) : given.value;
        reading.value = row->fallback;
        text_append(reading.complaint, FAILURE_BYTES, "%s%s is \"%.*s\". Use %s.", row->name,
                    reading.origin.text, SPAN_SHOWN(shown), value_choices(row).text);
    } else if (reading.is_set && is_shown_as_given(row, given.value)) {
        memcpy(reading.shown.text, given.value.start, given.value.length);
    } else {
        reading.shown = value_show(row, reading.value);
    }
    return reading;
}

/* Inference engines ask NCCL for sums that do not depend on batch size by leaving it only trees. */
static struct reading read_from(const struct sources *sources, enum setting setting)
{
    struct reading reading = read_given(sources, setting);
    if (setting == SETTING_REPRODUCIBLE && !*reading.complaint &&
        list_for(read_given(sources, SETTING_ALGO).value, FUNCTION_ALLREDUCE) == ALGO_TREE)
        return (struct reading){1, {"1"}, {" (through NCCL_ALGO)"}, .is_set = true};
    return reading;
}

static enum status verdict(const struct reading *reading)
{
    return *reading->complaint ? fail(STATUS_ARGUMENT, "%s", reading->complaint) : STATUS_OK;
}

static enum status read_one(enum setting setting, struct reading *reading)
{
    struct sources sources;
    sources_load(MACHINE_CONF_FILE, &sources);
    *reading = read_from(&sources, setting);
    sources_free(&sources);
    return verdict(reading);
}

enum status setting_read(enum setting setting, int64_t *value)
{
    struct reading reading;
    TRY(read_one(setting, &reading));
    *value = reading.value;
    return STATUS_OK;
}

enum status setting_read_text(enum setting setting, char text[SETTING_TEXT_BYTES])
{
    struct reading reading;
    TRY(read_one(setting, &reading));
    memcpy(text, reading.shown.text, SETTING_TEXT_BYTES);
    return STATUS_OK;
}

enum status settings_read(struct settings *settings)
{
    struct sources sources;
    enum status status = STATUS_OK;
    sources_load(MACHINE_CONF_FILE, &sources);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        struct reading reading = read_from(&sources, setting);
        if (status == STATUS_OK && !setting_table[setting].for_log &&
            !setting_table[setting].for_network)
            status = verdict(&reading);
        settings->values[setting] = reading.value;
    }
    sources_free(&sources);
    return status;
}

void settings_fit(struct settings *settings, struct audience audience)
{
    struct sources sources;
    sources_load(MACHINE_CONF_FILE, &sources);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct description *row = &setting_table[setting];
        if (row->kind != KIND_RANGES)
            continue;
        struct reading reading = read_from(&sources, setting);
        struct span text = span_of(reading.shown.text);
        if (is_shown_as_given(row, text)) /* otherwise it keeps what it was at the program's call */
            ranges_parse(row->words, text, audience, &settings->values[setting]);
    }
    sources_free(&sources);
}

enum status settings_check_network(void)
{
    int64_t value;
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting_table[setting].for_network)
            TRY(setting_read(setting, &value));
    return STATUS_OK;
}

static unsigned levels_for(enum debug debug, int64_t subsystems)
{
    const int64_t calls = SUBSYSTEM_COLL | SUBSYSTEM_CALL | SUBSYSTEM_TUNING;
    if (subsystems < 0)
        subsystems = SUBSYSTEM_INIT | SUBSYSTEM_ENV | (debug == DEBUG_TRACE ? calls : 0);
    if (debug < DEBUG_INFO)
        subsystems = 0;
    return 1U << LOG_WARNING | (debug >= DEBUG_VERSION) << LOG_VERSION |
           (debug >= DEBUG_WARN) << LOG_ERROR | !!(subsystems & SUBSYSTEM_ENV) << LOG_SETTING |
           !!(subsystems & SUBSYSTEM_INIT) << LOG_INFO | !!(subsystems & calls) << LOG_TRACE;
}

void settings_apply_debug(void)
{
    struct sources sources;
    sources_load(MACHINE_CONF_FILE, &sources);
    enum debug debug = read_from(&sources, SETTING_DEBUG).value;
    log_set_levels(levels_for(debug, read_from(&sources, SETTING_DEBUG_SUBSYS).value));
    log_set_file(debug >= DEBUG_WARN ? read_from(&sources, SETTING_DEBUG_FILE).shown.text : "");

    log_once(LOG_VERSION, "This is Tutti %s, in place of NCCL.", PACKAGE_VERSION);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        struct reading reading = read_from(&sources, setting);
        if (setting_table[setting].for_log && *reading.complaint)
            log_once(LOG_WARNING, "%s", reading.complaint);
    }
    sources_audit(&sources);
    sources_free(&sources);
}

enum status setting_compare(enum setting setting, const struct settings *first,
                            const struct settings *other, int other_rank)
{
    const struct description *row = &setting_table[setting];
    if (first->values[setting] == other->values[setting])
        return STATUS_OK;
    return fail(STATUS_USAGE,
                "%s is %s on rank 0 but %s on rank %d. Give all ranks the same value.", row->name,
                value_show(row, first->values[setting]).text,
                value_show(row, other->values[setting]).text, other_rank);
}

enum status settings_compare(const struct settings *first, const struct settings *other,
                             int other_rank)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting_table[setting].must_agree)
            TRY(setting_compare(setting, first, other, other_rank));
    return STATUS_OK;
}

struct setting_view setting_view(enum setting setting)
{
    const struct description *row = &setting_table[setting];
    struct sources sources;
    sources_load(MACHINE_CONF_FILE, &sources);
    struct reading reading = read_from(&sources, setting);
    sources_free(&sources);

    struct setting_view view = {.is_set = reading.is_set, .stops_init = !row->for_log};
    text_append(view.value, sizeof view.value, "%s",
                row->is_secret && *reading.shown.text ? SECRET_SHOWN : reading.shown.text);
    struct span source = span_of(reading.origin.text);
    if (span_skip(&source, " ("))
        source.length--;
    else
        source = span_of(reading.is_set ? "environment" : "default");
    text_append(view.source, sizeof view.source, "%.*s", (int)source.length, source.start);
    memcpy(view.complaint, reading.complaint, sizeof view.complaint);
    return view;
}

void settings_dump(FILE *stream)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct description *row = &setting_table[setting];
        struct setting_view view = setting_view(setting);
        fprintf(stream, "# %s\n", row->meaning);
        if (*view.complaint)
            fprintf(stream, "# %s\n\n", view.complaint);
        else
            fprintf(stream, "# Use %s.\n%s=%s (%s)\n\n", value_choices(row).text, row->name,
                    view.value, view.source);
    }
    for (const struct ignored_group *group = ignored_groups; group->reason; group++)
        fprintf(stream, "# Ignored, since %s: %s\n", group->reason, group->names);
    fflush(stream);
}
