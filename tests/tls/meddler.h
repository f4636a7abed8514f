/* A relay on loopback that passes on one connection, and alters one byte of it. */
#ifndef TUTTI_TESTS_TLS_MEDDLER_H
#define TUTTI_TESTS_TLS_MEDDLER_H

#include "src/bootstrap/address.h"

#include <stdint.h>

enum direction { TO_CALLEE, TO_CALLER };

/* A caller's first two records, and a callee's first three, are the handshake. */
struct meddling {
    enum direction direction;
    uint32_t record; /* whose last byte is altered, counting from 0 */
};

/* Replaces an address with that of a relay to it. */
void meddle(union address *address, struct meddling meddling);

#endif
