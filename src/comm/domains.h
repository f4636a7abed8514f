/* Which ranks map each other's memory: those of one machine, or of one NVLink clique. */
#ifndef TUTTI_COMM_DOMAINS_H
#define TUTTI_COMM_DOMAINS_H

#include "src/comm/agreement.h"

/* Sets leaders[r] to the lowest rank of rank r's domain, and each profile's `sharers`. */
enum status domains_form(struct profile *profiles, uint32_t ranks, uint32_t *leaders);

#endif
