/* Host code, whose own loads and stores nobody here sees. It is taken to read at once whatever is
 * released to it, and to release all that it knows with every store. So a kernel's half of a
 * protocol with a proxy thread is checked, and the proxy's half is trusted. */
#ifndef GPUSIM_ENGINE_HOST_H
#define GPUSIM_ENGINE_HOST_H

#include "tests/gpusim/engine/actor.h"

/* Precedes the write that a signal stands for. */
void host_hears(const struct gpusim_backing *backing, const struct signal *signal);

/* Whether host code may have stored what a load found, given the word's latest signal. */
bool host_wrote(const struct gpusim_backing *backing, uint32_t latest, const void *bytes,
                unsigned size);

/* What acquiring such a value brings. */
struct hearsay host_hearsay(void);

#endif
