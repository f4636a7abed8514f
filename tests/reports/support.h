#ifndef TUTTI_TESTS_REPORTS_SUPPORT_H
#define TUTTI_TESTS_REPORTS_SUPPORT_H

#include "tests/support/captured_log.h"
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

/* Skips the test, or with CI set fails it. */
void miss(const char *prerequisite);

/* A small all-reduce, checked. */
void add_up(const struct rank *rank);

/* Another communicator of the same ranks. */
struct rank twin_of(const struct rank *rank);

#endif
