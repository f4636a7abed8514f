/* What the simulated machine offers to the PTX engine. Every function is thread-safe. */
#ifndef GPUSIM_GPUSIM_H
#define GPUSIM_GPUSIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GPUSIM_MAX_GPUS = 144,
    GPUSIM_HOST = -1, /* stands for host memory where a GPU's index is expected */
};

/* Shadow bytes for each byte of memory. */
#define GPUSIM_SHADOW_SCALE 4
/* Bytes behind gpusim_engine_state(). */
#define GPUSIM_ENGINE_STATE_BYTES (UINT64_C(1) << 30)

/* The switches of `run`. They are the same in every process of a run. */
struct gpusim_options {
    bool races;
    bool stats;
    bool hostile;
    bool plain_multicast; /* ordinary accesses to multicast addresses are allowed */
    bool confidential;    /* each access to host memory is a page fault */
    uint64_t seed;
};

const struct gpusim_options *gpusim_options(void);

/* A GPU's index is its position in the machine, host after host, whatever a process sees. */
int gpusim_gpu_count(void);

/* Sparse memory, zero when the run starts, that all its processes share at different addresses. */
void *gpusim_engine_state(void);

/* Where the first byte of a region is kept. These pointers never become invalid. */
struct gpusim_backing {
    uint8_t *data;
    /* GPUSIM_SHADOW_SCALE bytes for each byte, zero when the memory is allocated, and shared by all
     * of its mappings in all processes. NULL unless races, stats or hostile is on. */
    uint8_t *shadow;
    uint64_t physical; /* the same for all mappings in all processes */
    int gpu;           /* the owner, or GPUSIM_HOST */
    /* Of the path from the GPU that looked the address up. */
    bool drops_writes;
    bool lacks_atomics; /* at system scope */
};

/* A range of addresses that one GPU sees with the same rights and contiguous backing. */
struct gpusim_region {
    uint64_t base;
    uint64_t size;
    bool writable;
    bool multicast;
    int copy_count; /* 1 unless multicast */
    struct gpusim_backing copies[GPUSIM_MAX_GPUS];
};

/* Finds the region around an address as `gpu` sees it. Returns NULL, or else what is wrong with the
 * address, such as "is in memory that was freed"; that text lasts until this thread's next call. */
const char *gpusim_resolve(int gpu, uint64_t address, struct gpusim_region *region);

/* Changes whenever a resolved region may have gone stale. It costs one load. */
uint64_t gpusim_mapping_epoch(void);

/* A running kernel calls one of these after each round over its threads: the first if any of them
 * did more than repeat a failed poll, else the second, which gives up the processor. `where` says
 * what the kernel waits for, for the report of a deadlock, and may be NULL. */
void gpusim_progressed(void);
void gpusim_stalled(const char *where);

/* A block may start only once it has a place on its GPU, and gives the place back when it exits.
 * Taking never waits. `shared_bytes` counts static and dynamic shared memory. */
bool gpusim_take_place(int gpu, unsigned threads, size_t shared_bytes);
void gpusim_give_place(int gpu, unsigned threads, size_t shared_bytes);

/* Appends one line, given without its newline, to the file named by --stats. */
void gpusim_write_stats(const char *line);

/* Prints "gpusim: " and the message, marks the whole run as failed and ends the process. */
_Noreturn void gpusim_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
