/* Two ways to name something: at random, or after its content. */
#ifndef TUTTI_BASE_IDENTIFIERS_H
#define TUTTI_BASE_IDENTIFIERS_H

#include "src/base/status.h"

#include <stddef.h>
#include <stdint.h>

enum status random_fill(void *buffer, size_t bytes);

/* Tells apart data that nobody has chosen to collide. */
uint64_t digest_of(const void *data, size_t bytes);

#endif
