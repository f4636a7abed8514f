/* Where settings come from: the environment, the user's file, and the machine's, in that order. */
#ifndef TUTTI_BASE_SETTINGS_SOURCES_H
#define TUTTI_BASE_SETTINGS_SOURCES_H

#include "src/base/span.h"

#include <limits.h>

#define MACHINE_CONF_FILE "/etc/nccl.conf"

enum { CONF_FILES = 2 };

struct conf_file {
    char path[PATH_MAX];
    char *text; /* NULL if there is none */
    size_t bytes;
    const char *trouble; /* why it was not read, if the user should know */
};

struct sources {
    struct conf_file files[CONF_FILES];
};

struct assignment {
    struct span name;
    struct span value; /* starts at NULL on a line that has no = */
    const char *path;  /* NULL for the environment */
    unsigned line;
};

/* Starts as {.sources = ...}. */
struct cursor {
    const struct sources *sources;
    size_t variable, file, offset;
    unsigned line;
};

void sources_load(const char *machine_file, struct sources *sources);
void sources_free(struct sources *sources);

/* Yields every assignment, trimmed, the stronger ones first. */
bool sources_next(struct cursor *cursor, struct assignment *assignment);

/* The environment spells names exactly, and files in any case. */
bool assignment_sets(const struct assignment *assignment, const char *name);

/* The assignment that holds for a name. If there is none, it is all zero. */
struct assignment sources_find(const struct sources *sources, const char *name);

struct origin {
    char text[256];
};

/* " (FILE, line N)", or nothing for the environment. */
struct origin assignment_origin(const struct assignment *assignment);

#endif
