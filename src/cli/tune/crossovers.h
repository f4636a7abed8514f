/* From each algorithm's time at each size to the ranges of a setting. */
#ifndef TUTTI_CLI_TUNE_CROSSOVERS_H
#define TUTTI_CLI_TUNE_CROSSOVERS_H

#include <stdint.h>

enum { MOST_RUNNERS = 15, MOST_DOUBLINGS = 40 };

struct timings {
    uint64_t smallest; /* a power of two; each further size is twice the one before */
    uint32_t sizes, runners;
    uint32_t words[MOST_RUNNERS]; /* the place of each algorithm among its setting's words */
    double microseconds[MOST_RUNNERS][MOST_DOUBLINGS];
};

/* The setting's value with the least product of times, where each crossover must gain a little. It
 * ends at the largest size, and leaves those beyond to the model. */
int64_t crossovers_find(const struct timings *timings);

#endif
