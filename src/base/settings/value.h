/* Between a setting's text and its value. */
#ifndef TUTTI_BASE_SETTINGS_VALUE_H
#define TUTTI_BASE_SETTINGS_VALUE_H

#include "src/base/settings/table.h"
#include "src/base/span.h"

struct phrase {
    char text[SETTING_TEXT_BYTES];
};

#define APPEND(phrase, ...) text_append((phrase)->text, SETTING_TEXT_BYTES, __VA_ARGS__)

/* With C's prefixes, and suffixes such as K or MiB. */
bool number_parse(struct span text, int64_t *value);

/* Takes trimmed text. If that is empty, the value is the default. */
bool value_parse(const struct description *row, struct span text, int64_t *value);

/* Text that parses to the value again. It is empty for "unset". */
struct phrase value_show(const struct description *row, int64_t value);

/* What the setting accepts, to follow the word "Use". */
struct phrase value_choices(const struct description *row);

#endif
