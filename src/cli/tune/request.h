/* What `tutti tune` has been asked. */
#ifndef TUTTI_CLI_TUNE_REQUEST_H
#define TUTTI_CLI_TUNE_REQUEST_H

#include "src/cli/words.h"

/* The ranges of so many communicators fit in a setting's text. */
enum { MOST_RANK_COUNTS = 6 };

struct request {
    uint32_t collectives; /* with a bit for each */
    uint32_t rank_counts[MOST_RANK_COUNTS], rank_count_count;
    uint64_t largest; /* a power of two, or 0 for the default */
    const char *path;
    bool on_gpu, may_overwrite, as_json;
};

/* Complains of what it cannot take, and of a file that it could not write in the end. */
enum exit_status request_parse(int count, char **arguments, struct request *request);

#endif
