/* Getting a counter to its wrap takes days, so tests move it by hand. */
#ifndef TUTTI_TESTS_NETWORK_WINDING_H
#define TUTTI_TESTS_NETWORK_WINDING_H

#include "transports/network/transport.h"

/* Sets all counters of an idle link, and of its endpoint. */
void wind_link(const struct transport *transport, struct link *base, uint64_t count);

#endif
