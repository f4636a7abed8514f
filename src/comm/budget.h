/* The memory that this process's communicators and routers hold on each GPU, and its limits. */
#ifndef TUTTI_COMM_BUDGET_H
#define TUTTI_COMM_BUDGET_H

#include "src/comm/comm.h"

/* Of its arena and its pool. */
size_t budget_bytes(const struct comm *comm);

/* Charging comes once all is allocated. The refund is of what was charged, if anything. */
enum status budget_charge(struct comm *comm);
void budget_refund(struct comm *comm);

/* A router is charged before it allocates, and also if that fails. */
enum status budget_charge_router(const struct comm *comm, size_t bytes);
void budget_refund_router(const struct comm *comm, size_t bytes);

#endif
