/* Memory and streams for a test's ranks: on the current GPU, or on the host. */
#ifndef TUTTI_TESTS_MEMORY_H
#define TUTTI_TESTS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

struct memory {
    void (*use_device)(int device);
    void (*leave_devices)(void); /* all that this thread has used */
    void *(*allocate)(size_t bytes);
    void (*release)(void *address);

    /* Both wait until the copy is done. */
    void (*write)(void *to, const void *from, size_t bytes, void *stream);
    void (*read)(void *to, const void *from, size_t bytes, void *stream);

    void *(*create_stream)(void);
    void (*destroy_stream)(void *stream);
};

extern const struct memory host_memory;
extern const struct memory gpu_memory;

#ifdef TUTTI_HAVE_CUDA
#include <cuda.h>

/* Calls the driver, under the name that cuda.h gives the function, and requires success. */
#define DRIVER(function, ...)                                                                   \
    driver_require(((__typeof__(function) *)driver_symbol(DRIVER_NAME(function)))(__VA_ARGS__), \
                   #function)
#define DRIVER_NAME(function) #function

void *driver_symbol(const char *name);
void driver_require(CUresult result, const char *function);

size_t gpu_free_bytes(void);
bool is_allocated(const char *address);

void join_streams(CUstream waiter, CUstream other);

/* Gives what was captured, ready to be launched, and the number of its nodes. */
CUgraphExec end_capture(CUstream stream, size_t *nodes);
#endif

#endif
