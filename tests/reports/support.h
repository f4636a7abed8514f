#ifndef TUTTI_TESTS_REPORTS_SUPPORT_H
#define TUTTI_TESTS_REPORTS_SUPPORT_H

#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

/* From now on, this process and its children log to a file whose text log_so_far gives. */
void capture_log(const char *level);
const char *log_so_far(void);
int count_in(const char *text, const char *part);

/* Skips the test, or with CI set fails it. */
void miss(const char *prerequisite);

/* A small all-reduce, checked. */
void add_up(const struct rank *rank);

/* Another communicator of the same ranks. */
struct rank twin_of(const struct rank *rank);

#endif
