/* Which ranks map each other's memory: those of one NVLink clique, or those of one machine
 * that have the same best rung. */
#ifndef TUTTI_COMM_DOMAINS_H
#define TUTTI_COMM_DOMAINS_H

#include "src/comm/agreement.h"

/* Sets leaders[r] to the lowest rank of rank r's domain, and each profile's `sharers`. Takes from
 * the profiles the rungs that cannot be used. */
enum status domains_form(struct profile *profiles, uint32_t ranks, uint32_t *leaders);

#endif
