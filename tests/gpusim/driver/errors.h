#ifndef GPUSIM_DRIVER_ERRORS_H
#define GPUSIM_DRIVER_ERRORS_H

#include "tests/gpusim/driver/api.h"

/* Returns NULL for a code that the simulator does not know. */
const char *error_name(CUresult status);

#endif
