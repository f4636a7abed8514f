/* Where a rank's buffers live and its calls run: a GPU, or host memory. A failure ends the run. */
#ifndef PERF_MEMORY_H
#define PERF_MEMORY_H

#include <nccl.h>
#include <stdbool.h>

struct device {
    int index; /* -1 for host memory */
    char bus_id[16];
    char name[128];
    void *context;
    cudaStream_t stream;
    void *graph;
};

struct memory_ops {
    /* Fills in `device`, whose index is set, and selects it. */
    void (*open)(struct device *device, bool null_stream);
    void (*close)(struct device *device);
    /* Makes this the device on which the calling thread does everything below. */
    void (*select)(const struct device *device);

    ncclResult_t (*join)(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
                         ncclConfig_t *config);
    void (*wait)(cudaStream_t stream);

    void *(*allocate)(size_t bytes);
    void (*release)(void *buffer);
    /* These three are complete when they return. */
    void (*clear)(void *buffer, size_t bytes);
    void (*write)(void *buffer, const void *host, size_t bytes);
    void (*read)(void *host, const void *buffer, size_t bytes);
};

extern const struct memory_ops gpu_memory, host_memory;

/* A device has one CUDA graph at a time, made of what its stream gets between the first two. */
void gpu_begin_graph(struct device *device);
void gpu_end_graph(struct device *device);
void gpu_replay_graph(struct device *device);
void gpu_drop_graph(struct device *device);

struct gpu_survey {
    int count;
    bool simulated;
    char problem[200]; /* why the count is 0 */
};

/* Looks from a child process: one that has initialised CUDA cannot fork ranks that use it. */
struct gpu_survey gpu_survey(void);

#endif
