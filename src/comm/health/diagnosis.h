/* Finds out why a rank waits, and ends the wait if it is in vain.
 *
 * A rank that is gone harms only one that still waits for it, so nothing is asked until a kernel
 * reports a long wait or a proxy loses a link. */
#ifndef TUTTI_COMM_HEALTH_DIAGNOSIS_H
#define TUTTI_COMM_HEALTH_DIAGNOSIS_H

#include "src/comm/health/patient.h"

/* Takes in what its kernels have reported since the last time. */
void diagnose_stall(struct patient *patient, const struct stall *stall);

/* Carries on its inquiries. */
void diagnose_suspects(struct patient *patient);

/* Takes this thread's failure. */
void diagnose_lost_link(struct patient *patient, uint32_t peer, enum status status);

/* Keeps the cause unless there is one, and begins to tell of it. `informant` is as a herald's. */
void patient_fail(struct patient *patient, const struct failure *cause, uint32_t informant);

void patient_drop_suspects(struct patient *patient);

/* Its stamp with that number, or 0 if that is not known. */
uint64_t patient_stamp(const struct patient *patient, uint32_t number);

#endif
