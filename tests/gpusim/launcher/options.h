/* The command line of `run`. */
#ifndef GPUSIM_LAUNCHER_OPTIONS_H
#define GPUSIM_LAUNCHER_OPTIONS_H

#include "tests/gpusim/machine/world.h"

enum leak_policy { LEAKS_IGNORE, LEAKS_REPORT, LEAKS_FAIL };

struct options {
    struct model model;
    struct settings settings;
    const char *stats_path;
    const char *process_stats_path;
    enum leak_policy leaks;
    char *faults; /* rules separated by spaces, or NULL */
    char **command;
};

/* Exits on --help and on a mistake. */
void options_parse(int argc, char **argv, struct options *options);

/* Prints the message and exits with status 2. */
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
