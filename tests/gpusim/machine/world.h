/* The state that all processes of a run share. It lives in one sparse file that `run` makes:
 * struct world, the engine's state, the machine's memory, and that memory's shadow. */
#ifndef GPUSIM_MACHINE_WORLD_H
#define GPUSIM_MACHINE_WORLD_H

#include "tests/gpusim/gpusim.h"
#include "tests/gpusim/machine/model.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#define WORLD_VARIABLE "GPUSIM_WORLD"

#define WORLD_MEMORY_BYTES (UINT64_C(128) << 30)
#define WORLD_ENGINE_OFFSET (UINT64_C(2) << 30)
#define WORLD_MEMORY_OFFSET (WORLD_ENGINE_OFFSET + GPUSIM_ENGINE_STATE_BYTES)
#define WORLD_SHADOW_OFFSET (WORLD_MEMORY_OFFSET + WORLD_MEMORY_BYTES)
#define WORLD_FILE_BYTES (WORLD_SHADOW_OFFSET + WORLD_MEMORY_BYTES * GPUSIM_SHADOW_SCALE)

enum {
    WORLD_MAX_ALLOCATIONS = 1 << 15,
    WORLD_MAX_BINDINGS = 1 << 14,
    WORLD_MAX_RECORDS = 1 << 15,
    WORLD_MAX_FUNCTIONS = 320,
};

struct settings {
    struct gpusim_options engine;
    bool return_errors;
    bool no_optional_waits;
    bool reuse_stream_handles;
    bool late_start;
    bool dirty_memory;
    double deadlock_seconds; /* 0 for never */
    char stats_path[PATH_MAX];
    char ptx_path[PATH_MAX];
};

/* Where shared host memory lies in the file behind it. The inode is 0 for other memory. */
struct file_place {
    uint64_t device, inode, offset;
};

/* Physical memory, or a multicast object. */
struct allocation {
    uint64_t serial; /* 0 while the slot is free */
    uint64_t offset; /* within the machine's memory */
    uint64_t size;
    int host; /* of the process that made it */
    int gpu;
    int holders;  /* processes that hold it, some of which may have died */
    int bindings; /* multicast bindings that keep it alive */
    unsigned handle_types;
    int host_location; /* the CUmemLocationType of host memory */
    bool withdrawn;    /* freed by its owner, whoever still has it open through legacy IPC */
    bool rdma_capable; /* as cuMemCreate was asked */
    struct file_place file;
    bool multicast;
    int team_size;
    int member_count;
    bool members[GPUSIM_MAX_GPUS];
};

struct binding {
    bool used;
    int group; /* slots of allocations */
    int memory;
    int gpu;
    uint64_t group_offset;
    uint64_t memory_offset;
    uint64_t size;
};

struct function_record {
    char name[56];
    uint64_t calls;
    uint64_t live_objects; /* made by this function and not yet released */
    uint64_t live_bytes;
};

/* What one process did. It is kept here so that it survives _exit and signals. */
struct process_record {
    pid_t pid;
    char command[16];
    uint64_t peak_bytes[GPUSIM_MAX_GPUS];
    _Atomic uint64_t nic_bytes_out, nic_bytes_in, host_copies;
    int function_count;
    struct function_record functions[WORLD_MAX_FUNCTIONS];
};

struct world {
    uint64_t layout; /* the size of this struct, to notice a stale build */
    struct model model;
    struct settings settings;

    _Atomic uint64_t mapping_epoch;
    _Alignas(64) _Atomic uint64_t progress;
    _Alignas(64) atomic_int stopped_processes;
    atomic_int injected_failures;
    atomic_int replaced_modules;
    atomic_bool deadlocked;
    atomic_bool closed;

    pthread_mutex_t lock; /* guards the rest */
    uint64_t last_serial;
    uint64_t next_offset;
    int allocation_limit; /* slots from here on have never been used */
    int binding_limit;
    int record_count;
    struct allocation allocations[WORLD_MAX_ALLOCATIONS];
    struct binding bindings[WORLD_MAX_BINDINGS];
    struct process_record records[WORLD_MAX_RECORDS];
};
_Static_assert(sizeof(struct world) <= WORLD_ENGINE_OFFSET, "the world overlaps what follows it");

/* Makes the world of a new run, and returns its file in `fd`. */
struct world *world_create(const struct model *model, const struct settings *settings, int *fd);

/* The world of the run that this process belongs to. */
struct world *world(void);
uint8_t *world_memory(void);
uint8_t *world_shadow(void); /* NULL when nothing uses it */
int world_file(void);

/* Opens the file anew, which gives a fresh owner for locks on it. Returns -1 on failure. */
int world_reopen(void);

void world_lock(void);
void world_unlock(void);

#endif
