/* GPUs through the CUDA driver, which is loaded on demand so that one binary serves every machine.
 * The few prototypes that we need are spelt out, as the build may have no toolkit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "perf/harness/memory.h"
#include "perf/harness/team.h"

enum { STREAM_NON_BLOCKING = 1, CAPTURE_THREAD_LOCAL = 1 };

#define DRIVER_FUNCTIONS(X)                                                  \
    X(cuInit, unsigned flags)                                                \
    X(cuGetErrorString, int error, const char **text)                        \
    X(cuDeviceGetCount, int *count)                                          \
    X(cuDeviceGet, int *device, int index)                                   \
    X(cuDeviceGetName, char *name, int size, int device)                     \
    X(cuDeviceGetPCIBusId, char *id, int size, int device)                   \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                  \
    X(cuDevicePrimaryCtxRelease_v2, int device)                              \
    X(cuCtxSetCurrent, void *context)                                        \
    X(cuStreamCreate, cudaStream_t *stream, unsigned flags)                  \
    X(cuStreamDestroy_v2, cudaStream_t stream)                               \
    X(cuStreamSynchronize, cudaStream_t stream)                              \
    X(cuStreamBeginCapture_v2, cudaStream_t stream, int mode)                \
    X(cuStreamEndCapture, cudaStream_t stream, void **graph)                 \
    X(cuGraphInstantiateWithFlags, void **made, void *graph, uint64_t flags) \
    X(cuGraphUpload, void *graph, cudaStream_t stream)                       \
    X(cuGraphLaunch, void *graph, cudaStream_t stream)                       \
    X(cuGraphDestroy, void *graph)                                           \
    X(cuGraphExecDestroy, void *graph)                                       \
    X(cuMemAlloc_v2, uintptr_t *address, size_t bytes)                       \
    X(cuMemFree_v2, uintptr_t address)                                       \
    X(cuMemsetD8_v2, uintptr_t address, unsigned char value, size_t bytes)   \
    X(cuMemcpyHtoD_v2, uintptr_t address, const void *host, size_t bytes)    \
    X(cuMemcpyDtoH_v2, void *host, uintptr_t address, size_t bytes)

#define DECLARE(name, ...) int (*(name))(__VA_ARGS__);
static struct {
    DRIVER_FUNCTIONS(DECLARE)
} driver;

static char driver_problem[200];

static const char *error_text(int error)
{
    const char *text = NULL;
    driver.cuGetErrorString(error, &text);
    return text ? text : "unknown error";
}

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        snprintf(driver_problem, sizeof driver_problem, "the CUDA driver lacks %s", name);
    return function;
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        snprintf(driver_problem, sizeof driver_problem, "no CUDA driver was found");
        return;
    }
#define FIND(name, ...) driver.name = find(library, #name);
    DRIVER_FUNCTIONS(FIND)
    int error = *driver_problem ? 0 : driver.cuInit(0);
    if (error)
        snprintf(driver_problem, sizeof driver_problem, "the CUDA driver did not start: %s",
                 error_text(error));
}

static bool driver_ready(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return !*driver_problem;
}

static void require(int error, const char *function)
{
    if (error)
        team_fail("%s failed: %s", function, error_text(error));
}

#define CUDA(function, ...) require(driver.function(__VA_ARGS__), #function)

static struct gpu_survey survey_here(void)
{
    struct gpu_survey survey = {.problem = "the CUDA driver shows no GPU"};
    char name[128];
    int handle;

    if (!driver_ready())
        snprintf(survey.problem, sizeof survey.problem, "%s", driver_problem);
    else if (driver.cuDeviceGetCount(&survey.count) || !survey.count ||
             driver.cuDeviceGet(&handle, 0) || driver.cuDeviceGetName(name, sizeof name, handle))
        survey.count = 0;
    else
        survey.simulated = strstr(name, "(simulated)");
    return survey;
}

struct gpu_survey gpu_survey(void)
{
    struct gpu_survey found, survey = {.problem = "the search for GPUs ended abnormally"};
    int channel[2];

    if (pipe(channel))
        return survey;
    pid_t child = fork();
    if (child == 0) {
        found = survey_here();
        _exit(write(channel[1], &found, sizeof found) != sizeof found);
    }
    close(channel[1]);
    if (read(channel[0], &found, sizeof found) == sizeof found)
        survey = found;
    close(channel[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return survey;
}

static void gpu_select(const struct device *device)
{
    CUDA(cuCtxSetCurrent, device->context);
}

static void gpu_open(struct device *device, bool null_stream)
{
    int handle;

    if (!driver_ready())
        team_fail("%s", driver_problem);
    CUDA(cuDeviceGet, &handle, device->index);
    CUDA(cuDeviceGetName, device->name, sizeof device->name, handle);
    CUDA(cuDeviceGetPCIBusId, device->bus_id, sizeof device->bus_id, handle);
    /* nccl-tests leaves out the PCI function. */
    device->bus_id[strcspn(device->bus_id, ".")] = '\0';
    CUDA(cuDevicePrimaryCtxRetain, &device->context, handle);
    gpu_select(device);
    if (!null_stream)
        CUDA(cuStreamCreate, &device->stream, STREAM_NON_BLOCKING);
}

static void gpu_close(struct device *device)
{
    int handle;

    if (device->stream)
        CUDA(cuStreamDestroy_v2, device->stream);
    CUDA(cuDeviceGet, &handle, device->index);
    CUDA(cuDevicePrimaryCtxRelease_v2, handle);
}

static void gpu_wait(cudaStream_t stream)
{
    CUDA(cuStreamSynchronize, stream);
}

static void *gpu_allocate(size_t bytes)
{
    uintptr_t address;
    int error = driver.cuMemAlloc_v2(&address, bytes);
    if (error)
        team_fail("cannot allocate %zu bytes on the GPU (%s); lower -e", bytes, error_text(error));
    return (void *)address;
}

static void gpu_release(void *buffer)
{
    CUDA(cuMemFree_v2, (uintptr_t)buffer);
}

/* This and gpu_write may return with their work still on the NULL stream, for which our own streams
 * do not wait. */
static void gpu_clear(void *buffer, size_t bytes)
{
    CUDA(cuMemsetD8_v2, (uintptr_t)buffer, 0, bytes);
    gpu_wait(NULL);
}

static void gpu_write(void *buffer, const void *host, size_t bytes)
{
    CUDA(cuMemcpyHtoD_v2, (uintptr_t)buffer, host, bytes);
    gpu_wait(NULL);
}

static void gpu_read(void *host, const void *buffer, size_t bytes)
{
    CUDA(cuMemcpyDtoH_v2, host, (uintptr_t)buffer, bytes);
}

void gpu_begin_graph(struct device *device)
{
    CUDA(cuStreamBeginCapture_v2, device->stream, CAPTURE_THREAD_LOCAL);
}

/* Without the upload, the first replay would do it while it is being timed. */
void gpu_end_graph(struct device *device)
{
    void *captured;

    CUDA(cuStreamEndCapture, device->stream, &captured);
    CUDA(cuGraphInstantiateWithFlags, &device->graph, captured, 0);
    CUDA(cuGraphDestroy, captured);
    CUDA(cuGraphUpload, device->graph, device->stream);
}

void gpu_replay_graph(struct device *device)
{
    CUDA(cuGraphLaunch, device->graph, device->stream);
}

void gpu_drop_graph(struct device *device)
{
    CUDA(cuGraphExecDestroy, device->graph);
}

const struct memory_ops gpu_memory = {
    .open = gpu_open,
    .close = gpu_close,
    .select = gpu_select,
    .join = ncclCommInitRankConfig,
    .wait = gpu_wait,
    .allocate = gpu_allocate,
    .release = gpu_release,
    .clear = gpu_clear,
    .write = gpu_write,
    .read = gpu_read,
};
