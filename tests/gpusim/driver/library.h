#ifndef GPUSIM_DRIVER_LIBRARY_H
#define GPUSIM_DRIVER_LIBRARY_H

#include "tests/gpusim/driver/module.h"

bool is_library_kernel(const void *handle);

/* Loads the kernel into the context if need be, as module_function does. */
CUresult library_function(CUkernel handle, struct context *context, struct function **function);

#endif
