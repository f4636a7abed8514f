/* --against: the same run with another library. Two libraries of one SONAME cannot safely share a
 * process, so each supervisor first runs this program again with the other one preloaded. That
 * stand-in borrows its links to the other tasks, and leaves its rows in a file in memory. */
#ifndef PERF_RIVAL_H
#define PERF_RIVAL_H

#include "perf/harness/relay.h"

/* Refuses a file that cannot be the other library. */
void rival_check_file(const char *path);

/* Runs the stand-in to its end. Its rows go to the report, or its failure to the relay. */
void rival_run(struct relay *relay, char **argv);

/* Whether this process is a stand-in. If so it gets the tree, and keeps only the options that
 * shape the rows. */
bool rival_stand_in(struct options *options, struct tree *tree);

/* For a stand-in. */
void rival_check_plan(const struct plan *plan);
bool rival_save(const void *data, size_t bytes);

#endif
