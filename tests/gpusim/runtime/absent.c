/* Every function of the toolkit's runtime exists, so that a program that links them all can load.
 * Those that no other file defines stop the run when they are called. */
#include "tests/gpusim/driver/runtime_hooks.h"

#define DECLARED(name)                    \
    void name(void);                      \
    __attribute__((weak)) void name(void) \
    {                                     \
        gpusim_runtime_lacks(#name);      \
    }

#include "tests/gpusim/runtime/declared.def"

/* Their header is in a package of its own. */
DECLARED(cudaProfilerStart)
DECLARED(cudaProfilerStop)
