/* The watch's round at one communicator: it reads the kernels' reports, answers the other ranks,
 * and breaks the communicator once they have been told why. */
#ifndef TUTTI_COMM_HEALTH_CHECKUP_H
#define TUTTI_COMM_HEALTH_CHECKUP_H

#include "src/comm/health/patient.h"

/* `probe` is an empty pipe that does not block. */
void checkup_read_reports(struct patient *patient, const int probe[2]);

void checkup(const struct patients *all, struct patient *patient);

/* Fills in what to poll before the next one, as far as there is room. Gives the count. */
size_t checkup_watch(struct patient *patient, struct pollfd *sockets, size_t room);

/* Whether the next one should come soon even if no socket stirs. */
bool checkup_is_urgent(const struct patient *patient);

enum standing patient_standing(const struct patient *patient);

#endif
