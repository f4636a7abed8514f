/* This process's membership of the run. */
#ifndef GPUSIM_MACHINE_PROCESS_H
#define GPUSIM_MACHINE_PROCESS_H

#include "tests/gpusim/machine/world.h"

/* Takes a record. A forked child may join again, as a process of its own. */
void process_join(void);
void process_forget_parent(void);

struct process_record *process_record(void); /* NULL before joining */

/* The host that was named when this was first called, which cuInit does. */
int process_host(void);

/* A claim is a lock on one byte of the world's file, so the kernel drops it when the last
 * descriptor of its owner closes, however that happens. */
int process_claims(void); /* the descriptor that owns this process's claims */
void claim_take(int owner, int slot);
void claim_drop(int owner, int slot);
bool claim_exists(int apart_from, int slot);

#endif
