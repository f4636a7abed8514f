/* From an address that a user has typed to one that all hosts agree on. */
#ifndef TUTTI_BOOTSTRAP_LOOKUP_H
#define TUTTI_BOOTSTRAP_LOOKUP_H

#include "src/bootstrap/address.h"

/* Reads "host:port" or "[host]:port", the value of `variable`. Some systems resolve their own name
 * to loopback. Then this gives the best address that peers can reach, and sets `*guessed`. */
enum status address_look_up(const char *variable, const char *text, union address *address,
                            bool *guessed);

#endif
