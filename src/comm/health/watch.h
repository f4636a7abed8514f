/* The watch: one thread for all communicators of a process, which sees that none waits in vain or
 * in silence. It runs while there is any with more than one rank. docs/architecture.md explains it.
 *
 * All but watch_admit do nothing for a communicator that was not admitted. */
#ifndef TUTTI_COMM_HEALTH_WATCH_H
#define TUTTI_COMM_HEALTH_WATCH_H

#include "src/comm/comm.h"
#include "src/comm/health/journal.h"

/* All ranks call this together, once the mailbox is open and the alarm stays where it is. */
enum status watch_admit(struct comm *comm, struct bootstrap *bootstrap);

/* NULL if it was not admitted. */
struct journal *watch_journal(const struct comm *comm);

/* For a proxy that can no longer reach a rank which is needed, and has said why. The communicator
 * breaks soon, for that cause or an earlier one. */
void watch_lose_link(struct comm *comm, uint32_t peer, enum status status);

/* Before the alarm is freed. From then on the watch only answers for it. If the other ranks have
 * yet to hear of a failure or of empty calls, this waits a fraction of a second for that. */
void watch_retire(struct comm *comm);

void watch_discharge(struct comm *comm);

#endif
