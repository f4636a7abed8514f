/* A machine just large enough to test the engine alone. Each party is a process of its own. */
#ifndef GPUSIM_ENGINE_TESTS_RIG_H
#define GPUSIM_ENGINE_TESTS_RIG_H

#include "tests/gpusim/engine/engine.h"
#include "tests/gpusim/gpusim.h"

enum { RIG_GPUS = 4, RIG_BYTES = 1 << 16, RIG_PARTIES = 4, RIG_KERNELS = 4 };

/* Kernels find these addresses in %gpu0 to %gpu3, %host, %multi (bound to the memory of GPUs 0 and
 * 1), %readonly and %freed. They also have %t (the thread), %b (the block), %first (t == 0), %at
 * (16 * t), %p0-3, %h0-3, %r0-7, %d0-3, and 1024 bytes of shared memory named tile. */
enum rig_area { RIG_HOST = RIG_GPUS, RIG_MULTI, RIG_READONLY, RIG_FREED, RIG_GLOBALS, RIG_AREAS };
#define RIG_ADDRESS(area) (((uint64_t)(area) + 1) << 28)

/* Runs its kernels, given by their bodies, one after another; or else stands in for a host. */
struct party {
    const char *kernels[RIG_KERNELS];
    int gpu;
    unsigned threads; /* 0 means 1, here and below */
    unsigned blocks;
    void (*stand_in)(struct engine_task *task);
};

struct scenario {
    struct party parties[RIG_PARTIES];
    const char *declarations; /* put before the kernel */
    const char *library;      /* a second module */
    int target;               /* 0 means 90 */
    unsigned places;          /* for blocks on one GPU; 0 means plenty */
};

struct outcome {
    char error[4096]; /* empty unless the engine stopped the run */
    char stats[RIG_PARTIES][RIG_KERNELS][512];
    _Alignas(64) uint32_t words[RIG_AREAS][RIG_BYTES / 4];
};

/* The outcome lasts until the next call. */
const struct outcome *rig_run(const struct scenario *scenario, struct gpusim_options options);
/* For stand-ins. */
volatile uint32_t *rig_word(uint64_t address);
long long rig_count(const struct outcome *outcome, int party, int kernel, const char *key);

#endif
