/* Key files that vanish with the process. */
#ifndef TUTTI_TESTS_TLS_USE_KEY_H
#define TUTTI_TESTS_TLS_USE_KEY_H

#include <stddef.h>

#define KEY "0123456789abcdef0123456789abcdef"
#define OTHER_KEY "0123456789abcdef0123456789abcdee"

/* Sets NCCL_TUTTI_KEY_FILE, and gives a descriptor of the file. */
int use_key_bytes(const void *contents, size_t bytes);
#define use_key(literal) use_key_bytes(literal, sizeof(literal) - 1)

#endif
