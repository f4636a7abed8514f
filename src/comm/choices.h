/* Tells the log which paths a communicator has chosen, and why. */
#ifndef TUTTI_COMM_CHOICES_H
#define TUTTI_COMM_CHOICES_H

#include "src/comm/comm.h"

/* What holds for a domain or for all ranks is said by the first of them. */
void choices_explain(const struct comm *comm, const struct profile *profiles);

#endif
