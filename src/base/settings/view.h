/* A setting as it may be shown to people: with no secret. */
#ifndef TUTTI_BASE_SETTINGS_VIEW_H
#define TUTTI_BASE_SETTINGS_VIEW_H

#include "src/base/settings.h"

struct setting_view {
    char value[SETTING_TEXT_BYTES]; /* empty for "unset", and if there is a complaint */
    char source[256];               /* "default", "environment" or "FILE, line N" */
    char complaint[FAILURE_BYTES];
    bool is_set;
    bool stops_init; /* a complaint would, at least between nodes */
};

struct setting_view setting_view(enum setting setting);

#endif
