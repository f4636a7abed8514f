/* Times a collective's algorithms, by running its benchmark with each forced in turn. */
#ifndef TUTTI_CLI_TUNE_RACE_H
#define TUTTI_CLI_TUNE_RACE_H

#include "src/base/settings.h"
#include "src/cli/tune/crossovers.h"
#include "src/cli/words.h"

/* A communicator on this machine. */
struct track {
    struct audience audience;
    uint64_t largest; /* 0 for a default that suits the machine */

    /* What track_inspect finds. */
    bool multicast, simulated;
    char device[96];
};

enum exit_status track_inspect(struct track *track);

/* Fails if a benchmark does, as it does on a wrong value. */
enum exit_status race(const struct track *track, const struct operation *operation,
                      struct timings *timings);

#endif
