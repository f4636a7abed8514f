/* A result file, which never replaces what a file holds. */
#ifndef PERF_OUTPUT_H
#define PERF_OUTPUT_H

#include <limits.h>
#include <stdbool.h>

struct output {
    char path[PATH_MAX + 16];
    int file;
    bool rewritable;
};

/* If `path` holds something, takes the first free one of PATH.0, PATH.1 and so on, as nccl-tests
 * does. If it ends with `ending`, the number goes before that. Refuses the run if it cannot. */
void output_open(struct output *output, const char *flag, const char *path, const char *ending);

#endif
