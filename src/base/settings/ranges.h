/* Words by size, for each kind of communicator: "8 gpus: oneshot to 32K, twoshot to 64M; oneshot".
 *
 * A value holds only the ranges of one communicator, so ranks exchange and compare it like any
 * other. That of a word alone, which is one range without end, is the word's place. */
#ifndef TUTTI_BASE_SETTINGS_RANGES_H
#define TUTTI_BASE_SETTINGS_RANGES_H

#include "src/base/settings/value.h"

/* Checks all of the text, and gives the ranges that apply to `audience`. */
bool ranges_parse(const char *const *words, struct span text, struct audience audience,
                  int64_t *value);

struct phrase ranges_show(const char *const *words, int64_t value);
struct phrase size_show(uint64_t power_of_two);

/* What stands before the colon. */
struct phrase audience_show(struct audience audience);

/* `range.most_bytes` is a power of two, or NO_END. */
int64_t ranges_with(int64_t value, unsigned place, struct size_range range);

#endif
