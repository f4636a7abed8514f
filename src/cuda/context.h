/* Working on a GPU without disturbing the calling thread's CUDA state. */
#ifndef TUTTI_CUDA_CONTEXT_H
#define TUTTI_CUDA_CONTEXT_H

#include "src/cuda/driver.h"

enum { CURRENT_DEVICE = -1 };

struct context {
    CUcontext handle;
    CUdevice device;
    bool retained;
    bool lost; /* the program has ended it, so it cannot be entered */
};

/* Takes a device's primary context, or for CURRENT_DEVICE the calling thread's context. A thread
 * that has none gets device 0, as it would from the CUDA runtime. Loads the driver. */
enum status context_open(int ordinal, struct context *context);
enum status context_share(const struct context *original, struct context *context);
void context_close(const struct context *context);

struct visit {
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode capture_mode;
};

enum status context_enter(const struct context *context, struct visit *visit);

/* Also lets this thread allocate, free and wait while some stream of the program is captured. */
enum status context_enter_relaxed(const struct context *context, struct visit *visit);

void context_leave(struct visit *visit);

#endif
