/* Unique ids: where the ranks of a new communicator meet. */
#ifndef TUTTI_BOOTSTRAP_TICKET_H
#define TUTTI_BOOTSTRAP_TICKET_H

#include "src/bootstrap/wire.h"

/* Starts a rendezvous in this process: on `address`, or with NULL on the best one. A job that must
 * stay on this host gets loopback instead. */
enum status ticket_make(const union address *address, struct ticket *ticket);

/* The same, unless NCCL_COMM_ID is set. Then it starts nothing, and all ranks get equal tickets. */
enum status ticket_make_or_look_up(struct ticket *ticket);

enum status ticket_check(const struct ticket *ticket);

/* Fails unless a process with this guard may call the ticket's root. */
enum status ticket_check_guard(const struct ticket *ticket, const struct guard *guard);

/* Ends a rendezvous that no rank will join, or that has failed. */
void ticket_dismiss(const struct ticket *ticket);

/* Rank 0 starts the root of a fixed ticket. */
enum status ticket_honor(const struct ticket *ticket, const struct guard *guard);

#endif
