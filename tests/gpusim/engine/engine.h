/* The PTX engine: loads modules, runs kernels, and keeps the order that the race checker needs.
 * Every function is thread-safe. Illegal or unknown PTX ends the run through gpusim_fatal(). */
#ifndef GPUSIM_ENGINE_ENGINE_H
#define GPUSIM_ENGINE_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct engine_program; /* PTX modules linked to each other; the same for all GPUs */
struct engine_kernel;  /* lives as long as its program */
struct engine_clock;   /* a set of operations that are known to have happened */

/* Copies and indexes `count` NUL-terminated texts. A function is decoded when it first runs.
 * Returns NULL, with a sentence in `error`, if a text is not PTX. */
struct engine_program *engine_program_load(const char *const *texts, size_t count, char *error,
                                           size_t error_size);
void engine_program_free(struct engine_program *program);

/* The highest .target among the modules: 90 for sm_90. */
int engine_program_target(const struct engine_program *program);

/* All .global and .const variables lie in one block of device memory, which each context that
 * loads the program allocates (256-byte aligned) and has filled. The size may be 0. */
size_t engine_globals_size(const struct engine_program *program);
void engine_globals_fill(const struct engine_program *program, uint64_t address, uint8_t *data);
bool engine_global_find(const struct engine_program *program, const char *name, size_t *offset,
                        size_t *size);

struct engine_param {
    uint32_t offset;
    uint32_t size;
};

struct engine_kernel_info {
    const char *name;
    const struct engine_param *params;
    uint32_t param_count;
    uint32_t param_bytes;
    uint32_t shared_bytes; /* static */
    uint32_t local_bytes;
    uint32_t max_threads; /* from .maxntid or .reqntid, else 1024 */
};

/* Returns NULL if the program has no such kernel. */
struct engine_kernel *engine_kernel_find(struct engine_program *program, const char *name);
const struct engine_kernel_info *engine_kernel_info(const struct engine_kernel *kernel);

struct engine_launch {
    struct engine_kernel *kernel;
    int gpu;
    uint64_t globals; /* the device address of the program's variables */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t dynamic_shared_bytes;
    const void *params;   /* param_bytes, laid out as `params` says */
    bool may_start_early; /* which it never does here */
};

/* Runs a kernel to its end on the calling thread, after the operations in `clock`, and adds it to
 * `clock`. Under --stats its line is written once the launches it talked to have ended too. */
void engine_run(const struct engine_launch *launch, struct engine_clock *clock);

/* Writes the --stats lines that are still held back. Call it before the process exits. */
void engine_flush_stats(void);

/* Clocks are NULL unless --races or --stats is on, and every function below then does nothing.
 * One clock must not be used by two threads at once, except as the source of joins. */
struct engine_clock *engine_clock_new(void);
void engine_clock_free(struct engine_clock *clock);
void engine_clock_join(struct engine_clock *clock, const struct engine_clock *other);

/* Host threads also order each other through locks, pipes and sockets, which no one here sees. So
 * whatever any host thread of the run has seen finish (a synchronising call, a successful query, a
 * host function starting, memory being freed) precedes whatever any of them enqueues later. */
void engine_host_observed(const struct engine_clock *clock);
void engine_host_enqueues(struct engine_clock *clock);

/* A task is an operation other than a kernel that touches memory: a copy, a memset, a stream's
 * write or wait of a value, or a stand-in for a host thread. It begins after `clock`, and
 * ending adds it to `clock`. Addresses are as `gpu` sees them; those it cannot see are ignored. */
struct engine_task;
struct engine_task *engine_task_begin(const char *name, int gpu, const struct engine_clock *clock);
void engine_task_end(struct engine_task *task, struct engine_clock *clock);

/* These two only check and note an ordinary access; the caller moves the data. */
void engine_task_reads(struct engine_task *task, uint64_t address, size_t size);
void engine_task_writes(struct engine_task *task, uint64_t address, size_t size);

/* System-scope synchronisation on a word of 4 or 8 bytes. Call the first just before storing
 * `value`, and the second just after loading it. */
void engine_task_releases(struct engine_task *task, uint64_t address, size_t size, uint64_t value);
void engine_task_acquires(struct engine_task *task, uint64_t address, size_t size, uint64_t value);

/* Checks and notes a NIC's access within one region. It begins after all that the host knows, which
 * includes whatever was released at system scope into host memory, and the host knows it then. */
struct gpusim_region;
void engine_nic_accesses(const struct gpusim_region *region, uint64_t address, size_t size,
                         bool writes);

#endif
