/* Counts just below the points where narrower counters would wrap. Getting there takes days, so
 * tests move the counters by hand while all is idle. */
#ifndef TUTTI_TESTS_NETWORK_WRAPS_H
#define TUTTI_TESTS_NETWORK_WRAPS_H

#include "transports/network/transport.h"

/* A ticket's tag wraps at 2^19. */
#define BELOW(power) ((UINT64_C(1) << (power)) - 13)
static const uint64_t starts[] = {BELOW(16), BELOW(19), BELOW(24), BELOW(31), BELOW(32), 0};

/* Sets all counters of an idle link, and of its endpoint. */
void wind_link(const struct transport *transport, struct link *base, uint64_t count);

#endif
