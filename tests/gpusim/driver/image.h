/* From what cuModuleLoadData is given to a program of the engine. */
#ifndef GPUSIM_DRIVER_IMAGE_H
#define GPUSIM_DRIVER_IMAGE_H

#include "tests/gpusim/driver/api.h"
#include "tests/gpusim/engine/engine.h"

/* Takes PTX, a fatbin, or nvcc's wrapper around fatbins. Images with the same PTX share one
 * program, which lasts as long as the process, so that no kernel is decoded twice. */
CUresult image_load(const void *image, struct engine_program **program);

/* Returns the bytes with a NUL after them, or NULL. */
char *image_read_file(const char *path);

#endif
