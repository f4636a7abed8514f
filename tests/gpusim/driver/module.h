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

extern const struct object_type module_type, function_type;

bool module_loading_is_eager(void);

/* Gives a new module its program and variables, or else destroys it. */
CUresult module_fill(struct module *module, struct engine_program *program);

/* The first use of a kernel may wait for the GPU, which drops the driver's lock. */
CUresult module_function(struct module *module, struct engine_kernel *kernel,
                         struct function **function);

#endif
