/* Loading and launching the kernels of an embedded image. */
#ifndef TUTTI_KERNELS_CUDA_LOADER_H
#define TUTTI_KERNELS_CUDA_LOADER_H

#include "src/cuda/driver.h"

enum { MAX_IMAGE_KERNELS = 20 };

/* There is one static instance of each. */
struct image {
    const char *bytes;
    const char *names[MAX_IMAGE_KERNELS];

    CUlibrary library;
    CUkernel kernels[MAX_IMAGE_KERNELS];
    struct image *next_loaded;
};

/* Each communicator holds all images, and the last one unloads them. That waits for every GPU that
 * has them, where a kernel of another communicator could be waiting for the caller. */
void images_hold(void);
void images_release(void);

/* Loads every kernel into the current context now, since a first launch that loads one can wait for
 * ever behind a kernel that spins. */
enum status image_load(struct image *image);

struct launch {
    uint32_t kernel; /* the index of its name */
    uint32_t blocks, threads;
    const void *parameters;
    size_t bytes;
};

/* Where a launch goes. */
struct venue {
    CUstream stream;

    /* Its blocks may start while the stream's last kernel ends, so every kernel begins with
     * await_earlier_kernels. */
    bool early;

    /* The stream is known to be of the right context. Otherwise that must be current. */
    bool is_known;
};

enum status image_launch(const struct image *image, struct launch launch, struct venue venue);

/* In the current context. Waits for the kernel, but not for the program's work. */
enum status image_run(const struct image *image, struct launch launch);

#endif
