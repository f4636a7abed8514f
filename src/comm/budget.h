/* The memory that this process's communicators hold on each GPU, and its limit. */
#ifndef TUTTI_COMM_BUDGET_H
#define TUTTI_COMM_BUDGET_H

#include "src/comm/comm.h"

/* Of its arena and its pool. */
size_t budget_bytes(const struct comm *comm);

/* Charging comes once all is allocated. The refund is of what was charged, if anything. */
enum status budget_charge(struct comm *comm);
void budget_refund(struct comm *comm);

#endif
