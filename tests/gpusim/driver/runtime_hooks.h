/* The simulated runtime is a client of the public driver API. It brackets its calls with these, so
 * that counts, leaks and messages carry the name that the program called. */
#ifndef GPUSIM_DRIVER_RUNTIME_HOOKS_H
#define GPUSIM_DRIVER_RUNTIME_HOOKS_H

#include <stdbool.h>

void gpusim_runtime_enter(const char *function);
void gpusim_runtime_leave(void);

/* While set, what this thread makes belongs to the runtime itself and is no leak. */
void gpusim_runtime_owns(bool owns);

_Noreturn void gpusim_runtime_lacks(const char *function);

#endif
