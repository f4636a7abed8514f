/* Devices are the GPUs that CUDA_VISIBLE_DEVICES leaves, numbered in its order. */
#ifndef GPUSIM_DRIVER_DEVICE_H
#define GPUSIM_DRIVER_DEVICE_H

#include "tests/gpusim/driver/call.h"

enum {
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_HEIGHT = 65535,
    MAX_PARAMETER_BYTES = 32764,
    MAX_CLUSTER_BLOCKS = 8,
    WARP_THREADS = 32,
    DEFAULT_SHARED_BYTES = 48 << 10,
    RESERVED_SHARED_BYTES = 1 << 10, /* for each block */
    MULTIPROCESSOR_BLOCKS = 32,
    MULTIPROCESSOR_THREADS = 2048,
    MULTIPROCESSOR_REGISTERS = 64 << 10,
    /* PTX does not say how many registers a thread will get. */
    THREAD_REGISTERS = 64,
};

CUresult device_find(CUdevice device, int *gpu);
CUdevice device_of(int gpu); /* CU_DEVICE_INVALID if it is hidden */
int device_max_shared_bytes(void);

#endif
