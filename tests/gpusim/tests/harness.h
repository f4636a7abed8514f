/* Each test of the simulated driver runs as a process of its own, on a machine of its own. */
#ifndef GPUSIM_TESTS_HARNESS_H
#define GPUSIM_TESTS_HARNESS_H

#include "tests/gpusim/machine/world.h"

#include <criterion/criterion.h>
#include <cuda.h>

enum { GRANULE = 2 << 20 };

struct scenario {
    const char *stops_with; /* part of the message with which the simulator must stop it */
    struct settings settings;
    const char *machine; /* the first model unless given */
    int hosts;
    int cliques;
    int multiprocessors;
    int capability;
    bool no_multicast;
    bool no_imex;
    bool no_gpudirect;
    bool no_vmm_export;
    bool first_gpu_deaf;
    bool uninitialised; /* else GPU 0's primary context is current */
};

void play(struct scenario scenario, void (*body)(void));

/* Criterion's own assertions do not work in forked processes, so bodies use these. */
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) GIVES(CUDA_SUCCESS, call)
#define GIVES(status, call) check_status((status), (call), __FILE__, __LINE__, #call)

_Noreturn void fail(const char *file, int line, const char *text);
void check_status(CUresult wanted, CUresult found, const char *file, int line, const char *text);

/* Takes members of struct scenario, and is followed by the body. */
#define SCENARIO(suite, name, ...)                  \
    static void name(void);                         \
    Test(suite, name)                               \
    {                                               \
        play((struct scenario){__VA_ARGS__}, name); \
    }                                               \
    static void name(void)

#define STOPS(suite, name, message, ...) SCENARIO(suite, name, .stops_with = (message), __VA_ARGS__)

/* Runs `body` in a new process, with a socket to this one. Call it before cuInit. */
int start_peer(void (*body)(int socket));
void finish_peer(void); /* takes on its exit status if that is a failure */
void send_bytes(int socket, const void *bytes, size_t size, int fd); /* fd may be -1 */
int receive_bytes(int socket, void *bytes, size_t size);             /* returns the fd, or -1 */

CUcontext use_device(CUdevice device);
CUstream new_stream(void); /* non-blocking */
CUevent new_event(void);
CUdeviceptr new_word(void);
uint32_t read_word(CUdeviceptr address);
volatile uint32_t *new_host_word(void);

CUmemGenericAllocationHandle new_granule(CUdevice device);
CUdeviceptr map_granule(CUmemGenericAllocationHandle handle);
void grant(CUdeviceptr address, CUdevice device, CUmemAccess_flags access);

/* Each kernel takes the address of a word, and a value.
 *   store: sets the word.          add: adds to it.         await: spins until it is the value.
 *   meet: each block adds 1 to it, then spins until it reaches the value.
 *   broadcast: multimem.st, which GPUs before 9.0 lack. */
CUmodule load_module(void);
CUlibrary load_library(void);
CUfunction kernel(const char *name);
CUresult launch_blocks(CUfunction function, unsigned blocks, unsigned threads, CUstream stream,
                       CUdeviceptr address, uint32_t value);
void launch(CUfunction function, CUstream stream, CUdeviceptr address, uint32_t value);

#endif
