#ifndef GPUSIM_DRIVER_MODULE_H
#define GPUSIM_DRIVER_MODULE_H

#include "tests/gpusim/driver/address.h"
#include "tests/gpusim/engine/engine.h"

struct module {
    struct object object;
    struct engine_program *program;
    struct mapping *globals; /* NULL if it has no variables */
    struct list functions;   /* those that have been loaded */
};

struct function {
    struct object object;
    struct module *module;
    struct engine_kernel *kernel;
    const struct engine_kernel_info *info;
    int max_dynamic_shared_bytes;
    int shared_carveout;
};

extern const struct object_type function_type;

#endif
