/* What each fuzz target defines, and what all of them may use. */
#ifndef TUTTI_TESTS_FUZZ_TARGET_H
#define TUTTI_TESTS_FUZZ_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives whether the library accepted the input. */
bool try_input(const uint8_t *data, size_t bytes);

/* The path of a file that holds the bytes until the next call. */
const char *file_with(const void *data, size_t bytes);

#define insist(condition) ((condition) ? (void)0 : crash(__FILE__, __LINE__, #condition))
_Noreturn void crash(const char *file, int line, const char *condition);

#endif
