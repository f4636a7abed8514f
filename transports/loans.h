/* Memory from cuMemAlloc that peers use. Freeing it before they have let go is undefined, but
 * ending a communicator is local and must not hang.
 *
 * So each borrower holds a lease: the writing end of a pipe, which it closes after the memory, or
 * by dying. The owner frees once the pipe has hung up. It waits a moment for that, and otherwise
 * leaves the memory to the next loan that closes in its context, or to the end of the process. */
#ifndef TUTTI_TRANSPORTS_LOANS_H
#define TUTTI_TRANSPORTS_LOANS_H

#include "src/cuda/context.h"
#include "transports/mapping.h"

struct loan;

/* On success the loan owns the memory. Every borrower must get a copy of `lease`, which the caller
 * then closes. */
enum status loan_open(const struct mapping *mapping, char *address, struct loan **loan, int *lease);
void loan_close(const struct mapping *mapping, struct loan *loan);

#endif
