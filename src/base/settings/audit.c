#include "src/base/settings/audit.h"

#include "src/base/log.h"
#include "src/base/settings/table.h"

#include <string.h>

static bool matches(struct span name, struct span pattern)
{
    bool open_ended = pattern.start[pattern.length - 1] == '*';
    size_t length = pattern.length - open_ended;
    return (open_ended ? name.length >= length : name.length == length) &&
           memcmp(name.start, pattern.start, length) == 0;
}

static const char *why_ignored(struct span name)
{
    if (!span_skip(&name, "NCCL_"))
        return NULL;
    for (const struct ignored_group *group = ignored_groups; group->reason; group++)
        for (struct span names = span_of(group->names); names.length;)
            if (matches(name, span_take(&names, " ")))
                return group->reason;
    return NULL;
}

/* What is left of a name without the prefixes, which are easy to get wrong. */
static struct span stem_of(struct span name)
{
    span_skip(&name, "NCCL");
    span_skip(&name, "_");
    span_skip(&name, "TUTTI_");
    return name;
}

static bool same_letter(struct span a, size_t i, struct span b, size_t j)
{
    return i < a.length && j < b.length && capital(a.start[i]) == capital(b.start[j]);
}

static struct span after(struct span span, size_t count)
{
    return (struct span){span.start + count, span.length - count};
}

/* Whether so many letters added, dropped, changed or swapped turn one into the other. */
static bool within(struct span a, struct span b, unsigned slips) /* NOLINT(misc-no-recursion) */
{
    while (same_letter(a, 0, b, 0)) {
        a = after(a, 1);
        b = after(b, 1);
    }
    if (!a.length || !b.length)
        return a.length + b.length <= slips;
    if (slips-- == 0)
        return false;
    bool swapped = same_letter(a, 0, b, 1) && same_letter(a, 1, b, 0);
    return within(after(a, 1), b, slips) || within(a, after(b, 1), slips) ||
           within(after(a, 1), after(b, 1), slips) ||
           (swapped && within(after(a, 2), after(b, 2), slips));
}

/* Short names get one slip only, or NCCL_ROOT would pass for NCCL_PROTO. */
static const char *nearest_setting(struct span name)
{
    struct span stem = stem_of(name);
    for (unsigned slips = 0; slips <= (stem.length < 8 ? 1 : 2); slips++)
        for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
            if (within(stem, stem_of(span_of(setting_table[setting].name)), slips))
                return setting_table[setting].name;
    return NULL;
}

static bool begins(struct span name, const char *prefix)
{
    return span_skip(&name, prefix);
}

static void audit_stranger(const struct assignment *stranger)
{
    struct span name = span_trim(stranger->name);
    if (!begins(name, "NCCL") && !begins(name, "TUTTI_"))
        return;
    struct origin origin = assignment_origin(stranger);
    const char *reason = why_ignored(name), *meant = nearest_setting(name);
    if (reason)
        log_once(LOG_SETTING, "%.*s%s is ignored: %s.", SPAN_SHOWN(name), origin.text, reason);
    else if (meant)
        log_once(LOG_WARNING, "\"%.*s\"%s is not a setting. Did you mean %s?",
                 SPAN_SHOWN(stranger->name), origin.text, meant);
    else if (begins(name, "NCCL_TUTTI"))
        log_once(LOG_WARNING, "\"%.*s\"%s is not a setting. Tutti's docs/settings.md lists them.",
                 SPAN_SHOWN(name), origin.text);
    else if (begins(name, "NCCL_"))
        log_once(LOG_SETTING, "%.*s%s is ignored.", SPAN_SHOWN(name), origin.text);
}

static void audit_setting(const struct sources *sources, const struct assignment *assignment,
                          const struct description *row)
{
    struct assignment holder = sources_find(sources, row->name);
    struct origin origin = assignment_origin(assignment);
    struct span shown = row->is_secret ? span_of(SECRET_SHOWN) : assignment->value;
    bool same_source = holder.name.start && holder.path == assignment->path;
    if (row == &setting_table[SETTING_CONF_FILE] && assignment->path)
        log_once(LOG_WARNING, "%s%s works only in the environment.", row->name, origin.text);
    else if (same_source && holder.line != assignment->line)
        log_once(LOG_WARNING, "%s%s is set again. As in NCCL, the first value holds: line %u.",
                 row->name, origin.text, holder.line);
    else if (same_source)
        log_once(LOG_SETTING, "%s%s is \"%.*s\".", row->name, origin.text, SPAN_SHOWN(shown));
}

void sources_audit(const struct sources *sources)
{
    for (const struct conf_file *file = sources->files; file < sources->files + CONF_FILES; file++)
        if (file->trouble)
            log_once(LOG_WARNING, "The settings in %s are not read: %s.", file->path,
                     file->trouble);

    struct cursor cursor = {.sources = sources};
    for (struct assignment each; sources_next(&cursor, &each);) {
        enum setting setting = 0;
        while (setting < SETTING_COUNT && !assignment_sets(&each, setting_table[setting].name))
            setting++;
        if (setting < SETTING_COUNT)
            audit_setting(sources, &each, &setting_table[setting]);
        else if (each.value.start)
            audit_stranger(&each);
        else if (each.path)
            log_once(LOG_WARNING, "\"%.*s\"%s is skipped. Write NAME=VALUE, or begin with #.",
                     SPAN_SHOWN(each.name), assignment_origin(&each).text);
    }
}
