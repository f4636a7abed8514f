/* The process's end of `tutti status`, as src/base/bulletin.h describes it. */
#ifndef TUTTI_COMM_HEALTH_BULLETINS_H
#define TUTTI_COMM_HEALTH_BULLETINS_H

#include "src/comm/health/patient.h"

/* Gives a listener, or -1 if there can be none. The job does not depend on it. */
int bulletins_listen(void);

/* Serves one caller, and never waits for it. False if none could be accepted. */
bool bulletins_serve(int listener, const struct patients *all);

#endif
