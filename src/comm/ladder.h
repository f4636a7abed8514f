/* Connecting the ranks of each domain by the best way that works for all of them. */
#ifndef TUTTI_COMM_LADDER_H
#define TUTTI_COMM_LADDER_H

#include "src/comm/comm.h"

/* All ranks call this together. It sets the model, and leaves the domain mapped. `scratch` has room
 * for a number per rank. */
enum status ladder_descend(struct comm *comm, struct bootstrap *bootstrap, struct profile *profiles,
                           uint32_t *scratch);

#endif
